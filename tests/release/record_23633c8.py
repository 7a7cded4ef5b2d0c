"""Records what commit 23633c8 (format 2) writes and answers, into tests/release/data/23633c8.

The files stand for what users have kept, so they are never made again: this script only adds those
that are missing. Run it with that commit, compiled, on PYTHONPATH.
"""

import functools
import json
import os
import pickle
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from format_2_questions import (
    CHINESE,
    HISTORIES,
    PROSE,
    RELEASE,
    TICKET_TOPICS,
    TICKETS,
    opened,
    questions,
    saved_file,
)
from record_fe95604 import FEW, ONE, SUBWORDS, edited, new, plain_vectors
from recording import answers, missing, raised, require_checkout_of, write
from release_questions import DATA, LABELS, PLAIN, RARE_TEXT, RAW_TEXT, TEXT, assert_close
from release_surface import surface

from w2rate import Doc2Rate, GloVe, KeyedVectors, TaggedDocument, TextClassifier, Word2Rate
from w2rate.elmo import ELMo
from w2rate.evaluation import Result, leave_last_out
from w2rate.sklearn import Doc2RateTransformer, Word2RateTransformer

BAGS, CHAINS = ["fos", "cbow"], ["fop", "sos", "fop_minus", "bifop", "cmow"]
MODES = [*BAGS, *CHAINS, *(f"{bag}+{chain}" for bag in BAGS for chain in CHAINS)]
LONG_PROSE = PROSE * 40
TAGS = [[TICKET_TOPICS[n], "odd"][: 1 + n % 2] for n in range(35)] + [[]]


def in_mode(mode):
    sizes = {"chain_size": 4} if mode.endswith("+cmow") else {}
    return new(mode=mode, vector_size=4, sample=0, **sizes).train()


def given():
    return KeyedVectors.load_fasttext_format(DATA.parents[1] / "data" / "fasttext" / "ngrams.bin")


def started(**settings):
    return Word2Rate(FEW, pretrained=given(), chain_size=3, sample=0, **ONE, **settings)


def with_edits(model):
    edited(model.wv)
    return model


def forward(sequences=HISTORIES, **settings):
    return Word2Rate(sequences, **{"mode": "forward", "vector_size": 4} | ONE | settings)


def glove(text=FEW, **settings):
    return GloVe(text, **{"vector_size": 6, "epochs": 3} | ONE | settings)


def documents(texts=TICKETS, **settings):
    return Doc2Rate(texts, **{"vector_size": 6} | ONE | settings)


def tagged():
    """Some tags are on several rows, and some rows have several tags."""
    tags = [[f"t{n % 30}", TICKET_TOPICS[n]] if n % 4 else [n] for n in range(36)]
    return documents(list(map(TaggedDocument, TICKETS, tags))).train()


def from_a_folder():
    with tempfile.TemporaryDirectory() as folder:
        for n, topic in enumerate(TICKET_TOPICS[:12]):
            Path(folder, topic).mkdir(exist_ok=True)
            Path(folder, topic, f"{n}.txt").write_text("\n".join(TICKETS[n::12]), "utf-8")
        return documents(folder).train()


def with_added():
    model = documents().train().add(["A ferret chewed the printer cable.", ""])
    return model.add([TaggedDocument("The XJ9000 jams on damp paper.", ["ticket-1"])])


def elmo():
    sizes = {"vector_size": 3, "hidden_size": 3, "filters": 6, "negative": 8}
    return ELMo(FEW + LONG_PROSE, **sizes, epochs=3, **ONE)


def classifier(texts=TICKETS, labels=TICKET_TOPICS, **settings):
    return TextClassifier(**{"epochs": 20, "bucket": 64} | ONE | settings).fit(texts, labels)


def with_ngrams(texts=TICKETS, labels=TICKET_TOPICS, **settings):
    return classifier(texts, labels, tokenizer="text", min_n=2, max_n=5, **settings)


def with_chains(**settings):
    return classifier(TEXT[:40], LABELS[:40], pretrained=new().train(), chains=True, **settings)


def from_a_file():
    with tempfile.TemporaryDirectory() as folder:
        lines = [f"#{topic} {text}\n" for topic, text in zip(TICKET_TOPICS, TICKETS, strict=True)]
        (path := Path(folder, "labelled.txt")).write_text("".join(lines), "utf-8")
        return classifier(path, None, label_prefix="#")


