"""Counting in bounded memory gives what counting in one table would."""

import random
import tracemalloc
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Barrier

import pytest
from numpy.testing import assert_array_equal
from support import On, assert_same_tables, small, tables_of

from w2rate import GloVe, Word2Rate
from w2rate.text import rows, spill
from w2rate.text.corpus import END, LEFT_OUT, read_corpus


def zipf(seed, lines=300):
    draw = random.Random(seed)
    ranks = ([int(1500 ** draw.random()) for _ in range(8)] for _ in range(lines))
    return [
        [rank if rank % 3 else f"wörd-{rank}" * (1 + rank % 2) for rank in row] for row in ranks
    ]


TEXT = zipf(0)


@contextmanager
def holding(words=100, parts=7, block=200):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"MOST_HELD": words, "FEWEST_HELD": 1, "PARTS": parts}.items():
            patch.setattr(spill, name, value)
        patch.setattr(rows, "BLOCK_SIZE", block)
        yield


def tokens_of(corpus):
    return [None if id == END else corpus.words[id] for id in corpus.ids.tolist()]


@pytest.mark.parametrize(
    "needs", [{"min_count": 2}, {"min_count": 30}, {"max_final_vocab": 150}, {"max_vocab_size": 20}]
)
def test_counts_are_exact_whatever_the_workers(needs):
    whole, truth = read_corpus(TEXT), Counter(word for row in TEXT for word in row)
    with holding():
        corpus, threaded = (read_corpus(TEXT, workers=workers, **needs) for workers in (1, 3))
    kept = {word: count for word, count in truth.items() if count > corpus.floor}
    assert 0 < len(kept) < len(truth)
    assert (corpus.left_out, whole.left_out) == (len(truth) - len(kept), 0)
    assert dict(zip(corpus.words, corpus.counts, strict=True)) == kept | {
        LEFT_OUT: truth.total() - sum(kept.values())
    }
    assert tokens_of(corpus) == [
        t if t is None or t in kept else LEFT_OUT for t in tokens_of(whole)
    ]
    assert (corpus.sentence_count, corpus.token_count) == (len(TEXT), truth.total())
    assert corpus.words == threaded.words
    assert_array_equal(corpus.ids, threaded.ids)


@pytest.mark.parametrize("held", [100, 10_000])
def test_shards_agree_on_the_whole_corpus(held):
    values, barrier = [None] * 3, Barrier(3, timeout=60)

    def read(rank):
        def each(value):
            values[rank] = value
            barrier.wait()
            everyones = list(values)
            barrier.wait()
            return everyones

        return read_corpus(TEXT, shard=(rank, 3), each=each, min_count=3)

    with holding(held), ThreadPoolExecutor(3) as pool:
        alone, shards = read_corpus(TEXT, min_count=3), list(pool.map(read, range(3)))
    counts = dict(zip(alone.words, alone.counts, strict=True))
    assert Counter(t for shard in shards for t in tokens_of(shard)) == Counter(tokens_of(alone))
    for shard in shards:
        assert dict(zip(shard.words, shard.counts, strict=True)) == counts
        assert (shard.sentence_count, shard.floor) == (len(TEXT), alone.floor)


@pytest.mark.parametrize(
    "make",
    [
        lambda: small(min_count=3),
        lambda: small(max_final_vocab=40),
        lambda: small(max_vocab_size=40),
        lambda: GloVe(vector_size=4, min_count=3, workers=1, epochs=1),
    ],
)
def test_a_model_is_the_same(make):
    plain = make().fit(TEXT)
    with holding(), warnings.catch_warnings(action="error"):
        bounded = make().fit(iter(TEXT))
        assert bounded.wv.index_to_key == plain.wv.index_to_key
        assert_array_equal(bounded.wv.vectors, plain.wv.vectors)
        bounded.train(TEXT[::-1], epochs=1)  # what was left out is not new


def test_max_vocab_size_keeps_the_commonest():
    wv, same = (
        small(TEXT, **{name: 40}).train().wv for name in ("max_vocab_size", "max_final_vocab")
    )
    assert 30 < len(wv) <= 40 and wv.index_to_key == same.index_to_key
    with holding(), pytest.raises(ValueError, match="Raise max_vocab_size=5: too many words"):
        small([list(range(50))], max_vocab_size=5).train()


def test_an_update_keeps_known_and_waiting_words_however_seldom_it_has_them():
    plain, bounded = (small(TEXT, min_count=3).train() for _ in range(2))
    plain.build_vocab(zipf(1), update=True).train()
    with holding():
        bounded.build_vocab(zipf(1), update=True).train()
    assert bounded._corpus.floor == 2
    assert bounded.wv.index_to_key == plain.wv.index_to_key
    assert_same_tables(tables_of(bounded), tables_of(plain))


def test_a_lowered_min_count_is_not_quietly_ignored():
    with holding():
        model = small(iter(TEXT), min_count=3)
    model.min_count = 1
    with pytest.raises(ValueError, match="higher min_count"):
        model.train()


def test_a_run_resumes(tmp_path):
    def stop(model):
        raise KeyboardInterrupt

    with holding():
        whole = small(TEXT, min_count=3).train()
        with pytest.raises(KeyboardInterrupt):
            small(TEXT, min_count=3).train(
                checkpoint=tmp_path / "run", callbacks=[On(epoch_end=stop)]
            )
        resumed = Word2Rate.load(tmp_path / "run")
        resumed.train(TEXT, resume=True)
    assert_same_tables(tables_of(resumed), tables_of(whole))


def test_a_lowered_min_count_brings_back_the_words_that_were_left_out():
    with holding():
        model = small(TEXT, min_count=30).train()
        model.min_count = 1
        assert set(model.fit().wv.index_to_key) == {word for row in TEXT for word in row}


def test_many_urls_take_little_memory_and_no_room_in_the_file(tmp_path):
    def measure(held):
        text = (f"get page{n % 50} https://example.org/{n:040}" for n in range(40_000))
        tracemalloc.start()
        try:
            with holding(held, parts=32, block=20_000):
                model = small(max_final_vocab=100, epochs=1, tokenizer="whitespace")
                model.build_vocab(text)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        model.train().save(tmp_path / "model")
        return peak, (tmp_path / "model").stat().st_size

    (whole_peak, whole_file), (peak, file) = measure(100_000), measure(4000)
    assert peak < whole_peak / 3 and abs(file - whole_file) < 100


def test_an_unknown_token_is_as_surprising_as_if_all_were_held():
    def surprise():
        model = Word2Rate(TEXT, mode="forward", min_count=3, epochs=1, workers=1).train()
        return model.surprise([["never seen"]])[0]

    with holding():
        bounded = surprise()
    assert_array_equal(bounded, surprise())
