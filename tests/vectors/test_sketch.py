"""The sketch's ceilings are never too low, so a search through it is exact."""

import copy

import numpy as np
import pytest

from w2rate import KeyedVectors
from w2rate.files.quantised import quantise
from w2rate.vectors import neighbours
from w2rate.vectors.neighbours import best_under, inverse_norms, sketch_of, unit


def awkward_rows(count, size, seed=0):
    """Plain, lopsided, one-hot, flat, tiny, huge, zero and repeated rows."""
    random = np.random.default_rng(seed)
    rows = random.standard_normal((count, size)).astype(np.float32)
    rows[1::8] = rows[1::8] ** 5
    rows[2::8] = np.eye(size)[random.integers(size, size=len(rows[2::8]))]
    rows[3::8] = np.sign(rows[3::8])
    rows[4::16] *= 1e-25
    rows[12::16] *= 1e15
    rows[5::32], rows[6::8] = 0, 1
    return rows


def table_of(rows):
    return KeyedVectors._from_arrays(list(range(len(rows))), rows)


def plain_search(rows, query, count):
    scores = unit(np.asarray(rows[:], np.float64)) @ unit(query.astype(np.float64))
    order = np.argsort(-scores, kind="stable")[:count]
    return order.tolist(), scores[order]


def assert_exact(wv, query, count=10, **options):
    keys, scores = zip(*wv.most_similar([query], topn=count, **options), strict=True)
    start = options.get("clip_start", 0)
    rows, expected = plain_search(wv._table()[start : options.get("clip_end")], query, count)
    assert list(keys) == [wv.index_to_key[start + row] for row in rows]
    np.testing.assert_allclose(scores, expected, atol=1e-6)


@pytest.mark.parametrize("size", [1, 3, 8, 13, 36, 100, 259, 2048])
def test_no_product_is_above_its_ceiling(each_kernel, size):
    rows = awkward_rows(203, size)
    units = unit(rows)
    for _ in each_kernel():
        sketch = sketch_of(rows, inverse_norms(rows))
        for query in [*units[:24], *-units[:24], 1e5 * units[0]]:
            assert (sketch.ceilings(query, 0, len(rows)) >= units @ query).all()


def test_the_bound_holds_for_a_query_that_points_along_a_rows_error(each_kernel):
    """Such a query is the worst. It is found as the difference of opposite queries' ceilings."""
    units = unit(np.random.default_rng(1).standard_normal((40, 64)).astype(np.float32))
    for _ in each_kernel():
        sketch = sketch_of(units, None)
        axes = np.eye(64, dtype=np.float32)
        held = (
            np.array([sketch.ceilings(e, 0, 40) - sketch.ceilings(-e, 0, 40) for e in axes]).T / 2
        )
        for row, query in enumerate(unit(units - held)):
            assert 0 <= sketch.ceilings(query, 0, 40)[row] - units[row] @ query < 0.015


def test_few_rows_are_read(each_kernel):
    random = np.random.default_rng(2)
    units = unit(random.standard_normal((20_000, 64)).astype(np.float32) + 0.5)
    for _ in each_kernel():
        read = []

        def scores_of(rows, read=read):
            read.append(len(rows))
            return units[rows] @ units[0]

        rows, _ = best_under(sketch_of(units, None).ceilings(units[0], 0, 20_000), 10, scores_of)
        assert rows.tolist() == plain_search(units, units[0], 10)[0]
        assert sum(read) < 1000


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64, 3, 8, "columns"])
def test_every_kind_of_table_is_searched_exactly(each_kernel, monkeypatch, kind):
    monkeypatch.setattr(neighbours, "_CACHED_NUMBERS", 1000)
    random = np.random.default_rng(3)
    rows = random.standard_normal((3000, 50)).astype(np.float32)
    if kind == "columns":
        rows = np.asfortranarray(rows)
    else:
        rows = quantise(rows, kind) if isinstance(kind, int) else rows.astype(kind)
    for _ in each_kernel():
        wv = table_of(rows)
        for query in random.standard_normal((4, 50)):
            assert_exact(wv, query)
            assert_exact(wv, query, 70, clip_start=21, clip_end=2003)
            assert_exact(wv, query, clip_start=2995)


def test_equal_rows_come_in_their_order():
    rows = np.random.default_rng(4).standard_normal((2000, 37)).astype(np.float32)
    rows[5::7] = rows[5]
    found = table_of(rows).most_similar([rows[5]], topn=50)
    assert [key for key, _ in found] == list(range(5, 355, 7))


def test_a_search_follows_edits_and_a_mapped_file(tmp_path):
    random = np.random.default_rng(5)
    rows, query = random.standard_normal((1000, 24)).astype(np.float32), random.standard_normal(24)
    table_of(rows).save(tmp_path / "table.w2r")
    wv = KeyedVectors.load(tmp_path / "table.w2r", mmap="r")
    assert_exact(wv, query)
    wv[int((rows @ query).argmin())] = query + 0.1
    assert_exact(wv, query)
    wv.add_vector(1000, query)
    assert_exact(wv, query)
    twin = copy.copy(wv)
    for key in range(995, 1400):
        wv[key] = query + random.standard_normal(24)
        assert_exact(wv, query)
    assert_exact(twin, query)
    wv.vectors = -wv.vectors
    assert_exact(wv, query)


def test_a_vector_that_is_not_finite_is_refused():
    rows = np.ones((600, 4), np.float32)
    rows[301, 2] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        sketch_of(rows, None)


def test_an_earlier_query_does_not_change_what_an_edit_does():
    wv = table_of(np.ones((200, 4)))
    wv[0] = np.ones(4)
    wv.fill_norms()
    wv.add_vectors([1], np.full((1, 4), 1e200), {"tag": ["huge"]}, replace=True)
    assert wv.get_vecattr(1, "tag") == "huge"
    with pytest.raises(ValueError, match="too large to square"):
        wv.most_similar(0)


def test_a_few_queries_get_the_answers_of_a_batch():
    wv = table_of(np.random.default_rng(6).standard_normal((4000, 64)).astype(np.float32))
    few, many = (wv.most_similar_batch(range(count), restrict_vocab=3900) for count in (2, 9))
    np.testing.assert_allclose(few, many[:2], atol=1e-6)
