"""What is asked of the objects of commit 23633c8, which wrote format 2, by the public API alone.

The recorded answers depend on every text here: add a question if need be, but change none.
"""

import gzip
import pickle
import random

import release_questions as earlier
from release_questions import DATA, PLAIN, RAW, SIX, fields

from w2rate import Doc2Rate, GloVe, KeyedVectors, TaggedDocument, TextClassifier, Word2Rate
from w2rate.elmo import ELMo

RELEASE = "23633c8"
CLASSES = earlier.CLASSES | {"forward": Word2Rate, "documents": Doc2Rate, "elmo": ELMo}

# Cased, with its punctuation attached.
PROSE = [
    "The cat walked to New York, and the dog stayed at home.",
    "In York, the man said: “The cat isn't here.”",
    "Dr. Lee measured IL-6 in the cat (twice); it rose by 3.5%.",
    "A dog, a cat and a man walked into the café.",
    "“Is the dog here?” asked the man. The cat was not.",
    "THE END of the road is near the Café, not near York.",
]
CHINESE = ["我喜欢这只猫", "这只猫很好", "我不喜欢这只狗", "这只狗不好"]
TOPICS = {
    "pets": "cat cats dog dogs walk walked walking leash collar vet",
    "food": "bread soup cook cooked cooking oven salt spoon café menu",
    "tech": "printer printers jam jammed paper cable screen reboot XJ9000 driver",
}
SEARCHES = ["cats walking", "the printer jammed", "xj9000", "Soup, at the Café!"]
READING = ["min_count", "max_final_vocab", "max_vocab_size", "epochs", "workers", "seed"]
READING += ["tokenizer", "encoding", "errors", "column", "vector_size", "alpha"]
SETTINGS = {
    "forward": [*READING, "mode", "negative", "ns_exponent", "dropout", "count_weight"],
    "documents": [*READING, "stems", "mute_function_words", "per_file"],
    "elmo": [*READING, "hidden_size", "layers", "filters", "negative"],
}
CLASSIFIER_SETTINGS = "min_n max_n tfidf multi_label threshold max_features freeze label_prefix"
NEXT_FIELDS = "ndcg hit_rate margin topn exclude_seen test_size new repeated"
# What takes the place of recorded answers that were wrong.
CORRECTED = {
    # The release paired documents that only the dropping of words had made alike.
    "documents-lines-compact": {"duplicates by both": {"0 37": 1.0}},
}


def _tickets():
    draw = random.Random(2).random  # the one method that gives the same numbers in every Python
    for number in range(36):
        topic, words = list(TOPICS.items())[number % 3]
        a, b, c, d, e = (words.split()[int(draw() * 10)] for _ in range(5))
        yield topic, f"The {a} and the {b} {c}, with a {d} {e}."


def _histories():
    draw = random.Random(3).random
    for _ in range(400):
        history = [int(draw() * 12)]
        for _ in range(2 + int(draw() * 6)):
            history.append((history[-1] + (1 if draw() < 0.8 else 5)) % 12)
        yield [100 + item for item in history]


TICKET_TOPICS, TICKETS = map(list, zip(*_tickets(), strict=True))
HISTORIES = list(_histories())


def saved_file(name):
    return DATA / RELEASE / f"{name}.safetensors"


def opened(name, **options):
    """`name` is "STEM.pickle" or "STEM.saved". A stem's first word is the kind of model."""
    stem, _, form = name.partition(".")
    if form == "saved":
        return CLASSES[stem.partition("-")[0]].load(saved_file(stem), **options)
    return pickle.loads(gzip.decompress((DATA / RELEASE / f"{name}.gz").read_bytes()))


def recorded(name):
    stem = name.partition(".")[0]
    return earlier.recorded(f"{RELEASE}/{stem}") | CORRECTED.get(stem, {})


def known_texts(model):
    """Token lists with no unknown word."""
    words = model.wv.index_to_key[:4]
    return [words, words[::-1], words[1:2], [words[2], words[0], words[2]]]


def prose_questions(model):
    if model.tokenizer != "whitespace":
        return {}
    spellings = ["York", "york", "York,", "York.", "THE", "The", "CAT", "IL-6"]
    return {"spellings known": lambda: [word in model.wv for word in spellings]}


def word2rate_questions(model):
    asked = earlier.word2rate_questions(model)
    asked = {name: asked[name] for name in asked.keys() - {"score", "score one", "spellings"}}
    return (asked | prose_questions(model)) | {
        "score": lambda: model.score(known_texts(model)),
        "score with unknown words": lambda: model.score([*PLAIN, *PROSE]),
        "embed known": lambda: model.embed(known_texts(model)),
        "embed prose": lambda: model.embed(PROSE),
        "embed given words": lambda: model.embed(["the dogs", "Dog catdog runs"]),
        "predict_next": lambda: [dict(row) for row in model.predict_next(known_texts(model), 99)],
    }


