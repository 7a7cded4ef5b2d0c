import copy
import errno
import tracemalloc
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from w2rate import GloVe, KeyedVectors
from w2rate.errors import DivergenceError, NotTrainedError
from w2rate.files import tensor_file
from w2rate.glove import cooccurrence
from w2rate.glove._glove import fit_pairs
from w2rate.glove.cooccurrence import PAIR, Budget, count_pairs
from w2rate.glove.weights import column_rates, initial_weights
from w2rate.kernels import _kernels
from w2rate.text.corpus import read_corpus
from w2rate.text.vocabulary import Vocabulary

SAVED = Path(__file__).parents[1] / "data" / "glove-format-1.safetensors"


def topics(count=400, words=20, length=8):
    """Each sentence draws on one of two disjoint sets of words."""
    random = np.random.default_rng(0)
    return [
        [f"{'ab'[i % 2]}{n}" for n in random.integers(words, size=length)] for i in range(count)
    ]


def small(sentences=None, **changes):
    return GloVe(sentences or topics(), **{"vector_size": 8, "epochs": 3, "workers": 1} | changes)


# Counting


def plain_counts(sentences, index, window):
    counts = Counter()
    for sentence in sentences:
        known = [index[word] for word in sentence if word in index]
        for i, word in enumerate(known):
            for j, other in enumerate(known):
                if 0 < abs(i - j) <= window and other <= word:
                    counts[word, other] += 1 / abs(i - j)
    return counts


def counted(sentences, window, budget, min_count=1, seed=1):
    corpus = read_corpus(sentences)
    vocabulary = Vocabulary.build(corpus.words, corpus.counts, min_count=min_count)
    pairs = count_pairs(corpus, vocabulary, window, budget, seed)
    return pairs.read(0, len(pairs)), vocabulary


def assert_right_counts(sentences, window, budget, min_count=1):
    pairs, vocabulary = counted(sentences, window, budget, min_count)
    expected = plain_counts(sentences, vocabulary.index, window)
    assert len(pairs) == len(expected)
    assert {(i, j): x for i, j, x in pairs.tolist()} == pytest.approx(expected, rel=1e-5)


def test_counts_of_a_worked_example():
    pairs, vocabulary = counted(["a b rare a", "b a"], 2, Budget(1, 100, 100), min_count=2)
    assert vocabulary.words == ["a", "b"]
    assert sorted(pairs.tolist()) == [(0, 0, 1.0), (1, 0, 3.0)]


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(st.sampled_from("abcdefghijkl"), max_size=15), max_size=6),
    st.integers(1, 20),
    st.builds(Budget, st.integers(1, 3), st.integers(1, 60), st.integers(1, 60)),
    st.integers(1, 3),
)
def test_counts_match_plain_python_however_the_text_is_cut(sentences, window, budget, min_count):
    assert_right_counts([*sentences, ["z"] * 3], window, budget, min_count)


@pytest.mark.parametrize("budget", [Budget(1, 10**4, 10**5), Budget(3, 700, 300)])
def test_counts_of_a_longer_text(budget, monkeypatch):
    monkeypatch.setattr(cooccurrence, "_SLICE_TOKENS", 97)
    assert_right_counts(topics(100, 150, 40), 5, budget, min_count=10)


@pytest.mark.parametrize("budget", [Budget(1, 10**4, 10**5), Budget(1, 700, 300)])
def test_pairs_are_shuffled_by_the_seed(budget):
    first, second = (counted(topics(100, 150, 40), 5, budget, seed=seed)[0] for seed in (1, 2))
    assert first.tolist() != second.tolist()
    assert sorted(first.tolist()) == sorted(second.tolist())
    for column in first["word"], first["other"]:
        assert abs(np.corrcoef(column, np.arange(len(column)))[0, 1]) < 0.05
        assert abs(np.corrcoef(column[1:], column[:-1])[0, 1]) < 0.05


