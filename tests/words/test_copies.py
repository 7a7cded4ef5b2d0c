"""Threads train their own copies of the busiest rows, and nothing that they learn is lost."""

import itertools
import math
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import plan_of, roughen, small, topic_sentences

from w2rate.training.copies import choice
from w2rate.training.copies._own import SAMPLES_A_TICK
from w2rate.training.copies._relay import run_laps
from w2rate.training.copies.choice import Choice, Traffic, choose
from w2rate.training.copies.threads import Copies
from w2rate.training.schedule import Schedule
from w2rate.util.threads import run_threads
from w2rate.words.fit import job
from w2rate.words.fit.job import WindowJob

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


def job_of(model, text, rate=1):
    return WindowJob(plan_of(model, text), Schedule(1, first_rate=rate, last_rate=0, seed=[1]))


def every_other_row(table):
    """So that copies and shared rows meet in a sample."""
    slots = np.full(len(table), -1, np.int16)
    rows = np.arange(len(table), dtype=np.int32)[::-2].copy()
    slots[rows] = np.arange(len(rows))
    return Choice(rows, slots, np.array([0, 1, 1, len(rows) // 2, len(rows)], np.int32))


def tables_after(model, plan, chosen, rate):
    """The tables after one chunk, which is then undone."""
    tables = model._state.weights.tables()
    before = {name: table.copy() for name, table in tables.items()}
    copies = Copies(tables, chosen, plan.weights.constraint, 1)
    with copies.working(0):
        loss = plan.worker(1, copies.of[0]).run(*plan.chunk(0), rate, 7)[0]
    after = {name: table.copy() for name, table in tables.items()}
    for name, table in tables.items():
        table[:] = before[name]
    return loss, after


@pytest.mark.parametrize("settings", MODES, ids=str)
def test_a_lone_thread_learns_the_same_with_copies(settings, each_kernel):
    model = roughen(small(TEXT, sample=0, **settings).build_vocab())
    plan = plan_of(model, TEXT)
    chosen = {name: every_other_row(plan.weights.tables()[name]) for name in plan.traffic()}
    for _ in each_kernel():
        loss, expected = tables_after(model, plan, {}, 0.1)
        own_loss, found = tables_after(model, plan, chosen, 0.1)
        assert own_loss == pytest.approx(loss, rel=1e-5)
        for name, table in model._state.weights.tables().items():
            assert abs(expected[name] - table).max() > 1e-4
            assert_allclose(found[name], expected[name], atol=1e-5)


@pytest.mark.parametrize("nearness", [[False], [True], [True, False]], ids=str)
def test_the_changes_of_all_threads_add_up(monkeypatch, nearness):
    """At a tiny rate a row's change is the sum of its gradients, in whatever order."""
    monkeypatch.setattr(choice, "BLIND_STEPS", 1000)
    monkeypatch.setattr("w2rate.words.fit.plan.CHUNKS_TO_A_MEASURE", 16)
    answers = itertools.cycle(nearness)
    monkeypatch.setattr(job, "are_near", lambda threads: next(answers))
    text, changes = topic_sentences(200_000), []
    for workers in (1, 4):
        model = small(text, mode="cbow", sample=0, workers=workers, epochs=1, alpha=1e-4)
        vectors = roughen(model.build_vocab())._state.weights.vectors
        before = vectors.copy()
        model.train()
        changes.append(vectors - before)
    assert len(job_of(model, text).chosen["vectors"].rows) == len(vectors)
    alone, together = changes
    assert np.vdot(alone, together) / np.vdot(alone, alone) == pytest.approx(1, abs=0.1)


def test_a_thread_sees_anothers_change_within_two_periods_and_keeps_its_own():
    model = roughen(small(TEXT, mode="cbow", sample=0).build_vocab())
    plan, tables = plan_of(model, TEXT), model._state.weights.tables()
    chosen = {"vectors": every_other_row(tables["vectors"])}
    copies, rows = Copies(tables, chosen, plan.weights.constraint, 2), chosen["vectors"].rows
    with copies.working(0):
        before = tables["vectors"].copy()
        tables["vectors"][rows, 0] += 100  # as another thread would
        worker = plan.worker(1, copies.of[0])
        assert worker.run(0, 20, 1e-3, 1)[0] < 100
        for chunk in range(8):
            worker.run(*plan.chunk(chunk), 1e-6, 1)
        assert worker.run(0, 20, 1e-6, 1)[0] > 100
    assert_allclose(tables["vectors"][rows, 0], before[rows, 0] + 100, atol=0.1)
    assert (tables["vectors"][rows, 1] != before[rows, 1]).mean() > 0.5


def test_an_error_loses_nothing_that_a_thread_had_learned():
    model = roughen(small(TEXT, mode="cbow", sample=0).build_vocab())
    plan, tables = plan_of(model, TEXT), model._state.weights.tables()
    chosen = {name: every_other_row(table) for name, table in tables.items()}
    expected = tables_after(model, plan, chosen, 0.1)[1]
    copies = Copies(tables, chosen, plan.weights.constraint, 1)
    with pytest.raises(KeyboardInterrupt), copies.working(0):
        plan.worker(1, copies.of[0]).run(*plan.chunk(0), 0.1, 7)
        raise KeyboardInterrupt
    assert_array_equal(tables["vectors"], expected["vectors"])


def test_threads_that_hand_over_at_once_lose_no_change():
    model = roughen(small(TEXT, mode="cbow", sample=0).build_vocab())
    plan, tables = plan_of(model, TEXT), model._state.weights.tables()
    rows = np.arange(len(tables["vectors"]), dtype=np.int32)
    never = np.array([0] * 30 + [len(rows)], np.int32)
    chosen = dict.fromkeys(tables, Choice(rows, rows.astype(np.int16), never))
    before = tables["vectors"].copy()
    change = tables_after(model, plan, chosen, 0.1)[1]["vectors"] - before
    copies, trained = Copies(tables, chosen, plan.weights.constraint, 8), threading.Barrier(8)

    def work(thread):
        with copies.working(thread):
            plan.worker(1, copies.of[thread]).run(*plan.chunk(0), 0.1, 7)
            trained.wait(60)

    run_threads(work, 8, trained.abort)
    assert_allclose(tables["vectors"] - before, 8 * change, atol=1e-5)


def test_no_two_threads_hand_over_one_part_at_once():
    """Real ones meet too seldom to show it, so here one lingers while the others pass."""
    table, inside, meetings = np.zeros((4, 16), np.float32), [], []
    copies = Copies({"rows": table}, {"rows": every_other_row(table)}, lambda name: {}, 3)
    has_begun = threading.Event()

    def hand_over(part, parts):
        meetings.append(part in inside)
        inside.append(part)
        if not has_begun.is_set():
            has_begun.set()
            time.sleep(0.1)
        inside.remove(part)

    def work(thread):
        with copies.working(thread):
            if thread:
                has_begun.wait(60)

    copies.of = [{"rows": SimpleNamespace(take=lambda tick: None, hand_over=hand_over)}] * 3
    run_threads(work, 3, has_begun.set)
    assert meetings and not any(meetings)


def test_one_thread_or_a_run_that_learns_nothing_has_no_copies():
    one, two = (small(TEXT, sample=0, workers=workers).build_vocab() for workers in (1, 2))
    assert any(job_of(two, TEXT).chosen.values())
    assert not job_of(one, TEXT).chosen and not job_of(two, TEXT, rate=0).chosen


@pytest.mark.parametrize("threads", [2, 8, 64])
@pytest.mark.parametrize("floats", [112, 50_000])
def test_the_busiest_rows_are_copied_and_exchanged_in_time(threads, floats):
    visits = np.random.default_rng(threads).permutation(0.1 / np.arange(1, 501))
    steps, table = 0.02 * visits**1.2, np.zeros((500, floats), np.float32)
    rows, slots, starts = choose(table, Traffic(steps, visits), threads, 30_000)
    samples = SAMPLES_A_TICK * 2 ** np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    assert set(rows) == set(np.argsort(-visits)[: len(rows)])
    assert table[rows].nbytes <= min(choice.MOST_BYTES, choice.MOST_BYTES_IN_ALL / threads)
    assert ((threads - 1) * samples * steps[rows]).max() <= choice.BLIND_STEPS
    assert (samples * visits[rows]).min() >= choice.FEWEST_VISITS
    assert_array_equal(slots[rows], np.arange(len(rows)))
    assert np.count_nonzero(slots >= 0) == len(rows)


def test_rows_that_would_be_exchanged_at_every_few_visits_stay_shared():
    table, visits = np.zeros((3, 16), np.float32), np.full(3, 0.05)
    assert choose(table, Traffic(visits / 100, visits), 2, 10_000)
    assert choose(table, Traffic(visits, visits), 64, 10_000) is None
    assert choose(table, Traffic(visits / 100, visits), 2, 100) is None


def test_copies_that_would_not_fit_in_memory_are_refused(monkeypatch):
    model = small(TEXT, sample=0, workers=2).build_vocab()
    monkeypatch.setattr("w2rate.util.resources.available_memory", lambda: 100)
    with pytest.raises(MemoryError, match="fewer workers"):
        job_of(model, TEXT)


@pytest.mark.parametrize(("workers", "shares"), [(2, True), (8, False)])
def test_only_a_few_threads_drop_their_copies_while_they_are_near(monkeypatch, workers, shares):
    monkeypatch.setattr(job, "choose", lambda table, *_: every_other_row(table))
    run = job_of(small(TEXT, sample=0, workers=workers).build_vocab(), TEXT)
    for is_near in (True, False):
        monkeypatch.setattr(job, "are_near", lambda threads, is_near=is_near: is_near)
        run.begin_round()
        assert bool(run._copies._copied) != (is_near and shares)


def test_a_ring_is_timed_and_one_that_lacks_a_thread_gives_up():
    assert 0 < run_laps(np.zeros(1, np.int64), 0, 1, 60) < 1
    assert run_laps(np.zeros(1, np.int64), 0, 2, 0.001) == math.inf
