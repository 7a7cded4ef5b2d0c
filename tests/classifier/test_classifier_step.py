"""The compiled step against NumPy, and NumPy against finite differences."""

from dataclasses import replace

import numpy as np
import pytest

from w2rate.classifier._classify import Loss, Worker
from w2rate.classifier.features import Documents, no_extras
from w2rate.classifier.softmax import BIAS_INPUT, DocumentJob, Network, Objective
from w2rate.classifier.sparse import SparseTable
from w2rate.files.quantised import quantise
from w2rate.kernels import _kernels

# The loss, whether the network is direct, and whether the rows have shares of their own.
KINDS = [
    (Loss.SOFTMAX, False, False),
    (Loss.SOFTMAX, False, True),
    (Loss.SOFTMAX, True, True),
    (Loss.HINGE, True, True),
    (Loss.LOGISTIC, False, False),
    (Loss.LOGISTIC, True, True),
]


def reference(table, output, kind, rows, shares, extras, labels):
    """The probabilities, the loss, and its gradients for the table and the output."""
    (loss, direct, _), classes = kind, len(output)
    shares = np.full(len(rows), 1 / max(len(rows), 1)) if shares is None else shares
    shares = np.bincount(rows[rows >= 0], shares[rows >= 0], len(table))
    inputs = np.concatenate([[] if direct else shares @ table, [BIAS_INPUT], extras])
    inputs = np.pad(inputs, (0, output.shape[1] - len(inputs)))
    mixing = np.eye(classes, table.shape[1]) if direct else output[:, : table.shape[1]]
    logits = output @ inputs + direct * mixing @ (shares @ table)
    odds, truth = np.exp(logits), np.isin(np.arange(classes), labels)
    chances = odds / (1 + odds if loss == Loss.LOGISTIC else odds.sum())
    errors, value = chances - truth, -np.log(chances[truth]).sum()
    if loss == Loss.LOGISTIC:
        value -= np.log(1 - chances[~truth]).sum()
    elif loss == Loss.HINGE:
        signs = 2 * truth - 1
        short = np.maximum(1 - signs * logits, 0)
        errors = -signs * np.minimum(short, 2)
        value = np.where(short < 2, short**2 / 2, 2 * short - 2).sum()
    return chances, value, (np.outer(shares, errors @ mixing), np.outer(errors, inputs))


def example(kind, size, classes, extras):
    (loss, direct, weighted), random = kind, np.random.default_rng(0)
    several = loss == Loss.LOGISTIC
    network = Network.initial(6, None if direct else size, classes, extras, 0, several)
    size = classes if direct else size
    network.table[:, :size] = random.normal(size=(6, size))
    network.output[:, -16:] = random.normal(size=(classes, 16))
    rows = np.array([0, 3, 3, -2, 5, -1, 1, 0, 4], np.int32)  # repeated, missing, and no rows
    offsets, shares = np.array([0, 6, 6, 9]), random.random(9, np.float32) if weighted else None
    documents = Documents(rows, offsets, random.random((3, extras), np.float32), shares)
    labels = np.array([1, 0, classes - 1], np.int32)
    objective = Objective(
        loss, classes, labels, np.array([0, 2, 3, 3] if several else [0, 1, 2, 3])
    )
    parts = np.split(shares, offsets[1:-1]) if weighted else [None] * 3
    answers = np.split(labels, objective.label_offsets[1:-1])
    samples = zip(np.split(rows, offsets[1:-1]), parts, documents.extras, answers, strict=True)
    return network, documents, objective, [(kind, *sample) for sample in samples]


@pytest.fixture(params=_kernels.supported())
def kernel(request):
    before = _kernels.kernel()
    _kernels.select(request.param)
    yield
    _kernels.select(before)


