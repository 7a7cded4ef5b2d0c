"""What only large machines and large models meet."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import On, plan_of, roughen, small, topic_sentences

from w2rate.words.query._chains import Chains
from w2rate.words.query._embed import sum_rows


@pytest.mark.parametrize("mode", ["fos+bifop", "fop", "sos"])
def test_rate_matrices_are_valid_after_a_run_on_many_threads(mode):
    model = small(topic_sentences(6000), mode=mode, workers=48, epochs=3).train()
    stored = model._state.weights.rate_rows()
    rates, outflows = stored[:, :, :-1], stored[:, :, -1]
    assert rates.min() >= 0 and not np.diagonal(rates, axis1=2, axis2=3).any()
    assert outflows.max() <= 1 and rates.sum(axis=2).max() <= 1 + 1e-5
    assert_allclose(rates.sum(axis=2), outflows, atol=1e-5)
    assert model.history[-1].loss < model.history[0].loss


def test_a_matrix_that_a_race_spoilt_is_mended_when_the_run_ends():
    def spoil(model):
        model._state.weights.rate_rows()[model.wv.key_to_index["once"], 0, 0, 1:] = 2

    model = small([*topic_sentences(), ["once", "cat"]], mode="fop", workers=2).build_vocab()
    model.train(topic_sentences(), callbacks=[On(epoch_begin=spoil)])
    assert (np.eye(9) + model.epsilon * model.rate_matrix("once")).min() > -1e-6


def test_many_threads_each_get_several_chunks():
    text = topic_sentences(40_000)
    model = small(text, mode="cbow", workers=64, epochs=1).train()
    assert model._state.schedule.team_chunks == 16 * 64
    assert model.history[0].words == 240_000


def test_rows_past_two_billion_floats_train_as_the_first_rows_do(tmp_path):
    text = topic_sentences(20)
    model = roughen(small(text, mode="fos+bifop", hs=1).build_vocab())
    near, far, weights = plan_of(model, text), plan_of(model, text), model._state.weights
    gap = 2**31 // weights.vectors.shape[1] + 1

    def after_gap(array):
        """In a sparse file, so that the gap takes neither memory nor disk."""
        name = tmp_path / str(len(list(tmp_path.iterdir())))
        longer = np.memmap(name, array.dtype, "w+", shape=(gap + len(array), *array.shape[1:]))
        longer[gap:] = array
        return longer

    tables = {name: after_gap(table) for name, table in weights.tables().items()}
    far.weights = replace(weights, vocabulary_size=gap + weights.vocabulary_size, **tables)
    far.entries[:, 0] += gap
    far.target_paces, far.bag_paces, far.chain_paces = map(
        after_gap, (far.target_paces, far.bag_paces, far.chain_paces)
    )
    paths = far.paths
    far.paths = type("FarPaths", (), vars(paths) | {"longest": paths.longest})()
    far.paths.nodes, far.paths.offsets = paths.nodes + gap, after_gap(paths.offsets)

    span = 0, len(near.ids), 1, 0
    assert far.worker().run(*span) == near.worker().run(*span)
    for name, table in weights.tables().items():
        assert_array_equal(tables[name][gap:], table)

    ids, offsets, layout = np.array([3, 1, 2], np.int32), np.array([0, 3]), weights.layout
    answers = [
        (
            sum_rows(each.vectors, plan.bag_paces, ids + shift, offsets).tolist(),
            Chains(each.matrices, None, layout.chain_shape(), layout.first_record())
            .trace(ids + shift)
            .tolist(),
        )
        for plan, each, shift in ((near, weights, 0), (far, far.weights, gap))
    ]
    assert answers[0] == answers[1]
