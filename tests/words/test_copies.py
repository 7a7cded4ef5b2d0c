"""Threads train their own copies of the busiest rows, and nothing that they learn is lost."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import plan_of, roughen, small, topic_sentences

from w2rate._core import SAMPLES_A_TICK
from w2rate.words.fit import copies
from w2rate.words.fit.copies import choose_copies

MODES = [
    {"mode": "fos+bifop", "chain_size": 16},
    {"mode": "fop"},
    {"mode": "sos", "split": True},
    {"mode": "cmow"},
    {"mode": "cbow", "hs": 1},
    {"mode": "cbow", "sg": 1},
    {"mode": "cbow", "min_n": 3, "bucket": 50},
]
TEXT = topic_sentences(40_000)


def tables_after(model, plan, chosen, rate):
    """The tables after one chunk, which is then undone."""
    tables = model._state.weights.tables()
    before = {name: table.copy() for name, table in tables.items()}
    loss = plan.worker(1, chosen).run(*plan.chunk(0), rate, 7)[0]
    after = {name: table.copy() for name, table in tables.items()}
    for name, table in tables.items():
        table[:] = before[name]
    return loss, after


@pytest.mark.parametrize("settings", MODES, ids=str)
def test_a_lone_thread_learns_the_same_with_copies(settings, each_kernel):
    model = roughen(small(TEXT, sample=0, **settings).build_vocab())
    plan, chosen = plan_of(model, TEXT), {}
    for name in plan.traffic():
        slots = np.full(len(model._state.weights.tables()[name]), -1, np.int8)
        # Every other row, so that copies and shared rows meet in a sample.
        rows = np.arange(len(slots), dtype=np.int32)[::-2].copy()
        slots[rows] = np.arange(len(rows))
        chosen[name] = copies.Copies(slots, rows, 1 + rows % 3)
    for _ in each_kernel():
        loss, expected = tables_after(model, plan, {}, 0.1)
        own_loss, found = tables_after(model, plan, chosen, 0.1)
        assert own_loss == pytest.approx(loss, rel=1e-5)
        for name, table in model._state.weights.tables().items():
            assert abs(expected[name] - table).max() > 1e-4
            assert_allclose(found[name], expected[name], atol=1e-5)


def test_the_changes_of_all_threads_add_up(monkeypatch):
    """At a tiny rate a row's change is the sum of its gradients, in whatever order."""
    monkeypatch.setattr(copies, "BLIND_STEPS", 1000)
    text, changes = topic_sentences(200_000), []
    for workers in (1, 4):
        model = small(text, mode="cbow", sample=0, workers=workers, epochs=1, alpha=1e-4)
        vectors = roughen(model.build_vocab())._state.weights.vectors
        before = vectors.copy()
        model.train()
        changes.append(vectors - before)
    assert len(plan_of(model, text).copies(4, 1)["vectors"].rows) == len(vectors)
    alone, together = changes
    assert np.vdot(alone, together) / np.vdot(alone, alone) == pytest.approx(1, abs=0.1)


def test_one_thread_or_a_run_that_learns_nothing_has_no_copies():
    plan = plan_of(small(TEXT, sample=0).build_vocab(), TEXT)
    assert any(plan.copies(2, 1).values()) and not plan.copies(1, 1) and not plan.copies(2, 0)


@pytest.mark.parametrize("threads", [2, 8, 64])
@pytest.mark.parametrize("floats", [112, 5000])
def test_the_busiest_rows_are_copied_and_exchanged_in_time(threads, floats):
    writes = np.random.default_rng(threads).permutation(0.1 / np.arange(1, 501))
    steps, table = 0.02 * writes**1.2, np.zeros((500, floats), np.float32)
    slots, rows, periods = choose_copies(table, steps, writes, threads, 30_000)
    samples = periods * SAMPLES_A_TICK
    assert_array_equal(rows, np.argsort(-writes)[: len(rows)])
    assert len(rows) <= copies.MOST_ROWS and table[rows].nbytes <= copies.MOST_BYTES
    assert (threads * samples * steps[rows]).max() <= copies.BLIND_STEPS
    assert (samples * writes[rows]).min() >= copies.FEWEST_WRITES
    assert_array_equal(slots[rows], np.arange(len(rows)))
    assert np.count_nonzero(slots >= 0) == len(rows)


def test_rows_that_would_be_exchanged_at_every_few_writes_stay_shared():
    table, writes = np.zeros((3, 16), np.float32), np.full(3, 0.05)
    assert choose_copies(table, writes / 100, writes, 2, 10_000)
    assert choose_copies(table, writes, writes, 64, 10_000) is None
    assert choose_copies(table, writes / 100, writes, 2, 100) is None
