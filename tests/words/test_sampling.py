"""What the loop picks: negatives, kept words, tree paths and windows."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import SUBWORDS, Plain, plan_of, small

from w2rate.training.chunked.plan import MIN_CHUNK
from w2rate.words.outputs import huffman, sampling
from w2rate.words.recipes import Pace

ZIPF = 4000 // np.arange(1, 21)
WORDS = [f"w{rank:02}" for rank in range(len(ZIPF))]


def zipf_text():
    return [np.random.default_rng(0).permutation(np.repeat(WORDS, ZIPF)).tolist()]


@pytest.mark.parametrize("exponent", [0.75, 0, 1, -0.5, 10])
@pytest.mark.parametrize("counts", [[5], [1, 1, 1], ZIPF, [10**12, *[1] * 300]], ids=len)
def test_the_alias_table_gives_counts_to_the_exponent(counts, exponent):
    counts = np.array(counts)
    table = sampling.alias_table(sampling.negative_chances(counts, exponent))
    stay = table[:, 0].astype(np.uint32) / sampling.CERTAIN
    chances = (stay + np.bincount(table[:, 1], 1 - stay, len(counts))) / len(counts)
    powers = counts.astype(float) ** exponent
    assert_allclose(chances, powers / powers.sum(), atol=1e-8)


@pytest.mark.parametrize("negative", [1, 5, 15])
def test_the_loop_draws_negatives_from_counts_to_three_quarters(set_least_paces, negative):
    set_least_paces(0)
    text = zipf_text()
    model = small(text, mode="cbow", negative=negative).build_vocab()
    plan, weights = plan_of(model, text), model._state.weights
    plan.target_paces[:] = 1
    worker, bias, rate = plan.worker(), weights.layout.bias, 1e-5
    # With all weights at 0, a row's bias moves by half a step for each use: up as a target,
    # down as a negative.
    drawn = 8.0 * ZIPF
    for seed in range(8 * plan.chunk_count):
        weights.targets[:] = weights.vectors[:] = 0
        worker.run(*plan.chunk(seed % plan.chunk_count), rate, seed)
        drawn -= 2 * weights.targets[:, bias] / (rate * plan.column_rates[bias])
    assert drawn.sum() == pytest.approx(8 * negative * ZIPF.sum(), rel=1e-3)
    assert_allclose(drawn / drawn.sum(), ZIPF**0.75 / (ZIPF**0.75).sum(), rtol=0.1)


@pytest.mark.parametrize("sample", [0, 1e-3, 0.02, 50])
def test_subsampling_keeps_words_as_gensim_does(sample):
    gensim = pytest.importorskip("gensim")
    theirs = gensim.models.Word2Vec(vector_size=1, sample=sample)
    theirs.build_vocab_from_freq(dict(zip(WORDS, ZIPF.tolist(), strict=True)))
    chances = [theirs.wv.get_vecattr(word, "sample_int") / 2**32 for word in WORDS]
    assert_allclose(sampling.keep_chances(ZIPF, sample), chances, rtol=0.01)


@pytest.mark.parametrize("rank", [0, 5, 19])
def test_the_loop_keeps_each_word_at_its_rate(rank):
    model = small(zipf_text(), mode="cbow", sample=0.01).build_vocab()
    plan = plan_of(model, [[WORDS[rank], "unknown"] * 20_000])
    worker = plan.worker()
    _, kept, known = np.sum([worker.run(*plan.chunk(n), 0, n) for n in range(plan.chunk_count)], 0)
    ratio = 0.01 * ZIPF.sum() / ZIPF[rank]
    assert kept / known == pytest.approx(min(ratio**0.5 + ratio, 1), abs=0.015)


def test_a_rows_pace_falls_with_its_updates():
    assert_allclose(sampling.paces(np.array([0, 30, 150]), Pace(10, 0.5)), [1, 1 / 2, 1 / 4])


def test_the_tree_is_huffmans():
    tree = huffman.grown_tree(None, np.array([45, 16, 13, 12, 9, 5]))
    assert huffman.is_tree(tree)
    assert np.diff(huffman.paths(tree).offsets).tolist() == [1, 3, 3, 3, 4, 4]


@pytest.mark.parametrize("tree", [[], [[-1, -1]], [[-1, 0]], [[-1, 1], [-2, -3]], [[-1, -3]]])
def test_what_is_not_a_tree_is_recognised(tree):
    assert not huffman.is_tree(np.array(tree, np.int32).reshape(-1, 2))


@pytest.mark.parametrize("grown", [False, True])
@pytest.mark.parametrize("mode", ["cbow", "fop", "fos+bifop"])
def test_the_loops_hierarchical_probabilities_sum_to_one(sentences, mode, grown):
    model = small(sentences, mode=mode, hs=1, window=2, shrink_windows=False).train()
    if grown:
        model.build_vocab([["the", "cat", "purrs", "softly"]] * 9, update=True).train()
    plan = plan_of(model, [["the", word, "dog"] for word in model.wv.index_to_key])
    losses = [plan.worker().run(4 * k + 1, 4 * k + 2, 0, 0)[0] for k in range(len(model.wv))]
    assert np.exp(-np.array(losses)).sum() == pytest.approx(1, abs=1e-4)


class Windows:
    """Finds the words that a span of targets reads, from the rows that it changes."""

    def __init__(self, text, **settings):
        self.model = small(text, **{"shrink_windows": False} | settings).build_vocab()
        self.plan = plan_of(self.model, text)
        self.worker, self.words = self.plan.worker(), [*self.model.wv.index_to_key, "|"]

    def read(self, start, stop=None, seed=0, table=None, side=0):
        weights = self.model._state.weights
        rows = weights.tables()[table or ("vectors" if weights.layout.bag else "matrices")]
        rows = rows[:, side] if rows.ndim == 3 else rows
        before = rows.copy()
        self.worker.run(start, stop or start + 1, 1, seed)
        return {self.words[row] for row in np.flatnonzero((rows != before).any(axis=1))}


@pytest.fixture
def windows(set_least_paces):
    set_least_paces(0)
    return Windows


LETTERS = list("abcdefghijklmnopq")
READERS = [{"mode": "cbow"}, {"mode": "fop"}, {"sg": 1}, {"mode": "fos", **SUBWORDS}]


@pytest.mark.parametrize("settings", READERS, ids=str)
def test_windows_stop_at_sentence_ends(windows, settings):
    seen = windows([list("abc"), list("defg"), list("hij")], window=2, **settings)
    assert [seen.read(place) for place in (2, 3, 4, 5, 7, 9)] == list(
        map(set, ["ab", "", "ef", "dfg", "ef", "ij"])
    )


@pytest.mark.parametrize("settings", READERS, ids=str)
def test_shrunk_windows_take_each_reach_equally_often(windows, settings):
    seen = windows([LETTERS], window=3, shrink_windows=True, **settings)
    found = Counter("".join(sorted(seen.read(8, seed=seed))) for seed in range(300))
    assert found.keys() == {"hj", "ghjk", "fghjkl"}
    assert min(found.values()) > 70


@pytest.mark.parametrize("settings", READERS, ids=str)
def test_an_asymmetric_window_puts_the_target_anywhere_equally_often(windows, settings):
    seen = windows([LETTERS], window=2, asymmetric=True, **settings)
    found = Counter("".join(sorted(seen.read(8, seed=seed))) for seed in range(400))
    assert found.keys() == {"jklm", "hjkl", "ghjk", "fghj", "efgh"}
    assert min(found.values()) > 50


def test_each_chain_of_bifop_reads_its_own_side_and_the_mark_at_an_edge(windows):
    seen = windows([LETTERS], mode="fos+bifop", window=4, chain_window=2, shrink_windows=True)
    sides = lambda place: [seen.read(place, table="matrices", side=s) for s in (0, 1)]  # noqa: E731
    assert sides(8) == [set("gh"), set("jk")]
    assert sides(1) == [set("|a"), set("cd")]
    assert sides(16) == [set("op"), set("|")]


@pytest.mark.parametrize("mode", ["cbow", "fop"])
def test_an_unknown_word_takes_no_place_in_a_window(windows, mode):
    seen = windows([list("aXbYcZd"), list("abcd")], mode=mode, window=1, min_count=2)
    assert seen.read(2) == set("ac")
    assert seen.read(1) == set()


def test_chains_read_the_words_that_subsampling_drops_from_the_bag(windows):
    seen = windows([LETTERS], mode="fos+fop", window=1, chain_window=1)
    seen.plan.entries[[7, 9], 1] = 0
    assert seen.read(8, table="vectors") == set("gk")
    assert seen.read(8, table="matrices") == set("hj")


@pytest.mark.parametrize("settings", READERS, ids=str)
def test_windows_cross_the_edges_of_chunks(windows, settings):
    line = [f"w{place:04}" for place in range(3 * MIN_CHUNK)]
    seen = windows([line], window=3, **settings)
    start, stop = seen.plan.chunk(1)
    assert 3 < start < stop < len(line) - 3
    assert seen.read(start, stop) == set(line[start - 3 : stop + 3])


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("lengths", [[25_000], [1, 2, 255, 256, 257, 3] * 20], ids=len)
def test_every_word_is_trained_once_an_epoch(lengths, workers):
    text = [[f"w{place % 50}" for place in range(length)] for length in lengths]
    for epoch in small(text, workers=workers).train().history:
        assert epoch.words == epoch.samples == sum(lengths)
    pairs = sum(2 * max(length - gap, 0) for length in lengths for gap in (1, 2))
    skip_gram = small(text, sg=1, window=2, shrink_windows=False, workers=workers, epochs=1)
    assert skip_gram.train().history[0].samples == pairs


def test_words_at_the_end_of_a_long_sentence_are_learned(set_least_paces):
    set_least_paces(0)
    model = small([["filler", "more"] * 10_000 + ["very", "last"]]).build_vocab()
    before = Plain(model).vectors
    assert (Plain(model.train()).vectors != before).any(axis=1).all()


def test_a_thinned_row_learns_as_much_as_one_that_is_that_rare():
    updates, pace = np.array([0, 10, 990, 1000, 50_000.0]), Pace(10, 0.5)
    own, least = sampling.thinned(updates, pace, 990)
    assert least == pytest.approx(0.1)
    assert_allclose(own[:3], sampling.paces(updates, pace)[:3])
    assert_allclose((updates * own / least)[2:], 990, rtol=1e-5)  # the writes
    assert sampling.thinned(updates, pace, 50_000)[1] == 0


def test_only_a_crowd_of_threads_thins_the_busiest_rows():
    text = [["common", f"w{number % 50}"] * 10 for number in range(9000)]
    few, crowd = (
        plan_of(small(text, mode="cbow", sample=0, epochs=5, workers=workers).build_vocab(), text)
        for workers in (2, 64)
    )
    before, after = (plan.traffic()["vectors"].visits for plan in (few, crowd))
    assert after[0] == pytest.approx(before[0] * 60_000 / 450_000, rel=1e-3)
    assert_allclose(after[1:], before[1:])