@pytest.mark.parametrize("kind", KINDS)
def test_reference_matches_finite_differences(kind):
    network, _, _, (sample, *_) = example(kind, 5, 7, 2)
    tables = [network.table.astype(float), network.output.astype(float)]
    for table, gradient in zip(tables, reference(*tables, *sample)[2], strict=True):
        for at in np.ndindex(table.shape):
            table[at] += 1e-6
            above = reference(*tables, *sample)[1]
            table[at] -= 2e-6
            below = reference(*tables, *sample)[1]
            table[at] += 1e-6
            assert (above - below) / 2e-6 == pytest.approx(gradient[at], abs=1e-7)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "shape", [(1, 2, 0), (16, 3, 15), (100, 37, 16), (150, 5, 70), (8, 300, 0)]
)
def test_steps_match_the_reference_and_the_portable_kernel(kernel, shape, kind):
    network, documents, objective, samples = example(kind, *shape)
    table, output = network.table.astype(float), network.output.astype(float)
    expected = [reference(table, output, *sample)[0] for sample in samples]
    np.testing.assert_allclose(network.probabilities(documents), expected, atol=1e-5)

    if kind[2]:
        objective = replace(objective, output_pace=0.5, frozen_rows=2)
    order, total = np.array([2, 0, 1, 0]), 0
    for number, rate in zip(
        order, [0.04, 0.03, 0.02, 0.01] * np.array(10 if shape[1] < 300 else 1), strict=True
    ):
        _, loss, gradients = reference(table, output, *samples[number])
        gradients[0][: objective.frozen_rows] = 0
        gradients[1][:, : network.bias_column] *= objective.output_pace
        table, output = table - rate * gradients[0], output - rate * gradients[1]
        total += loss
    loss = Worker(network, documents).learn(order, objective, 4 * rate, 0, 1)
    assert loss == pytest.approx(total, rel=1e-4)

    _kernels.select("portable")
    portable = example(kind, *shape)[0]
    Worker(portable, documents).learn(order, objective, 4 * rate, 0, 1)
    for other in (Network(table, output), portable):
        np.testing.assert_allclose(network.table, other.table, atol=1e-5)
        np.testing.assert_allclose(network.output, other.output, atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_a_quantised_table_answers_as_its_floats_do(kernel, kind):
    network, documents, *_ = example(kind, 20, 19, 3)
    small = replace(network, table=quantise(network.table, 4))
    wide = replace(network, table=np.asarray(small.table))
    np.testing.assert_allclose(
        small.probabilities(documents), wide.probabilities(documents), atol=1e-5
    )


@pytest.mark.parametrize("loss", [Loss.SOFTMAX, Loss.LOGISTIC])
@pytest.mark.parametrize("classes", [3, 37])
def test_a_sparse_table_steps_as_a_dense_one_that_keeps_its_zeros(kernel, classes, loss):
    dense, documents, objective, samples = example((loss, True, True), 1, classes, 2)
    held = (np.random.default_rng(1).random(dense.table.shape) < 0.5) & (dense.table != 0)
    held[4] = False
    table, output = dense.table.astype(float) * held, dense.output.astype(float)
    starts = np.append(0, held.sum(axis=1).cumsum())
    sparse = SparseTable(dense.table[held][:, None], held.nonzero()[1].astype("i"), starts)
    network = replace(dense, table=sparse)
    expected = [reference(table, output, *sample)[0] for sample in samples]
    np.testing.assert_allclose(network.probabilities(documents), expected, atol=1e-5)
    order, total = np.array([2, 0, 1, 0]), 0
    for number in order:
        _, value, gradients = reference(table, output, *samples[number])
        table, output = table - 0.3 * gradients[0] * held, output - 0.3 * gradients[1]
        total += value
    loss = Worker(network, documents).learn(order, objective, 0.3, 0.3, 1)
    assert loss == pytest.approx(total, rel=1e-4)
    np.testing.assert_allclose(sparse.scores[:, 0], table[held], atol=1e-5)
    np.testing.assert_allclose(network.output, output, atol=1e-5)


def test_dropout_leaves_out_its_share_and_scales_up_the_rest():
    documents = Documents(np.arange(4000, dtype=np.int32), np.array([0, 4000]), no_extras(1))
    tables = []
    for dropout in (0, 0.25):
        network = Network.initial(4000, 4, 2, 0, 0, False)
        objective = Objective(Loss.SOFTMAX, 2, np.zeros(1, "i"), np.arange(2), dropout=dropout)
        Worker(replace(network, bias_input=0), documents).learn(np.array([0]), objective, 1, 1, 1)
        tables.append(network.table)
    kept = tables[1].any(axis=1)
    assert kept.mean() == pytest.approx(0.75, abs=0.03)
    np.testing.assert_allclose(0.75 * tables[1][kept], tables[0][kept], rtol=1e-5)


def test_a_document_takes_steps_in_proportion_to_its_weight():
    weights = np.random.default_rng(0).exponential(size=50) ** 3
    documents = Documents(np.zeros(50, "i"), np.arange(51), no_extras(50))
    objective = Objective(Loss.SOFTMAX, 2, np.zeros(50, "i"), np.arange(51), weights)
    network = Network.initial(1, 4, 2, 0, 0, False)
    job = DocumentJob(network, documents, objective, alpha=1, threads=1, seed=0)
    steps = [job.shuffle(None) or np.bincount(job._order, minlength=50) for _ in range(400)]
    assert np.abs(steps - weights / weights.mean()).max() < 1
    np.testing.assert_allclose(np.mean(steps, axis=0), weights / weights.mean(), atol=0.1)