# Each is saved and pickled. Those with "prose" split raw cased text at whitespace.
MODELS = {f"word2rate-{mode}": functools.partial(in_mode, mode) for mode in MODES} | {
    "word2rate-forms": lambda: new(TEXT, sample=0).train(held_out=PLAIN),
    "word2rate-full-size": lambda: Word2Rate(["the cat walked the dog"] * 200, **ONE).train(),
    "word2rate-prose": lambda: new(LONG_PROSE).train(),
    "word2rate-prose-subwords": lambda: new(LONG_PROSE, mode="fos", **SUBWORDS).train(),
    "word2rate-text": lambda: new(RAW_TEXT + LONG_PROSE, tokenizer="text").train(),
    "word2rate-sg": lambda: new(mode="cbow", sg=1).train(),
    "word2rate-hs-subwords": lambda: new(hs=1, **SUBWORDS).train(),
    "word2rate-split": lambda: new(mode="fos+sos", split=True).train(),
    "word2rate-asymmetric": lambda: new(mode="fop", vector_size=3, asymmetric=True).train(),
    "word2rate-integers": lambda: new(HISTORIES, sample=0).train(),
    "word2rate-rare": lambda: new(RARE_TEXT).train(),
    "word2rate-edited": lambda: with_edits(new().train()),
    "word2rate-pretrained": lambda: started().train(),
    "word2rate-frozen": lambda: started(freeze=True).train(),
    "forward-integers": lambda: forward().train(),
    "forward-prose": lambda: forward(LONG_PROSE).train(),
    "forward-rare": lambda: forward(RARE_TEXT).train(),
    "forward-text": lambda: forward(RAW_TEXT, tokenizer="text", epochs=2, dropout=0.1).train(),
    "forward-uncounted": lambda: forward(count_weight=0, min_count=1).train(),
    "forward-twice": lambda: forward().train().train(HISTORIES[:50], epochs=1),
    "glove-plain": lambda: glove().train(),
    "glove-prose": lambda: glove(LONG_PROSE).train(),
    "glove-text": lambda: glove(LONG_PROSE, tokenizer="text").train(),
    "glove-edited": lambda: with_edits(glove().train()),
    "documents-lines": lambda: documents([*TICKETS, "", TICKETS[0]]).train(),
    "documents-tags": tagged,
    "documents-folder": from_a_folder,
    "documents-added": with_added,
    "documents-long": lambda: documents([" ".join(TICKETS[n::3] * 5) for n in range(3)]).train(),
    "documents-prose": lambda: documents(TICKETS + PROSE, tokenizer="whitespace").train(),
    "documents-unstemmed": lambda: documents(stems=False, mute_function_words=False).train(),
    "documents-integers": lambda: documents(HISTORIES[:30]).train(),
    "documents-pretrained": lambda: documents(vector_size=None, pretrained=given()).train(),
    "classifier-prose": classifier,
    "classifier-text": lambda: classifier(tokenizer="text"),
    "classifier-ngrams": with_ngrams,
    "classifier-chinese": lambda: with_ngrams(CHINESE * 3, [1, 1, 0, 0] * 3),
    "classifier-tfidf": lambda: classifier(tfidf=True, bigrams=False),
    "classifier-many-classes": lambda: with_ngrams(labels=list(range(18)) * 2, vector_size=16),
    "classifier-labels": lambda: classifier(labels=TAGS),
    "classifier-labels-ngrams": lambda: with_ngrams(labels=TAGS, threshold=0.3),
    "classifier-matrix": lambda: classifier(
        labels=np.array([[n % 2, int(n % 3 == 0)] for n in range(36)]), multi_label=True
    ),
    "classifier-weighted": lambda: classifier(class_weight={"pets": 3.0}),
    "classifier-pruned": lambda: with_ngrams(max_features=30),
    "classifier-integers": lambda: classifier(
        HISTORIES[:40], [history[0] % 2 == 0 for history in HISTORIES[:40]]
    ),
    "classifier-file": from_a_file,
    "classifier-pretrained": lambda: classifier(pretrained=given(), freeze=True),
    "classifier-chains": with_chains,
    "classifier-chains-ngrams": lambda: with_chains(min_n=2, max_n=3),
    "vectors-plain": plain_vectors,
    "vectors-subwords": lambda: edited(new(mode="fos", **SUBWORDS).train().wv),
    "vectors-fasttext": given,
    "vectors-integers": lambda: new(HISTORIES, mode="cbow").train().wv,
    "vectors-of-documents": lambda: tagged().dv,
    "vectors-quantised": lambda: new().train().compact().wv,
}
COMPACT = {
    "word2rate-forms": None,
    "word2rate-full-size": None,
    "word2rate-prose": 12,
    "word2rate-hs-subwords": 5,
    "word2rate-cbow+cmow": None,
    "word2rate-pretrained": None,
    "forward-integers": None,
    "forward-prose": 12,
    "glove-prose": 12,
    "documents-tags": None,
    "documents-lines": 20,
    "documents-pretrained": None,
    "classifier-prose": None,
    "classifier-ngrams": 40,
    "classifier-labels": None,
    "classifier-chains": None,
}
MODELS |= {
    f"{name}-compact": lambda name=name, words=words: MODELS[name]().compact(words)
    for name, words in COMPACT.items()
}
# These are only pickled.
OTHERS = {
    "untrained-word2rate": lambda: new(window=3, sample=1e-3),
    "untrained-word2rate-pretrained": started,
    "untrained-word2rate-vocabulary": lambda: new().build_vocab(),
    "untrained-forward": lambda: forward(epochs=3),
    "untrained-glove": glove,
    "untrained-documents": documents,
    "untrained-documents-vocabulary": lambda: documents().build_vocab(),
    "untrained-elmo": elmo,
    "untrained-classifier": lambda: TextClassifier(dropout=0.1, **ONE),
    "transformer-fitted": lambda: Word2RateTransformer(
        vector_size=6, chain_size=3, workers=1, pooling=("mean", "fit")
    ).fit(LONG_PROSE),
    "transformer-given": lambda: Word2RateTransformer(forward(FEW).train()).fit(FEW),
    "transformer-documents": lambda: Doc2RateTransformer(vector_size=6, workers=1).fit(TICKETS),
    "history": lambda: new().train(held_out=PLAIN).history,
    "tagged-document": lambda: TaggedDocument(["a", "cat"], [7, "pets"]),
    "settings-word2rate": lambda: new(**SUBWORDS).settings,
    "settings-forward": lambda: forward(dropout=0.25).settings,
    "settings-glove": lambda: glove().settings,
    "settings-documents": lambda: documents(stems=False).settings,
    "settings-elmo": lambda: elmo().settings,
    "result-senteval": lambda: Result(75.5, 74.25, 1725, {"f1": 82.5}),
    "result-next": lambda: leave_last_out(HISTORIES, vector_size=4, **ONE),
    "error-not-trained": lambda: raised(lambda: new().embed("cat")),
    "error-not-fitted": lambda: raised(lambda: TextClassifier().classes_),
    "error-divergence": lambda: raised(new(mode="cbow", alpha=1e4, sample=0).train),
    "error-foreign-file": lambda: raised(lambda: Word2Rate.load("README.md")),
}
# Each is cut in its second epoch. "-unbroken" is the same run at its end.
RUNS = {
    "word2rate": lambda: new(TEXT, form_share=0),
    "word2rate-prose": lambda: new(LONG_PROSE * 4, form_share=0),
    "forward": lambda: forward(epochs=3),
    "glove": lambda: glove(TEXT),
    "documents": lambda: documents(epochs=3),
    "elmo": elmo,
}


