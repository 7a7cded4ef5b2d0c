"""Writes the present format's files in tests/data, and a record of what they answer.

`python tests/make_fixtures.py [FOLDER]` only adds what is missing. Never delete one of a released
format: the files stand for models that users have saved, which later versions must read.
"""

import hashlib
import itertools
import json
import sys
from dataclasses import asdict
from pathlib import Path
from unittest import mock

import numpy as np
from numpy.testing import assert_allclose
from support import small, tables_of

from w2rate import Doc2Rate, Event2Rate, GloVe, KeyedVectors, TextClassifier, Word2Rate
from w2rate.elmo import ELMo
from w2rate.events.network import Network, Ranker
from w2rate.files.tensor_file import FORMAT_VERSION
from w2rate.words import rare_matrices

DATA = Path(__file__).parent / "data"
TEXT = ["the cat naps", "the café naps", "the cat eats", "rare cat eats"] * 5 + ["the once"]
PROSE = [
    f"The {animal} {verb} in New York, and the {other} {verb} at home."
    for animal, other in itertools.permutations(["cat", "dog", "owl", "yak"], 2)
    for verb in ("naps", "eats")
]
QUERIES = ["the cat eats", "cats naps café", ""]
SETTINGS = {
    "default": {"vector_size": 4, "chain_size": 2},
    "hs-subwords": {"mode": "fos", "vector_size": 4, "hs": 1, "min_n": 2, "max_n": 3, "bucket": 16},
    "fop": {"mode": "fop", "vector_size": 3},
}
TINY_ELMO = {"vector_size": 3, "hidden_size": 3, "filters": 6, "min_count": 2}


def record(model):
    """What must come back exactly, and what is computed and may differ in its last bits."""
    tables = tables_of(model)
    exact = {
        "settings": model.settings.as_dict(),
        "words": model.wv.index_to_key,
        "counts": [model.wv.get_vecattr(word, "count") for word in model.wv],
        "rare_words": [w for w in ("once", "never") if w in model._state.vocabulary.rare_words],
        "weights": {name: hashlib.sha256(table).hexdigest() for name, table in tables.items()},
        "vectors": model.wv.vectors.tolist(),
        "history": [asdict(epoch) for epoch in model.history],
    }
    computed = {pooling: model.embed(QUERIES, pooling).tolist() for pooling in ("final", "mean")}
    computed["rate_matrix"] = model.rate_matrix("cat").tolist()
    return {"exact": exact, "computed": computed}


def word2rate(**settings):
    return small(TEXT, min_count=2, **settings).train()


def with_rare_matrices():
    with mock.patch.multiple(rare_matrices, OWN_COUNT=11, OWN_WORDS=1, ENDING_ROWS=2):
        return word2rate(**SETTINGS["default"], tokenizer="text")


def classifier():
    pretrained, labels = word2rate(**SETTINGS["default"]), ["naps" in text for text in TEXT]
    return TextClassifier(pretrained=pretrained, chains=True, bucket=50, workers=1).fit(
        TEXT, labels
    )


def started(kind, **settings):
    given = KeyedVectors.load_fasttext_format(DATA / "fasttext" / "ngrams.bin")
    return kind([*TEXT, "a cat runs"], pretrained=given, min_count=2, workers=1, **settings).train()


def ngram_classifier(label_of):
    model = TextClassifier(min_n=2, max_n=5, bucket=500, epochs=20, workers=1)
    return model.fit(TEXT, list(map(label_of, TEXT)))


def teacher(texts):
    return [[text.count(letter) + 0.5 for letter in "aeinprst"] for text in texts]


def taught_documents():
    """With some added, removed and assigned."""
    model = Doc2Rate(PROSE, vector_size=8, teacher=teacher, workers=1).train()
    model.add(["A rare ferret naps."]).remove([0, 5])
    model.dv[1] = np.eye(8)[0]
    return model


def with_phrases():
    return small(PROSE, tokenizer="text", phrases=True, **SETTINGS["default"]).train()


