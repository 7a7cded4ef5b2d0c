"""The models that tests/contract holds to one set of promises. A new one joins MODELS."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from support import ANIMALS, FOODS, SUBWORDS, topic_sentences

from w2rate import Doc2Rate, Event2Rate, GloVe, KeyedVectors, TextClassifier, Word2Rate
from w2rate.elmo import ELMo

TEXT = topic_sentences()
QUERIES = ["the cat dog", "soup and rice", ""]


@dataclass
class Embedder:
    kind: type
    settings: dict
    called_by_workers: str

    def make(self, *sentences, **settings):
        common = {"vector_size": 8, "min_count": 1, "epochs": 2, "workers": 1}
        return self.kind(*sentences, **common | self.settings | settings)

    def data(self, text=TEXT):
        return text

    def file_text(self, text=TEXT):
        return "\n".join(map(" ".join, text))

    def fit(self, model, text=TEXT):
        return model.fit(text)

    def train_more(self, model, epochs):
        return model.train(TEXT[1:], epochs=epochs)

    def answers(self, model):
        words, cosines = zip(*model.most_similar("cat"), strict=True)
        parts = [model.wv.vectors, cosines, [model.wv.key_to_index[word] for word in words]]
        if self.kind in (Word2Rate, ELMo):
            parts += [model.embed(QUERIES), model.score(QUERIES), model.embed_tokens(QUERIES[1])]
        if self.kind is Doc2Rate:  # blank lines move the keys, but not the cosines
            parts += [model.embed(QUERIES), [hit[1] for hit in model.search("cat", by="vectors")]]
        return np.concatenate([np.ravel(part) for part in parts])


class Classifier(Embedder):
    def fit(self, model, text=TEXT):
        labels = [sentence[1] in ANIMALS for sentence in TEXT]
        return model.fit(text, labels[: len(text)] if isinstance(text, list) else labels)

    def train_more(self, model, epochs):
        return self.fit(model.set_params(epochs=epochs, seed=model.seed + 1))

    def answers(self, model):
        return model.predict_proba(QUERIES).ravel()


class Events(Embedder):
    """A sentence is a user, and its words are that user's events."""

    def make(self, *sentences, **settings):
        common = {"vector_size": 8, "epochs": 2, "workers": 1}
        return self.kind(*map(self.data, sentences), **common | self.settings | settings)

    def data(self, text=TEXT, start=0):
        if isinstance(text, Path):
            return text
        rows = (
            {"user": user, "item": word, "time": start + user + 2**step}
            for user, sentence in enumerate(text)
            for step, word in enumerate(sentence)
        )
        return list(rows) if isinstance(text, list) else rows

    def file_text(self, text=TEXT):
        return "\n".join(map(json.dumps, self.data(text)))

    def fit(self, model, text=TEXT):
        return model.train(self.data(text))

    def train_more(self, model, epochs):
        for _ in range(epochs):  # with a new item, or so few kinds would only be counted
            item = f"new{len(model.wv) % 50}"
            model.update(self.data([*TEXT[:20], ["the", item]], model._state.until))
        return model

    def answers(self, model):
        tracker = model.track(self.data(TEXT[:3]))
        chances = [dict(guesses)["cat"] for guesses in tracker.predict_next([0, 1, "nobody"], 99)]
        cosines = [model.wv.similarity("cat", word) for word in ANIMALS]
        return np.concatenate([model.wv[ANIMALS].ravel(), cosines, chances])


def given_vectors():
    """They lack two words of the text, and have one more."""
    words = ["the", *ANIMALS[:-1], *FOODS[:-1], "giraffe"]
    vectors = KeyedVectors(8)
    vectors.add_vectors(words, np.random.default_rng(0).normal(size=(len(words), 8)))
    return vectors


def word2rate(**settings):
    return Embedder(Word2Rate, {"sample": 0} | settings, "w2rate.words.fit.plan.Plan.chunk")


MODELS = {
    "default": word2rate(),
    "fop": word2rate(mode="fop"),
    "sg": word2rate(sg=1),
    "hs": word2rate(hs=1),
    "subwords": word2rate(**SUBWORDS),
    "forward": Embedder(Word2Rate, {"mode": "forward"}, "w2rate.sequences.events.Events.stretch"),
    "glove": Embedder(GloVe, {}, "w2rate.glove.job.fit_pairs"),
    "documents": Embedder(Doc2Rate, {}, "w2rate.documents.job.Tally"),
    "started": word2rate(pretrained=given_vectors()),
    "started-documents": Embedder(
        Doc2Rate, {"pretrained": given_vectors()}, "w2rate.documents.job.Tally"
    ),
    "elmo": Embedder(
        ELMo, {"hidden_size": 12, "filters": 24, "negative": 8}, "w2rate.elmo.job.Tally"
    ),
    "events": Events(Event2Rate, {"dropout": 0.1}, "w2rate.events.fit.job.Plan.worker"),
    "classifier": Classifier(TextClassifier, {"bucket": 97}, "w2rate.classifier.softmax.Tally"),
}


def only(*kinds):
    return pytest.mark.parametrize("name", [name for name in MODELS if type(MODELS[name]) in kinds])


embedders, text_embedders = only(Embedder, Events), only(Embedder)
text_readers = only(Embedder, Classifier)


class Planted(Exception):
    pass


def fail(*_):
    raise Planted


def digest(name, model):
    return hashlib.sha256(MODELS[name].answers(model).tobytes()).hexdigest()


def digests(seed=1):
    return {name: digest(name, entry.fit(entry.make(seed=seed))) for name, entry in MODELS.items()}


def digest_of_mapped(name, path):
    return digest(name, MODELS[name].kind.load(path, mmap="r"))