def forward_questions(model):
    def texts():
        unknown = 999 if 100 in model.wv else "unheard"
        return [*known_texts(model), [model.wv.index_to_key[0], unknown], []]

    def guesses(**options):
        return [dict(row) for row in model.predict_next(texts(), topn=99, **options)]

    return (earlier.model_questions(model, SETTINGS["forward"]) | prose_questions(model)) | {
        "tuned": lambda: {
            name: model.tuned[name] for name in ("epochs", "dropout", "count_weight", "sharpness")
        },
        "predict_next": guesses,
        "predict_next unseen": lambda: guesses(exclude_seen=True),
        "surprise": lambda: model.surprise(texts()),
        "surprise of prose": lambda: model.surprise(PROSE),
        "embed": lambda: model.embed(texts()),
        "embed_tokens": lambda: model.embed_tokens(texts()[0]),
        "score": lambda: model.score(known_texts(model)),
        "transition_matrix": lambda: model.transition_matrix(model.wv.index_to_key[0]),
        "distribution": lambda: model.distribution(texts()[0]),
    }


def document_questions(model):
    def queries():
        return [[100, 101], [105]] if 100 in model.wv else SEARCHES

    def search(by):
        return [dict(found) for found in model.search(queries(), topn=99, by=by)]

    def duplicates(by):
        return {f"{a} {b}": score for a, b, score in model.duplicates(0.8, by=by)}

    asked = earlier.model_questions(model, SETTINGS["documents"]) | {
        "keys": lambda: model.dv.index_to_key,
        "dv": lambda: model.dv.vectors,
        "embed": lambda: model.embed(queries()),
        "infer_vector": lambda: model.infer_vector(known_texts(model)[0]),
    }
    asked |= {f"search by {by}": lambda by=by: search(by) for by in ("both", "words", "vectors")}
    return asked | {
        f"duplicates by {by}": lambda by=by: duplicates(by) for by in ("both", "vectors")
    }


def elmo_questions(model):
    texts = [*SIX[:2], *PROSE[:2], "猫 catnapsandeatsatcafés"]
    return (earlier.model_questions(model, SETTINGS["elmo"]) | prose_questions(model)) | {
        "embed": lambda: model.embed(texts),
        "embed_tokens": lambda: model.embed_tokens(texts[2], "all"),
        "score": lambda: model.score(known_texts(model)),
        "score with unknown words": lambda: model.score(texts),
        "surprise": lambda: model.surprise(texts),
    }


def classifier_questions(classifier):
    texts = [*TICKETS[:6], *SEARCHES, *PROSE[:3], *CHINESE, RAW[0], ""]
    return earlier.classifier_questions(classifier) | {
        "more settings": lambda: fields(classifier, CLASSIFIER_SETTINGS.split()),
        "class_weight": lambda: classifier.class_weight,
        "more labels": lambda: classifier.predict(texts),
        "more probabilities": lambda: classifier.predict_proba(texts),
        "integer tokens": lambda: classifier.predict_proba(HISTORIES[:4]),
        "one text": lambda: classifier.predict_proba(TICKETS[0]),
    }


def questions(thing):
    """A function for each question that such a thing may be able to answer."""
    if isinstance(thing, Word2Rate):
        return forward_questions(thing) if thing.mode == "forward" else word2rate_questions(thing)
    if isinstance(thing, Doc2Rate):
        return document_questions(thing)
    if isinstance(thing, ELMo):
        return elmo_questions(thing)
    if isinstance(thing, TextClassifier):
        return classifier_questions(thing)
    if isinstance(thing, GloVe):
        return earlier.questions(thing) | prose_questions(thing)
    if isinstance(thing, TaggedDocument):
        return {"fields": lambda: fields(thing, ["words", "tags"])}
    if isinstance(thing, KeyedVectors | Exception | list):
        return earlier.questions(thing)
    if hasattr(thing, "transform"):
        return {
            "params": lambda: fields(thing, ["vector_size", "workers", "column"]),
            "transform": lambda: thing.transform([*PLAIN, *PROSE, *SEARCHES]),
            "feature names": thing.get_feature_names_out,
        }
    if getattr(thing, "mode", None) == "forward":
        return {"forward": lambda: fields(thing, SETTINGS["forward"])}
    kinds = {kind: SETTINGS[kind] for kind in ("documents", "elmo")} | {"next": NEXT_FIELDS.split()}
    return earlier.questions(thing) | {
        kind: lambda names=names: fields(thing, names) for kind, names in kinds.items()
    }
