"""What the recorder and the tests both ask of the release's objects, by the public API alone.

The recorded answers depend on every text here: add a question if need be, but change none.
"""

import gzip
import json
import random
import warnings
from pathlib import Path

import numpy as np

from w2rate import GloVe, KeyedVectors, TextClassifier, Word2Rate

DATA = Path(__file__).parent / "data"
CLASSES = {
    "word2rate": Word2Rate,
    "glove": GloVe,
    "classifier": TextClassifier,
    "vectors": KeyedVectors,
}

# Enough verbs for "" and "ed" to be a regular pair of endings, which form_share needs.
VERBS = "walk talk jump kick pull push call look cook lift pack wash"
NOUNS = "cat dog man café"
RAW = [
    "The Café, the CAFE\u0301 and İstanbul!",
    "It\u2019s the cat's co\u00adop (well-known), 3.5%.",
    "“Straße” ΟΔΟΣ… the\u00a0dog—我喜欢猫。你好，世界",
]
PLAIN = [
    "the cat walked the dog",
    "dog the walked cat the",
    "the cat eats rare café naps",
    "man bit dog",
    "cats will walk unheard-of the man",
    "cat",
    "",
]
SPELLINGS = ["café", "cafe\u0301", "CAFÉ", "İstanbul", "istanbul", "it\u2019s", "it's"]
SPELLINGS += ["co\u00adop", "coop", "STRASSE", "οδοσ", "ΟΔΟΣ", "我喜欢猫", "猫", "ｃａｔ"]
GAPS = [("the", "the dog"), ("the cat", "naps"), ("the cat", ""), ("", "cat eats"), ("", "")]
POOLINGS = ["final", "mean", "fit", "blend"]
EPOCH_FIELDS = ["loss", "words", "samples", "held_out_loss"]
RESULT_FIELDS = ["score", "dev", "test_size", "metrics"]
SHARED_SETTINGS = (
    "vector_size window min_count max_final_vocab epochs alpha workers seed tokenizer encoding"
)
GLOVE_SETTINGS = f"{SHARED_SETTINGS} x_max power memory_gb".split()
WORD2RATE_SETTINGS = (
    f"{SHARED_SETTINGS} mode shrink_windows sample sg hs negative ns_exponent min_alpha split "
    "asymmetric epsilon chain_size chain_window chain_alpha form_share min_n max_n bucket"
).split()
CLASSIFIER_SETTINGS = (
    "vector_size epochs alpha dropout bigrams bucket min_count chains workers seed tokenizer"
)


def verb_sentences():
    """Each verb has its own pair of nouns, which brings its two forms near each other."""
    draw = random.Random(1).random  # the one method that gives the same numbers in every Python
    verbs, nouns = VERBS.split(), NOUNS.split()
    for _ in range(1000):
        verb, ending = int(draw() * len(verbs)), "ed" if draw() < 0.5 else ""
        yield f"the {nouns[verb % 4]} {verbs[verb]}{ending} a {nouns[verb // 4]}"


SIX = ["the cat walked the dog", "the man will walk the cat", "the dog walked a man"]
SIX += ["a cat will call the café", "the man pushed a café", "a dog will walk"]
TEXT = [*SIX, *verb_sentences()]
RAW_TEXT = SIX * 10 + RAW * 10
RARE_TEXT = [*SIX * 10, "the owl", "the owl", "the yak"]
RARE_UPDATE = ["the owl walked the yak", *["a new cat"] * 3]  # with min_count=3, "owl" gets in
LABELS = ["past" if "ed " in line else "future" for line in TEXT]


def saved_file(name):
    """Its name's first word is the kind of model."""
    folder = DATA.parents[1] / "data" if name.endswith("format-1") else DATA
    return folder / f"{name}.safetensors"


def load_saved(name, **options):
    return CLASSES[name.partition("-")[0]].load(saved_file(name), **options)


def recorded(name):
    return json.loads(gzip.decompress((DATA / f"{name}.json.gz").read_bytes()))


def fields(record, names):
    return {name: getattr(record, name) for name in names}


def vector_questions(wv):
    """`wv` is a function, since asking an untrained model for it may fail."""
    return {
        "words": lambda: wv().index_to_key,
        "counts": lambda: [wv().get_vecattr(word, "count") for word in wv()],
        "vectors": lambda: wv().vectors,
        "unseen words": lambda: wv()[["catwalk", "cafés", "猫猫"]],
        "most_similar": lambda: dict(wv().most_similar(wv().index_to_key[1], topn=3)),
        "attributes": lambda: [wv().get_vecattr("cat", name) for name in ("tag", "weight")],
    }