def with_edits():
    """They have been through a further run."""
    model = word2rate(**SETTINGS["hs-subwords"])
    model.wv["cat"], model.wv["new york"] = np.arange(4), np.ones(4)
    return model.train(TEXT, epochs=1)


def moved_vectors():
    wv = word2rate(**SETTINGS["hs-subwords"]).wv
    wv.vectors = wv.vectors[:, ::-1] + 1
    return wv


def trained_further():
    histories = [[f"{n % 7}", "the", "cat", "naps"][: 2 + n % 3] for n in range(60)]
    model = Word2Rate(histories, mode="forward", vector_size=4, workers=1).train()
    return model.train([["the", "owl", "eats"]] * 5)


def with_many_classes():
    texts = [f"{TEXT[n % 4]} w{n}" for n in range(300)]
    return TextClassifier(bucket=50, epochs=2, workers=1).fit(texts, range(300))


def taught_classifier():
    model = TextClassifier(teacher=teacher, bucket=50, workers=1)
    return model.fit(TEXT, ["naps" in text for text in TEXT], unlabelled=PROSE)


def event_log(items, users):
    return [
        {
            "user": user,
            "item": f"i{(7 * user + step) % items}",
            "time": 1000.0 * user + 60 * step**2,
        }
        for user in range(users)
        for step in range(3 + user % 4)
    ]


def events(kinds, users, **settings):
    return Event2Rate(event_log(kinds, users), vector_size=4, workers=1, **settings).train()


def ranked_events():
    """So small a log earns no ranker, so it is given one."""
    model, random = (
        events(150, 300, items={f"i{n}": PROSE[n % len(PROSE)] for n in range(152)}),
        np.random.default_rng(0),
    )
    tables = (random.normal(0, 0.1, shape).astype(np.float32) for shape in ((40, 16), (17, 1)))
    model._state.ranker = Ranker(Network(*tables), np.float32([[-9] * 40, [9] * 40]))
    return model


def tracker_answers(tracker):
    chances = [chance for _, chance in sorted(tracker.predict_next(3, topn=5))]
    return {"predict_next": chances, "when": tracker.when(3), "ended": tracker.ended(3)}


# Each fixture's class, and how it is made.
MODELS = {
    "word2rate-rare-matrices": (Word2Rate, with_rare_matrices),
    "word2rate-hs-subwords": (Word2Rate, lambda: word2rate(**SETTINGS["hs-subwords"])),
    "word2rate-forward": (Word2Rate, lambda: word2rate(mode="forward", vector_size=4, sample=None)),
    "glove": (GloVe, lambda: GloVe(TEXT, vector_size=3, min_count=2, workers=1).train()),
    "documents": (Doc2Rate, lambda: Doc2Rate(TEXT[-5:], vector_size=8, workers=1).train()),
    "elmo": (ELMo, lambda: ELMo(TEXT, **TINY_ELMO, workers=1).train(epochs=60)),
    "word2rate-pretrained": (Word2Rate, lambda: started(Word2Rate, chain_size=2, sample=0)),
    "documents-pretrained": (Doc2Rate, lambda: started(Doc2Rate)),
    "classifier": (TextClassifier, classifier),
    "classifier-ngrams": (TextClassifier, lambda: ngram_classifier(len)),
    "classifier-labels-compact": (TextClassifier, lambda: ngram_classifier(str.split).compact(30)),
    "vectors": (KeyedVectors, lambda: small([[1, 2, "a"]] * 9, mode="cbow").train().wv),
    # Since format 3:
    "word2rate-phrases": (Word2Rate, with_phrases),
    "word2rate-edited": (Word2Rate, with_edits),
    "word2rate-forward-further": (Word2Rate, trained_further),
    "documents-taught": (Doc2Rate, taught_documents),
    "classifier-sparse": (TextClassifier, with_many_classes),
    "classifier-taught": (TextClassifier, taught_classifier),
    "events": (Event2Rate, lambda: events(6, 120)),
    "events-items": (Event2Rate, ranked_events),
    "vectors-moved": (KeyedVectors, moved_vectors),
}


