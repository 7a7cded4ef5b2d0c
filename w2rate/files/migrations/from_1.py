"""From format 1 to format 2.

The numbers here are those that format 1 left to the code. They must never change.

What format 1 did otherwise:

- Checksums: None. `verify=True` warns of that.
- Left to the code: `constants`, `bias_input` and `text_rules`.
- Dropped words: Spelt out, as `rare_words`.
- The `"text"` tokenizer: It does not compose accents, respell `İ` and curly apostrophes, drop soft
  hyphens and other invisible marks, or part unspaced scripts.
- Forms of a word: Joined with no test of evidence.
- Classifiers: Their chain features begin with the bag's peaks, which `peaks` in `pretrained` then
  records.
"""

from .contents import Contents, Metadata, Tensors

_FORMAT_1_CONSTANTS = {
    "even_reach": 10_000,
    "longest_chain": 10_000,
    "sif": 5e-4,
    "peak_sif": 1e-2,
    "bag_length": 4.0,
    "state_length": 1.05,
    "fit_length": 0.8,
    "opening_length": 0.56,
    "peak_scale": 3.5,
    "peak_share": 2 / 3,
    "surprise_scale": 0.15,
    "neighbour_weight": 0.5,
    "token_length": 8.0,
    "state_word_pool": 2000,
    "target_mix": 0.5,
    "chain_mix": 0.25,
    "small_corpus": 5_000_000,
    "most_chain_boost": 2.2,
    "least_form_evidence": 0.0,
}


def step(kind: str, metadata: Metadata, tensors: Tensors) -> Contents:
    changes = _FROM_FORMAT_1[kind](metadata) if kind in _FROM_FORMAT_1 else {}
    return metadata | changes, tensors


def _word2rate(metadata: Metadata) -> Metadata:
    settings = metadata["settings"]
    constants = _FORMAT_1_CONSTANTS | {
        "pooling": "blend" if settings["mode"].endswith("bifop") else "final",
        "least_thinned_count": 100 if settings["sample"] == 1e-4 else 0,
    }
    return {"settings": settings | {"text_rules": 1}, "constants": constants}


def _glove(metadata: Metadata) -> Metadata:
    unrecorded = {"trained": True, "schedule": None, "corpus_count": 0, "corpus_total_words": 0}
    return unrecorded | metadata | {"settings": metadata["settings"] | {"text_rules": 1}}


def _classifier(metadata: Metadata) -> Metadata:
    pretrained = None
    if settings := metadata["pretrained_settings"]:
        run: Metadata = {
            "history": [],
            "schedule": None,
            "corpus_count": 0,
            "corpus_total_words": 0,
        }
        # Its "chain features" began with the bag's peaks, and its weights expect them.
        pretrained = _word2rate({"settings": settings}) | run | {"trained": True, "peaks": True}
    tokenizer = "text-1" if metadata["tokenizer"] == "text" else metadata["tokenizer"]
    return {"pretrained": pretrained, "bias_input": 0.1, "tokenizer": tokenizer}


_FROM_FORMAT_1 = {"word2rate": _word2rate, "glove": _glove, "classifier": _classifier}
