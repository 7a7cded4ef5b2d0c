"""Training on real MPI processes. Run as a script, this file is the program that each rank runs."""

import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from w2rate import Word2Rate
from w2rate.kernels._kernels import padded_size
from w2rate.training.chunked._merge import list_changes, take_changes
from w2rate.training.chunked.merging import merge_periods
from w2rate.words.compositions import CHAINS
from w2rate.words.layout import Layout

MPIEXEC = Path(sys.executable).with_name("mpiexec")
needs_mpi = pytest.mark.skipif(not MPIEXEC.exists(), reason="pip install mpi4py mpich")
SMALL = {"vector_size": 16, "min_count": 1, "sample": 0, "workers": 1, "epochs": 3}
FORWARD = SMALL | {"mode": "forward", "epochs": 6}
MODES = {
    "default": {},
    "hs": {"hs": 1, "workers": 2},
    "ngrams": {"mode": "fos", "min_n": 2, "max_n": 3, "bucket": 500},
    "sos": {"mode": "sos", "vector_size": 5},
    "cmow": {"mode": "cbow+cmow", "chain_size": 9},
}


def sentences():
    """Each third of the text has a topic of its own, so that no rank of three sees every word."""
    random = np.random.default_rng(0)
    return [
        " ".join(f"{topic}{word}" for word in random.integers(8, size=8)) + " the"
        for topic in "abc"
        for _ in range(100)
    ]


def launch(folder, ranks, *words, options=()):
    (folder / "corpus.txt").write_text("\n".join(sentences()))
    return subprocess.run(
        [MPIEXEC, "-n", str(ranks), *options, sys.executable, *words],
        cwd=folder,
        input="",
        capture_output=True,
        text=True,
        timeout=120,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )


def tables(model):
    return model._state.weights.tables()


def assert_same_weights(first, second):
    assert first.wv.index_to_key == second.wv.index_to_key
    for name, table in tables(first).items():
        np.testing.assert_array_equal(table, tables(second)[name], name)


# What the ranks run