def compact(name, max_words=None):
    kind, make = MODELS[name]
    return kind, lambda: make().compact(max_words)


MODELS |= {
    # Rows this long take 4 and 6 bits.
    "word2rate-compact": (
        Word2Rate,
        lambda: word2rate(vector_size=33, chain_size=6, mode="fos+bifop").compact(),
    ),
    "word2rate-hs-subwords-compact": compact("word2rate-hs-subwords", 4),
    "word2rate-forward-compact": compact("word2rate-forward", 4),
    "glove-compact": compact("glove"),
    "documents-compact": compact("documents"),
    "word2rate-phrases-compact": compact("word2rate-phrases"),
    "documents-taught-compact": compact("documents-taught"),
    "events-items-compact": compact("events-items", 100),
    "classifier-sparse-compact": compact("classifier-sparse"),
}


def answers(model):
    """Lists of numbers, by name."""
    if isinstance(model, TextClassifier):
        return {"predict_proba": model.predict_proba(QUERIES).tolist()}
    wv = getattr(model, "wv", model)
    found = {repr(word): wv[word] for word in wv}
    found |= {f"look-up {key}": wv.get(key, []) for key in ("CAT", "New York", "catnap")}
    if getattr(getattr(model, "_state", None), "start", None):
        found["given words"] = model.embed(["the dogs", "Dog catdog"])
    if isinstance(model, Doc2Rate):
        found |= {"embed": model.embed(QUERIES), "dv": model.dv.vectors}
        found["search"] = sorted(model.search("rare cats eats"))
    if isinstance(model, Event2Rate):
        found |= tracker_answers(model.track(event_log(6, 5)))
        found["surprise"] = model.surprise(event_log(6, 5))["item"]
    if isinstance(model, ELMo):
        found |= {"embed": model.embed(QUERIES), "score": model.score(QUERIES)}
        found["embed_tokens"] = model.embed_tokens("The càt 猫 naps catnapsandeatsatcafés", "all")
        found["surprise"] = np.concatenate(model.surprise(QUERIES))
    if isinstance(model, Word2Rate):
        texts = [*QUERIES, "The CAFE\u0301 naps"]
        found["prose"] = model.embed(PROSE[:2])
        found |= {"embed": model.embed(texts), "score": model.score(texts)}
        found["embed_tokens"] = model.embed_tokens(QUERIES[1])
        found["predict_next"] = [chance for _, chance in sorted(model.predict_next("the cat"))]
        if model.mode == "forward":
            found["surprise"] = np.concatenate(model.surprise(texts))
    return {name: np.asarray(values).tolist() for name, values in found.items()}


def score_unknown_words_as_zero(monkeypatch):
    """Formats 1 and 2 were recorded with that wrong answer. With it put back, the rest of each
    score can still be checked."""
    for name, module in list(sys.modules.items()):
        if name.startswith("w2rate.") and "unknown_gain" in vars(module):
            monkeypatch.setattr(module, "unknown_gain", lambda counts: 0.0)


def assert_answers_as_recorded(path, mmap):
    kind, _ = MODELS[path.name.partition("-format-")[0]]
    found = answers(model := kind.load(path, mmap, verify=True))
    if kind is Event2Rate:
        found |= tracker_answers(model.load_tracker(path.with_suffix(".tracker")))
    for question, values in json.loads(path.with_suffix(".json").read_text()).items():
        assert_allclose(found[question], values, rtol=1e-4, atol=1e-5, err_msg=question)


def write_missing(folder):
    for name, (_, make) in MODELS.items():
        path = folder / f"{name}-format-{FORMAT_VERSION}.safetensors"
        if not path.exists():
            (model := make()).save(path)
            if isinstance(model, Event2Rate):
                model.track(event_log(6, 5)).save(path.with_suffix(".tracker"))
            path.with_suffix(".json").write_text(json.dumps(answers(model)) + "\n")
            assert_answers_as_recorded(path, None)


if __name__ == "__main__":
    write_missing(Path(sys.argv[1]) if sys.argv[1:] else DATA)