def model_questions(model, settings):
    return vector_questions(lambda: model.wv) | {
        "attribute settings": lambda: fields(model, settings),
        "settings": lambda: fields(model.settings, settings),
        "history": lambda: [fields(epoch, EPOCH_FIELDS) for epoch in model.history],
    }


def word2rate_questions(model):
    texts = PLAIN + (RAW if model.tokenizer == "text" else [])
    asked = model_questions(model, WORD2RATE_SETTINGS) | {
        "corpus size": lambda: [model.corpus_count, model.corpus_total_words],
        "latest loss": model.get_latest_training_loss,
        "embed": lambda: model.embed(texts),
        "embed one": lambda: model.embed(PLAIN[0]),
        "embed_tokens": lambda: model.embed_tokens("the cat unheard walked café"),
        "score": lambda: model.score(texts),
        "score one": lambda: model.score(PLAIN[0]),
        "predict": lambda: [dict(model.predict(*gap, topn=3)) for gap in GAPS],
        "rate_matrix": lambda: model.rate_matrix("cat"),
        "transition_matrix": lambda: model.transition_matrix("cat"),
        "distribution": lambda: model.distribution("the cat"),
        "state_words": lambda: model.state_words(topn=1),
    }
    asked |= {f"embed {p}": lambda p=p: model.embed(PLAIN[2::2], p) for p in POOLINGS}
    if model.tokenizer == "text":
        asked |= {
            "raw tokens": lambda: [model.embed_tokens(text)[:, :2] for text in RAW],
            "spellings": lambda: model.score([f"the {word} the" for word in SPELLINGS]),
            "raw predict": lambda: dict(model.predict("The CAFE\u0301 and", "!", topn=3)),
        }
    return asked


def classifier_questions(classifier):
    texts = [*PLAIN, "dog bit man", "man bit dogs", *RAW, *SPELLINGS]
    return {
        "settings": lambda: fields(classifier, CLASSIFIER_SETTINGS.split()),
        "classes": lambda: classifier.classes_,
        "loss_curve": lambda: classifier.loss_curve_,
        "predict_proba": lambda: classifier.predict_proba(texts),
        "predict": lambda: classifier.predict(PLAIN[:4]),
    }


def questions(thing):
    """A function for each question that such a thing may be able to answer."""
    if isinstance(thing, Word2Rate):
        return word2rate_questions(thing)
    if isinstance(thing, GloVe):
        return model_questions(thing, GLOVE_SETTINGS)
    if isinstance(thing, TextClassifier):
        return classifier_questions(thing)
    if isinstance(thing, KeyedVectors):
        return vector_questions(lambda: thing)
    if isinstance(thing, Exception):
        return {"message": lambda: str(thing)}
    if isinstance(thing, list):
        return {"history": lambda: [fields(epoch, [*EPOCH_FIELDS, "seconds"]) for epoch in thing]}
    if hasattr(thing, "transform"):
        return {
            "params": lambda: fields(thing, [*WORD2RATE_SETTINGS, "pooling"]),
            "transform": lambda: thing.transform(PLAIN),
            "feature names": thing.get_feature_names_out,
            "model": lambda: thing.model_.score(PLAIN),
        }
    kinds = {"result": RESULT_FIELDS, "word2rate": WORD2RATE_SETTINGS, "glove": GLOVE_SETTINGS}
    return {kind: lambda names=names: fields(thing, names) for kind, names in kinds.items()}


def answer(question):
    """As JSON would hold it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return json.loads(json.dumps(question(), default=lambda array: array.tolist()))


def assert_close(got, expected, tolerance, where):
    """A float may be off by `tolerance` of its size, and a tenth of that share of its list's
    largest, since SIMD paths round differently. All else must be equal."""
    if isinstance(expected, dict):
        assert got.keys() == expected.keys(), where
        if all(type(value) is float for value in expected.values()):
            assert_close([got[key] for key in expected], list(expected.values()), tolerance, where)
            return
        for key, value in expected.items():
            assert_close(got[key], value, tolerance, f"{where}, {key}")
    elif not isinstance(expected, float | list):
        assert got == expected, where
    elif isinstance(expected, float) or (expected and all(type(x) is float for x in expected)):
        assert np.shape(got) == np.shape(expected), where
        slack = tolerance / 10 * np.abs(expected).max() + (1e-7 if np.ndim(expected) else 0)
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=slack, err_msg=where)
    else:
        assert len(got) == len(expected), where
        for index, value in enumerate(expected):
            assert_close(got[index], value, tolerance, f"{where}, {index}")


def assert_answers(thing, answers, tolerance=1e-4, questions=questions):
    assert answers
    asked = questions(thing)
    for name, expected in answers.items():
        assert_close(answer(asked[name]), expected, tolerance, name)
