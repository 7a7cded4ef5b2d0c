"""Small corpora and models, and the translation of padded weights into the reference's terms."""

import math
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import word_reference as reference
from sequence_reference import Parameters

from w2rate import Word2Rate
from w2rate.text.corpus import read_corpus
from w2rate.vectors.subwords import ngram_rows
from w2rate.words.compositions import BAGS, CHAINS
from w2rate.words.fit.plan import Plan

SINGLE_MODES = [*BAGS, *CHAINS]
HYBRIDS = ["fos+bifop", "fos+fop", "fos+sos", "fos+fop_minus", "cbow+cmow", "cbow+bifop"]
MODES = SINGLE_MODES + HYBRIDS
SUBWORDS = {"min_n": 2, "max_n": 3, "bucket": 97}

ANIMALS = ["cat", "dog", "horse", "sheep", "goat", "mouse", "rabbit", "donkey"]
FOODS = ["bread", "soup", "rice", "cheese", "apple", "honey", "butter", "salad"]


def topic_sentences(count=120, seed=0):
    """Each sentence has "the" and five words of one topic."""
    draw = random.Random(seed)
    return [["the", *draw.sample(draw.choice([ANIMALS, FOODS]), 5)] for _ in range(count)]


def small(sentences=None, **settings):
    """An untrained model that is quick to train and repeats exactly."""
    defaults = {"vector_size": 9, "min_count": 1, "sample": 0, "epochs": 2, "workers": 1}
    if "+" in settings.get("mode", ""):
        defaults["chain_size"] = 4
    return Word2Rate(sentences, **defaults | settings)


def plan_of(model, sentences):
    state = model._state
    return Plan(state, read_corpus(sentences), model.epochs)


def tables_of(model):
    return {name: table.copy() for name, table in model._state.weights.tables().items()}


def assert_same_tables(first, second):
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name)


def python(code, *arguments, **environment):
    """Starts code in a new interpreter that can import the tests' modules."""
    paths = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)} | environment,
        cwd=Path(__file__).parent,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def output_of(code, *arguments, **environment):
    with python(code, *arguments, **environment) as process:
        output, errors = process.communicate()
    assert process.returncode == 0, errors
    return output.strip()


class On:
    """A callback made of functions: On(epoch_end=print)."""

    def __init__(self, **functions):
        self.__dict__.update({f"on_{event}": function for event, function in functions.items()})


def forward_parameters(weights):
    """A forward model's weights, copied into its twin's terms."""
    targets, size = weights.targets, weights.size
    tables = weights.keep, weights.push, targets[:, :size], targets[:, size], weights.repeat[0, 0]
    return Parameters(*(np.array(table, np.float64) for table in tables))


def target_columns(layout):
    return np.array([layout.bias, *range(layout.bag_size), *layout.chain_columns()], int)


def roughen(model, seed=0):
    """Makes the weights big enough that every term of every formula shows."""
    weights, draw = model._state.weights, np.random.default_rng(seed)
    layout = weights.layout
    columns = target_columns(layout)
    shape = (len(weights.targets), len(columns))
    weights.targets[:, columns] = draw.normal(0, 2 / math.sqrt(len(columns)), shape)
    for table in (weights.vectors, weights.ngrams):
        if table is not None:
            rows = draw.normal(0, 0.3, (len(table), layout.bag_size))
            table[:, : layout.bag_size] = rows - layout.bag.has_rates * rows.mean(1, keepdims=True)
    if layout.chain and layout.chain.has_rates:
        stored, size = weights.rate_rows(), layout.chain_size
        # Some rates start at 0 and some outflows at 1, so that a step meets both limits.
        rates = draw.random((*stored.shape[:2], size, size), np.float32) - np.float32(0.4)
        rates = np.maximum(rates, 0) * draw.uniform(0, 7 / size, (*stored.shape[:2], size, 1))
        rates *= 1 - np.eye(size)
        rates /= np.maximum(rates.sum(axis=2, keepdims=True), 1)
        stored[:, :, :size], stored[:, :, size] = rates, rates.sum(axis=2)
    model._state.trained, model._state.cached_readout = True, None
    return model


class Plain:
    """A float64 copy of a model's weights, without padding. Word -1 is the boundary token."""

    def __init__(self, model):
        state = model._state
        self.settings, self.layout = model.settings, state.weights.layout
        weights, size = state.weights, self.layout.chain_size
        self.index = state.vocabulary.index
        self.tree = weights.tree
        self.targets = weights.targets[:, target_columns(self.layout)].astype(float)
        self.vectors = self.ngrams = self.matrices = None
        if weights.vectors is not None:
            self.vectors = weights.vectors[:, : self.layout.bag_size].astype(float)
        if weights.ngrams is not None:
            self.ngrams = weights.ngrams[:, : self.layout.bag_size].astype(float)
        if self.layout.chain and not self.layout.chain.has_rates:
            side = math.isqrt(size)
            self.matrices = weights.matrices[..., :size].astype(float).reshape(-1, 1, side, side)
        elif self.layout.chain:
            stored = weights.rate_rows().astype(float)
            self.matrices = stored[:, :, :size] - stored[:, :, size:] * np.eye(size)
        self.chain = self.layout.chain and self.layout.chain.kernel
        self.boundary = [None] * bool(self.layout.chain and self.layout.chain.reads_boundary)

    def ngrams_of(self, word):
        return ngram_rows([word], self.settings.min_n, self.settings.max_n, len(self.ngrams))[0]

    def bag(self, words):
        rows = self.vectors[[self.index[word] for word in words]]
        if self.ngrams is not None:
            for k, word in enumerate(words):
                rows[k] = reference.with_subwords(rows[k], self.ngrams[self.ngrams_of(word)])
        return self.layout.bag.name, rows

    def rows(self, words):
        return [-1 if word is None else self.index[word] for word in words]

    def walk(self, words, side=0):
        """The chain's part for words in reading order. None is the boundary."""
        return self.chain, self.matrices[self.rows(words), side]

    def readings(self, left, right):
        """What each chain reads of the words on the two sides of a target."""
        return {0: [], 1: [left + right], 2: [left, right[::-1]]}[self.layout.directions]

    def chain_window(self, sentence, place):
        reach = self.settings.chain_window or self.settings.window
        return (self.boundary + sentence[:place])[-reach:], (sentence[place + 1 :] + self.boundary)[
            :reach
        ]

    def path(self, word):
        """The nodes above a word in the hs tree, and the sign of each."""
        child, nodes, signs = -1 - self.index[word], [], []
        for node, children in enumerate(self.tree.tolist()):
            if child in children:
                nodes.append(node)
                signs.append(1 if child == children[0] else -1)
                child = node
        return nodes, np.array(signs)