def job_train(world):
    from w2rate.training.chunked import merging

    merging.BUSY_ROWS, merging.BUFFER_FLOATS = 3, 1000  # several periods, and several buffers
    models = {
        name: Word2Rate("corpus.txt", **SMALL | options, mpi=True).train()
        for name, options in MODES.items()
    }
    models["default"].save(f"saved-by-{world.rank}.w2r")
    models["empty"] = Word2Rate([" ".join(sentences())], **SMALL, mpi=True).train()
    uneven = [line for long in sentences() for line in (long, "a0 a1", "the")]
    models["uneven"] = Word2Rate(iter(uneven), **SMALL, mpi=True).train(held_out=uneven)
    pair = world.Split(world.rank // 2)
    models["pair"] = Word2Rate("corpus.txt", **SMALL, mpi=pair).train()
    late = Word2Rate("corpus.txt", **SMALL).build_vocab()
    models["late"] = late.train(mpi=True)
    Word2Rate("corpus.txt", **SMALL | {"epochs": 1}, mpi=True, progress=True).train()
    Path(f"{world.rank}.pickle").write_bytes(pickle.dumps(models))


def job_forward(world):
    class Saving:
        def on_epoch_end(self, model):
            if len(model.history) == 1:
                model.save("cut.w2r")

    settings = FORWARD | {"mpi": True}
    models = {"whole": Word2Rate("corpus.txt", **settings, callbacks=[Saving()]).train()}
    world.Barrier()
    models["resumed"] = Word2Rate.load("cut.w2r").train("corpus.txt", resume=True, mpi=True)
    models["empty"] = Word2Rate([" ".join(sentences())], **settings).train(held_out=sentences())
    Path(f"{world.rank}.pickle").write_bytes(pickle.dumps(models))


def job_killed(world):
    from w2rate.training.loop import Trainer

    advance = Trainer.advance

    def advance_or_die(trainer, *args):
        if world.rank == 1 and (trainer.schedule.epoch, trainer.schedule.chunks) == (1, 4):
            os.kill(os.getpid(), signal.SIGKILL)
        advance(trainer, *args)

    for name in ("whole.w2r", "cut.w2r"):
        Word2Rate("corpus.txt", **SMALL, mpi=True).train(checkpoint=name, checkpoint_seconds=0)
        Trainer.advance = advance_or_die


def job_resume(world):
    model = Word2Rate.load("cut.w2r")
    model.train("corpus.txt", resume=True, mpi=True, checkpoint="again.w2r", checkpoint_seconds=0)
    model.save("end.w2r")


def job_more_threads(world):
    """The text is long enough for the chunks' size to follow the threads."""
    text, save = sentences() * 100, Word2Rate._save_checkpoint

    def save_the_third(model, path):
        if model._state.schedule.chunks == 3 * 9:
            save(model, path)

    Word2Rate._save_checkpoint = save_the_third
    settings = SMALL | {"epochs": 1, "mode": "fos"}
    Word2Rate(text, **settings, mpi=True).train(checkpoint="cut.w2r", checkpoint_seconds=0)
    world.Barrier()
    model = Word2Rate.load("cut.w2r")
    model.workers = 2 + world.rank
    model.train(text, resume=True, mpi=True).save("end.w2r")
    Word2Rate(text, **settings | {"workers": 1 + world.rank}, mpi=True).train().save("mixed.w2r")


def job_callback(world):
    class Failing:
        def on_epoch_end(self, model):
            if world.rank == 1:
                raise OSError("the disk is full")

    Word2Rate("corpus.txt", **SMALL, mpi=True, callbacks=[Failing()]).train()


def job_script(world):
    model = Word2Rate("corpus.txt", **SMALL, mpi=True)
    if world.rank == 1:
        raise LookupError("a slip in the script")
    model.train()


def job_stdin(world):
    Word2Rate(sys.stdin, mpi=True)


def job_settings(world):
    Word2Rate("corpus.txt", **SMALL, window=2 + world.rank, mpi=True).train()


# The tests


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    result = launch(folder, 3, __file__, "train")
    assert result.returncode == 0, result.stderr
    ranks = [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in range(3)]
    return folder, ranks, result.stderr


@needs_mpi
@pytest.mark.parametrize("name", MODES)
def test_ranks_end_with_one_model_that_learned_from_every_shard(trained, name):
    model, *others = (rank[name] for rank in trained[1])
    for other in others:
        assert_same_weights(model, other)
        assert [epoch.loss for epoch in other.history] == [epoch.loss for epoch in model.history]
    alone = Word2Rate(sentences(), **SMALL | MODES[name]).build_vocab()
    assert model.wv.index_to_key == alone.wv.index_to_key
    np.testing.assert_array_equal(model._state.vocabulary.counts, alone._state.vocabulary.counts)
    assert (model.corpus_count, model.corpus_total_words) == (300, 2700)
    assert [(epoch.words, epoch.samples) for epoch in model.history] == [(2700, 2700)] * 3
    for table, start in tables(alone).items():
        assert not np.array_equal(tables(model)[table], start)
    alone.train()
    for share in (sentences()[:100], sentences()[100:200], sentences()[200:]):
        assert model.loss(share) < alone.loss(share) + 0.15


@needs_mpi
@pytest.mark.parametrize("name", ["default", "sos"])
def test_merged_rates_are_valid(trained, name):
    weights = trained[1][0][name]._state.weights
    rates, outflows = weights.rate_rows()[:, :, :-1], weights.rate_rows()[:, :, -1]
    assert rates.min() >= 0 and outflows.max() <= 1
    assert not np.einsum("wdii->wdi", rates).any()
    np.testing.assert_allclose(rates.sum(axis=2), outflows, atol=1e-5)
    if weights.vectors is not None:
        np.testing.assert_allclose(weights.vectors.sum(axis=1), 0, atol=1e-4)


@needs_mpi
@pytest.mark.parametrize(("name", "words"), [("empty", 2700), ("uneven", 3600), ("late", 2700)])
def test_each_word_is_trained_once_whatever_the_shares(trained, name, words):
    model, *others = (rank[name] for rank in trained[1])
    assert [epoch.words for epoch in model.history] == [words] * 3
    assert model.history[-1].loss < model.history[0].loss
    for other in others:
        assert_same_weights(model, other)
        assert other.history[-1].held_out_loss == model.history[-1].held_out_loss


@needs_mpi
def test_ranks_share_one_forward_model_its_counts_and_its_tuning(tmp_path):
    result = launch(tmp_path, 3, __file__, "forward")
    assert result.returncode == 0, result.stderr
    first, *others = (pickle.loads((tmp_path / f"{k}.pickle").read_bytes()) for k in range(3))
    for name, model in first.items():
        for other in others:
            assert_same_weights(model, other[name])
            assert model.loss(sentences()) == other[name].loss(sentences())
        weights = model._state.weights
        assert weights.keep.min() >= 0 and (abs(weights.push) <= 1 - weights.keep).all()
        assert model._state.tuning.probed and model._state.counts.events > 2400
    assert_same_weights(first["whole"], first["resumed"])
    assert first["whole"].tuned == first["resumed"].tuned
    alone = Word2Rate(sentences(), **FORWARD).train()
    for weight in (None, 0):
        first["whole"].count_weight = alone.count_weight = weight
        for share in (sentences()[:100], sentences()[100:200], sentences()[200:]):
            assert first["whole"].loss(share) < alone.loss(share) + 0.15


@needs_mpi
def test_a_communicator_chooses_the_ranks(trained):
    first, second, left_over = (rank["pair"] for rank in trained[1])
    assert_same_weights(first, second)
    assert_same_weights(left_over, Word2Rate(sentences(), **SMALL).train())


@needs_mpi
def test_only_rank_0_saves_and_shows_progress(trained):
    folder, ranks, errors = trained
    assert [path.name for path in folder.glob("*.w2r")] == ["saved-by-0.w2r"]
    assert_same_weights(Word2Rate.load(folder / "saved-by-0.w2r"), ranks[2]["default"])
    assert errors.count("? words/s") == 1  # a bar's first line


@needs_mpi
def test_a_job_resumes_exactly_after_a_killed_rank(tmp_path):
    assert launch(tmp_path, 2, __file__, "killed").returncode
    cut = Word2Rate.load(tmp_path / "cut.w2r")
    assert len(cut.history) == 1 and cut._state.schedule.chunks in (3, 4)
    with pytest.raises(ValueError, match="number of MPI ranks"):
        cut.train(tmp_path / "corpus.txt", resume=True)
    result = launch(tmp_path, 2, __file__, "resume")
    assert result.returncode == 0, result.stderr
    resumed, whole = (Word2Rate.load(tmp_path / name) for name in ("end.w2r", "whole.w2r"))
    assert_same_weights(resumed, whole)
    assert [epoch.loss for epoch in resumed.history] == [epoch.loss for epoch in whole.history]


@needs_mpi
def test_each_word_is_trained_once_whatever_the_threads_that_begin_or_resume(tmp_path):
    result = launch(tmp_path, 2, __file__, "more_threads")
    assert result.returncode == 0, result.stderr
    for name, chunks in (("end.w2r", 256), ("mixed.w2r", 512)):
        model = Word2Rate.load(tmp_path / name)
        assert (model.history[0].words, model._state.schedule.team_chunks) == (270_000, chunks)


@needs_mpi
@pytest.mark.parametrize(
    ("job", "message"),
    [
        ("callback", "rank 1 of 2: OSError: the disk is full"),
        ("script", "a slip in the script"),
        ("stdin", "cannot share standard input"),
        ("settings", "differ in window"),
    ],
)
def test_an_error_ends_the_job_with_its_message(tmp_path, job, message):
    result = launch(tmp_path, 2, __file__, job)
    assert result.returncode and message in result.stderr


@needs_mpi
def test_the_command_trains_one_model(tmp_path):
    words = "-m w2rate train corpus.txt -o m.w2r --mpi --json --sample 0 --workers 1"
    result = launch(tmp_path, 2, *words.split(), "--checkpoint", "run.w2r")
    assert result.returncode == 0, result.stderr
    assert result.stdout.count('"history"') == 1
    assert Word2Rate.load(tmp_path / "m.w2r").history[-1].words == 2700


@needs_mpi
@pytest.mark.parametrize(
    ("words", "message"),
    [("- -o m.w2r", "cannot share standard input"), ("corpus.txt -o absent/m.w2r", "absent")],
)
def test_the_command_ends_the_job_on_bad_files(tmp_path, words, message):
    result = launch(tmp_path, 2, "-m", "w2rate", "train", "--mpi", *words.split())
    assert result.returncode and message in result.stderr
    assert "Traceback" not in result.stderr


@needs_mpi
@pytest.mark.skipif(len(getattr(os, "sched_getaffinity", lambda _: ())(0)) < 2, reason="one CPU")
@pytest.mark.parametrize(("binding", "warned"), [("hwthread", True), ("none", False)])
def test_a_rank_that_is_bound_to_one_cpu_says_so(tmp_path, binding, warned):
    code = "import w2rate; w2rate.Word2Rate(mpi=True)"
    result = launch(tmp_path, 1, "-c", code, options=["--bind-to", binding])
    assert not result.returncode
    assert ("<string>:1: LaunchWarning: this rank is bound to 1 of" in result.stderr) == warned


def merged(agreed, copies, rows, most_share=1, states=0):
    """The table of the first rank, after all the ranks' `copies` have merged `rows`."""
    rows, agreed, table = np.array(rows), agreed.copy(), copies[0].copy()
    messages = np.empty((len(copies), len(rows) * (table.shape[1] + 1)), np.float32)
    for copy, message in zip(copies, messages, strict=True):
        list_changes(copy, agreed, rows, message)
    shape = Layout(None, 0, CHAINS["bifop"], states).chain_shape() if states else None
    take_changes(table, agreed, rows, messages.sum(axis=0), most_share, shape)
    np.testing.assert_array_equal(table[rows], agreed[rows])
    return table


@pytest.mark.parametrize("most_share", [1, 0.375])
def test_equal_changes_count_once_and_unrelated_ones_all_count(most_share):
    changes = np.zeros((4, 5, 16), np.float32)  # rank, row, column; row 4 is untouched
    changes[:, 0] = changes[:2, 1] = changes[:1, 2] = np.arange(16)
    changes[:, 3] = np.eye(4, 16)
    agreed = np.ones((5, 16), np.float32)
    shares = np.minimum([1 / 4, 1 / 2, 1, 1, 1], most_share)
    table = merged(agreed, agreed + changes, range(5), most_share)
    np.testing.assert_array_equal(table, agreed + shares[:, None] * changes.sum(axis=0))


@pytest.mark.parametrize("states", [2, 5, 16, 25, 40])
def test_every_kernel_merges_rate_matrices_as_numpy_does(each_kernel, states):
    random = np.random.default_rng(states)
    tables = np.zeros(
        (4, 6, 2, states + 1, padded_size(states)), np.float32
    )  # agreed, then 3 ranks
    rates = random.random((4, 6, 2, states, states)) * (1 - np.eye(states)) * 2 / (states - 1)
    tables[..., :states, :states], tables[..., states, :states] = rates, rates.sum(axis=-2)
    flat, rows = tables.reshape(4, 6, -1), [0, 2, 3, 5]
    changes = (flat[1:] - flat[0])[:, rows].astype(float)
    sums = changes.sum(axis=0)
    shares = np.minimum((changes**2).sum(axis=(0, 2)) / (sums**2).sum(axis=1), 1)
    moved = (flat[0, rows] + shares[:, None] * sums).reshape(tables[0, rows].shape)
    valid = np.maximum(moved[:, :, :-1], 0)
    outflows = valid.sum(axis=2, keepdims=True)
    assert moved.min() < 0 and outflows.max() > 1
    expected = tables[1].copy()
    expected[rows] = np.concatenate([valid, outflows], axis=2) / np.maximum(outflows, 1)
    for _ in each_kernel():
        table = merged(flat[0], flat[1:], rows, states=states)
        np.testing.assert_allclose(table.reshape(expected.shape), expected, atol=1e-5)


def test_busier_rows_merge_more_often():
    periods = merge_periods(np.array([1, 90, 0, 80, 7, 6, 5]), busy=2)
    assert periods.tolist() == [4, 1, 0, 1, 2, 2, 4]


if __name__ == "__main__":
    from mpi4py import MPI

    globals()[f"job_{sys.argv[1]}"](MPI.COMM_WORLD)
