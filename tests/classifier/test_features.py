"""A document's rows and shares, against plain Python."""

import math
import re
from collections import Counter

import numpy as np
import pytest

from w2rate import TextClassifier
from w2rate.classifier.features import Features, no_extras
from w2rate.classifier.settings import Ngrams
from w2rate.text import rows as text_rows
from w2rate.text.vocabulary import Vocabulary

WORDS = ["a", "b", "abab", "café", "\0", "中", "文字", "กา", "😀", "x中", "ab" * 9]
BUCKET = 1 << 22


def filled(texts, words=WORDS, **settings):
    settings = {"min_n": 0, "max_n": 0, "tfidf": "max_n" in settings} | settings
    settings = TextClassifier(bucket=BUCKET, **settings)._checked_settings()
    lengths = Ngrams(settings.min_n, settings.max_n)
    empty = Features.empty(settings, Vocabulary(words, [1] * len(words)), "whitespace", lengths)
    return empty.filled(texts, no_extras(len(texts)))


def ngrams(tokens, shortest, longest):
    text = re.sub("(?<=[\u0e00-\U0010ffff]) (?=[\u0e00-\U0010ffff])", "", " ".join(tokens))

    def length(run):
        return sum(1 + (sign >= "\u2e80") for sign in run)

    marked = [f" {word} " for word in text.split()]
    runs = [w[i:j] for w in marked for i in range(len(w) - 1) for j in range(i + 1, len(w) + 1)]
    return [run for run in runs if length(run) >= shortest and length(run[:-1]) < longest]


def bucket_of(run):
    """As docs/file-format.md gives it."""
    key = 0xCBF29CE484222325
    for sign in run:
        key = (key ^ int.from_bytes(sign.encode())) * 0x100000001B3 % 2**64
    key = (key + 0x9E3779B97F4A7C15) % 2**64
    key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    key = (key ^ key >> 27) * 0x94D049BB133111EB % 2**64
    return ((key ^ key >> 31) >> 32) * BUCKET >> 32


def token_lists(count, seed, words=WORDS):
    random = np.random.default_rng(seed)
    return [[words[i] for i in random.integers(len(words), size=n % 9)] for n in range(count)]


@pytest.mark.parametrize("lengths", [(1, 1), (1, 3), (2, 5), (4, 16)])
def test_shares_are_the_tfidf_of_words_and_of_ngrams(lengths):
    seen, new = token_lists(30, 0), token_lists(30, 1, [*WORDS, "unseen"])
    new[0] = ["a"] * 70 + ["b"] * 63
    features, _ = filled(seen, bigrams=False, min_n=lengths[0], max_n=lengths[1])
    documents = features.documents(["\t  ".join(tokens) for tokens in new], no_extras(30))
    groups = [
        (list, WORDS.index),
        (lambda t: ngrams(t, *lengths), lambda n: features.slots[bucket_of(n)]),
    ]
    expected = np.zeros((30, features.rows))
    for listed, row_of in groups:
        holders = Counter(it for tokens in seen for it in set(listed(tokens)))
        for shares, tokens in zip(expected, new, strict=True):
            counts = Counter(listed(tokens))
            weights = {
                it: (1 + math.log(n)) * round(8 + 8 * math.log(31 / (1 + holders[it]))) / 8
                for it, n in counts.items()
                if holders[it]
            }
            missing = sum(n for it, n in counts.items() if not holders[it])
            squares = sum(w * w for w in weights.values()) + missing * features.missing_idf**2
            for it, weight in weights.items():
                shares[row_of(it)] = weight / math.sqrt(2 * squares)
    found = np.zeros_like(expected)
    owners, present = np.repeat(np.arange(30), np.diff(documents.offsets)), documents.rows >= 0
    found[owners[present], documents.rows[present]] = documents.shares[present]
    assert (expected > 0).sum() > 100
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_text_gives_the_same_however_it_is_cut_into_blocks(monkeypatch):
    lists = token_lists(20, 0)
    expected = filled(lists, min_n=2, max_n=5)[1]
    monkeypatch.setattr(text_rows, "BLOCK_SIZE", 7)
    for texts in (lists, list(map(" ".join, lists))):
        found = filled(texts, min_n=2, max_n=5)[1]
        assert np.array_equal(found.rows, expected.rows)
        assert np.array_equal(found.shares, expected.shares)


def test_bigrams_get_rows_only_in_training_and_only_between_known_words():
    features, documents = filled(["a b a b"], ["a", "b"])
    assert documents.rows.tolist() == [0, 1, 0, 1, 2, 3, 4, 3, 5]
    rows = features.documents(["b a c b"], no_extras(1)).rows
    assert rows.tolist() == [1, 0, -2, 1, -1, 4, -1, -1, 5]


def test_cutting_rows_leaves_the_others_to_their_features():
    texts = token_lists(40, 0)
    features, documents = filled(texts, min_n=2, max_n=3, tfidf=False)
    old_rows = np.arange(features.rows)
    for cut in ([0, 20, 31], [3, 25]):  # twice, as when a pruned classifier is compacted
        kept = ~np.isin(np.arange(features.rows), cut)
        features, old_rows = features.keeping(kept), old_rows[kept]
    rows = features.documents(texts, no_extras(40)).rows
    assert np.array_equal(old_rows[rows[rows >= 0]], documents.rows[rows >= 0])
    whole = [n for n, tokens in enumerate(texts) if not {WORDS[0], WORDS[4]} & set(tokens)]
    lost = np.concatenate(
        [np.split(np.where(rows < 0, documents.rows, -1), documents.offsets[1:])[n] for n in whole]
    )
    assert len(whole) > 10 and not np.isin(lost, old_rows).any()