def test_counting_stays_within_its_memory():
    corpus, memory = read_corpus(topics(1500, 1000, 100)), 2_000_000
    vocabulary = Vocabulary.build(corpus.words, corpus.counts, min_count=1)
    tracemalloc.start()
    try:
        pairs = count_pairs(corpus, vocabulary, 10, Budget.of(memory, 4, len(corpus.ids), 10), 1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(pairs) * PAIR.itemsize > 4 * memory
    assert peak < 1.5 * memory


def test_a_full_disk_is_explained_and_loses_nothing(monkeypatch):
    class Full:
        def seek(self, offset):
            return offset

        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    def full_file(self):
        make(self)
        self._file = Full()

    model, make = small().train(), cooccurrence.PairFile.__init__
    before = model.wv.vectors.copy()
    monkeypatch.setattr(cooccurrence.PairFile, "__init__", full_file)
    with pytest.raises(OSError, match="Set TMPDIR"):
        model.fit()
    assert np.array_equal(model.wv.vectors, before)


# The step. A word or a context is its vector followed by its bias.


def pair_loss(word, context, count, x_max, power):
    error = word[:-1] @ context[:-1] + word[-1] + context[-1] - np.log(count)
    return min(count / x_max, 1) ** power * error**2 / 2


def pair_gradients(word, context, count, x_max, power):
    error = word[:-1] @ context[:-1] + word[-1] + context[-1] - np.log(count)
    slope = min(count / x_max, 1) ** power * error
    return slope * np.append(context[:-1], 1), slope * np.append(word[:-1], 1)


def reference_epoch(weights, pairs, options):
    """The weights after a step on each pair, both ways round, and the total loss."""
    weights, size, loss = weights.astype(float), options.vector_size, 0
    columns = np.r_[:size, size], np.r_[:size, size + 1]
    rates = np.append(np.full(size, options.alpha), 1)
    for first, second, count in pairs.tolist():
        for i, j in dict.fromkeys([(first, second), (second, first)]):
            point = weights[i, 0, columns[0]], weights[j, 2, columns[1]]
            loss += pair_loss(*point, count, options.x_max, options.power)
            gradients = pair_gradients(*point, count, options.x_max, options.power)
            for rows, used, gradient in zip(
                (weights[i, :2], weights[j, 2:]), columns, gradients, strict=True
            ):
                rows[0, used] -= rates * gradient / np.sqrt(rows[1, used])
                rows[1, used] += (rates * gradient) ** 2
    return weights, loss


@pytest.mark.parametrize("count", [0.2, 3, 500])
def test_reference_gradients_match_finite_differences(count):
    point = np.random.default_rng(0).normal(size=(2, 6))
    slopes = [
        (pair_loss(*point + h, count, 10, 0.75) - pair_loss(*point - h, count, 10, 0.75)) / 2e-6
        for h in 1e-6 * np.eye(12).reshape(12, 2, 6)
    ]
    assert np.allclose(np.concatenate(pair_gradients(*point, count, 10, 0.75)), slopes, atol=1e-7)


@pytest.fixture
def select():
    before = _kernels.kernel()
    yield _kernels.select
    _kernels.select(before)


@pytest.mark.parametrize("size", [1, 14, 15, 50, 300])
@pytest.mark.parametrize("kernel", _kernels.supported())
def test_each_kernel_matches_the_reference_and_the_portable_one(kernel, size, select):
    options = small(vector_size=size, alpha=0.2, x_max=7, power=0.6).settings
    random = np.random.default_rng(size)
    start = initial_weights(6, options)
    start[:, ::2, :size] = random.normal(0, 0.5 / size**0.25, (6, 2, size))
    pairs = np.empty(60, PAIR)
    pairs["word"], pairs["other"] = random.integers(6, size=(2, 60))
    pairs["count"] = np.exp(random.uniform(-2, 4, 60))
    results = {}
    for name in (kernel, "portable"):
        select(name)
        results[name] = start.copy()
        loss, _, steps = fit_pairs(pairs, results[name], column_rates(options), 7, 0.6)
        expected, expected_loss = reference_epoch(start, pairs, options)
        assert loss == pytest.approx(expected_loss, rel=1e-4)
        assert steps == 60 + np.count_nonzero(pairs["word"] != pairs["other"])
        np.testing.assert_allclose(results[name], expected, rtol=2e-4, atol=1e-4)
    np.testing.assert_allclose(results[kernel], results["portable"], rtol=2e-5, atol=1e-5)


# The model


def test_training_is_the_reference_on_the_counted_pairs():
    sentences = topics(60, 6)
    model = small(sentences, epochs=1, window=3, x_max=20, power=0.5, alpha=0.1).train()
    tokens = 60 * 9
    pairs, vocabulary = counted(sentences, 3, Budget.of(10**9, 1, tokens, 3))
    weights, loss = reference_epoch(initial_weights(12, model.settings), pairs, model.settings)
    assert model.wv.index_to_key == vocabulary.words
    np.testing.assert_allclose(model.wv.vectors, weights[:, 0, :8] + weights[:, 2, :8], atol=1e-5)
    (epoch,) = model.history
    assert (epoch.words, epoch.samples) == (480, 72)
    assert epoch.loss == pytest.approx(loss / 72, rel=1e-4)


@pytest.mark.parametrize("workers", [1, 3])
def test_words_of_one_topic_end_up_together(workers, monkeypatch):
    monkeypatch.setattr("w2rate.glove.job._CHUNK_FLOATS", 1024)
    sentences = topics(1000) + [[f"a{i}", f"b{j}"] for i in range(20) for j in range(20)]
    model = small(sentences, epochs=40, workers=workers).train()
    assert model.history[-1].loss < model.history[0].loss / 5
    for word in model.wv.index_to_key:
        assert {near[0] for near, _ in model.most_similar(word, topn=5)} == {word[0]}


def test_two_runs_equal_one_long_run_even_through_a_mapped_file(tmp_path):
    small(epochs=2).train().save(path := tmp_path / "model")
    saved = path.read_bytes()
    model = GloVe.load(path, mmap="r").train(topics(), epochs=3)
    assert np.array_equal(model.wv.vectors, small(epochs=5).train().wv.vectors)
    assert len(model.history) == 5
    assert path.read_bytes() == saved


def test_a_copy_trains_alone():
    model = small().train()
    twin = copy.copy(model).train()
    assert np.array_equal(model.train().wv.vectors, twin.wv.vectors)


def test_divergence_is_an_error_until_a_fresh_start():
    model = small(alpha=100)
    with pytest.raises(DivergenceError, match="Lower alpha, which was 100"):
        model.train()
    with pytest.raises(DivergenceError, match="unusable"):
        model.most_similar("a1")
    model.alpha = 0.05
    assert np.array_equal(model.fit().wv.vectors, small().train().wv.vectors)


@pytest.mark.parametrize("sentences", [["a b"], ["a a"], ["a b"] * 10**4, ["a " * 10**4]])
def test_tiny_and_lopsided_corpora_do_not_diverge(sentences):
    model = small(sentences, min_count=1, epochs=15).train()
    assert np.isfinite(model.wv.vectors).all()
    assert model.history[-1].loss <= model.history[0].loss


def test_a_run_stopped_before_its_first_step_leaves_no_vectors():
    class Stop:
        def on_epoch_begin(self, model):
            model.train()

    model = small(callbacks=[Stop()])
    with pytest.raises(RuntimeError, match="is training"):
        model.train()
    with pytest.raises(NotTrainedError):
        model.most_similar("a1")


def test_a_corpus_without_pairs_is_refused():
    with pytest.raises(ValueError, match="no sentence has two"):
        small([f"a x{n}" for n in range(9)], min_count=2).train()


def test_new_words_are_added():
    model = small(min_count=2).train()
    assert "new" in model.train(["a1 new a2"] * 500).wv
    with pytest.raises(ValueError, match="none of the 2 tokens"):
        model.train(["all others"])


def test_memory_is_checked_first(monkeypatch):
    monkeypatch.setattr("w2rate.util.resources.available_memory", lambda: 500_000)
    with pytest.raises(MemoryError, match="lower vector_size"):
        small(vector_size=10_000).train()
    with pytest.raises(MemoryError, match="lower memory_gb"):
        small().train()


@pytest.mark.parametrize(
    "setting",
    [
        {"vector_size": 0},
        {"window": 10**6},
        {"x_max": 0},
        {"power": -1},
        {"alpha": float("nan")},
        {"memory_gb": 0},
        {"epochs": 1.5},
        {"workers": 0},
        {"encoding": "utf-9"},
        {"sample": 0.001},
    ],
)
def test_bad_settings_are_named(setting):
    with pytest.raises((TypeError, ValueError), match=next(iter(setting))):
        GloVe(**setting)


@pytest.mark.parametrize("mmap", [None, "r"])
def test_a_file_of_format_1_opens(mmap):
    model = GloVe.load(SAVED, mmap=mmap)
    assert (model.vector_size, model.window, model.x_max, len(model.history)) == (3, 2, 4, 2)
    assert model.wv.index_to_key == ["the", "cat", "sat", "café"]
    assert model.wv.get_vecattr("cat", "count") == 6
    np.testing.assert_allclose(model["café"], [-0.225366, 0.07826, 0.161893], atol=1e-6)
    assert np.array_equal(KeyedVectors.load(SAVED).vectors, model.wv.vectors)
    model.train(["the cat sat", "the café"] * 3, epochs=1)
    np.testing.assert_allclose(model["café"], [-0.224108, 0.078869, 0.161666], atol=1e-5)


@pytest.mark.parametrize("name", ["weights", "vocabulary_counts", "settings"])
def test_a_file_whose_parts_disagree_is_refused(name, tmp_path):
    stored = tensor_file.read_file(SAVED)
    if name == "settings":
        stored.metadata["settings"]["vector_size"] = 4
    else:
        stored = replace(stored, tensors=stored.tensors | {name: stored.tensors[name][1:]})
    tensor_file.write_file(tmp_path / "model", "glove", stored.metadata, stored.tensors)
    with pytest.raises(ValueError, match="damaged"):
        GloVe.load(tmp_path / "model")