def cut_run(model):
    """A checkpoint's bytes and a pickle, from as near the middle of the epoch as can be."""
    kept, replace = [], os.replace

    def keep(source, target):
        replace(source, target)
        if len(model.history) == 1:
            kept.append((Path(target).read_bytes(), pickle.dumps(model)))

    with tempfile.TemporaryDirectory() as folder, mock.patch("os.replace", keep):
        model.train(checkpoint=Path(folder, "run"), checkpoint_seconds=0)
    return kept[len(kept) // 2]


def write_answers(name, forms):
    """One record serves a file and its pickle, unless they differ in a setting."""
    first, *others = (answers(questions(opened(f"{name}.{form}"))) for form in forms)
    assert first, name
    for other in others:
        assert_close(other, first, 1e-5, name)
    write(f"{RELEASE}/{name}.json.gz", json.dumps(first).encode())


def write_model(name, model):
    write(f"{RELEASE}/{name}.pickle.gz", pickle.dumps(model))
    model.save(saved_file(name))
    write_answers(name, ["saved", "pickle"])


def record():
    (DATA / RELEASE).mkdir(exist_ok=True)
    for name, make in MODELS.items():
        if missing(f"{RELEASE}/{name}.json.gz"):
            write_model(name, make())
    for name, make in OTHERS.items():
        if missing(f"{RELEASE}/{name}.json.gz"):
            write(f"{RELEASE}/{name}.pickle.gz", pickle.dumps(make()))
            write_answers(name, ["pickle"])
    for name, make in RUNS.items():
        if missing(f"{RELEASE}/{name}-mid-run.json.gz"):
            checkpoint, pickled = cut_run(model := make())
            write(f"{RELEASE}/{name}-mid-run.safetensors", checkpoint)
            write(f"{RELEASE}/{name}-mid-run.pickle.gz", pickled)
            write_answers(f"{name}-mid-run", ["saved", "pickle"])
            write_model(f"{name}-unbroken", model)
    if missing(f"{RELEASE}-surface.json.gz"):
        write(f"{RELEASE}-surface.json.gz", json.dumps(surface()).encode())


if __name__ == "__main__":
    require_checkout_of(RELEASE)
    warnings.simplefilter("ignore", UserWarning)
    record()
