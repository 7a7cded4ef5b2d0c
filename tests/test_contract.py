"""What every model promises. A new model joins by one entry in MODELS."""

import copy
import hashlib
import json
import multiprocessing
import os
import pickle
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import ANIMALS, SUBWORDS, On, output_of, topic_sentences

from w2rate import Doc2Rate, GloVe, KeyedVectors, NotTrainedError, TextClassifier, Word2Rate
from w2rate.files.tensor_file import read_file, write_file
from w2rate.util.progress import Progress

TEXT = topic_sentences()
QUERIES = ["the cat dog", "soup and rice", ""]


@dataclass
class Embedder:
    kind: type
    settings: dict
    called_by_workers: str

    def make(self, *sentences, **settings):
        common = {"vector_size": 8, "min_count": 1, "epochs": 2, "workers": 1}
        return self.kind(*sentences, **common | self.settings | settings)

    def fit(self, model, text=TEXT):
        return model.fit(text)

    def train_more(self, model, epochs):
        return model.train(TEXT[1:], epochs=epochs)

    def answers(self, model):
        words, cosines = zip(*model.most_similar("cat"), strict=True)
        parts = [model.wv.vectors, cosines, [model.wv.key_to_index[word] for word in words]]
        if self.kind is Word2Rate:
            parts += [model.embed(QUERIES), model.score(QUERIES), model.embed_tokens(QUERIES[1])]
        if self.kind is Doc2Rate:  # blank lines move the keys, but not the cosines
            parts += [model.embed(QUERIES), [hit[1] for hit in model.search("cat", by="vectors")]]
        return np.concatenate([np.ravel(part) for part in parts])


class Classifier(Embedder):
    def fit(self, model, text=TEXT):
        labels = [sentence[1] in ANIMALS for sentence in TEXT]
        return model.fit(text, labels[: len(text)] if isinstance(text, list) else labels)

    def train_more(self, model, epochs):
        return self.fit(model.set_params(epochs=epochs, seed=model.seed + 1))

    def answers(self, model):
        return model.predict_proba(QUERIES).ravel()


def word2rate(**settings):
    return Embedder(Word2Rate, {"sample": 0} | settings, "w2rate.model.fit.plan.Plan.chunk")


MODELS = {
    "default": word2rate(),
    "fop": word2rate(mode="fop"),
    "sg": word2rate(sg=1),
    "hs": word2rate(hs=1),
    "subwords": word2rate(**SUBWORDS),
    "forward": Embedder(
        Word2Rate, {"mode": "forward"}, "w2rate.model.forward.events.Events.stretch"
    ),
    "glove": Embedder(GloVe, {}, "w2rate.glove.job.fit_pairs"),
    "documents": Embedder(Doc2Rate, {}, "w2rate.documents.job.Tally"),
    "classifier": Classifier(TextClassifier, {"bucket": 97}, "w2rate.classifier.softmax.Tally"),
}
embedders = pytest.mark.parametrize("name", [n for n in MODELS if type(MODELS[n]) is Embedder])
pytestmark = pytest.mark.usefixtures("no_thread_is_left")


@pytest.fixture(params=MODELS)
def name(request):
    return request.param


@pytest.fixture
def entry(name):
    return MODELS[name]


@pytest.fixture
def model(entry):
    return entry.fit(entry.make())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.w2r"


@pytest.fixture
def no_thread_is_left():
    yield
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("w2rate")]


def digest(name, model):
    return hashlib.sha256(MODELS[name].answers(model).tobytes()).hexdigest()


def digests(seed=1):
    return {name: digest(name, entry.fit(entry.make(seed=seed))) for name, entry in MODELS.items()}


def digest_of_mapped(name, path):
    return digest(name, MODELS[name].kind.load(path, mmap="r"))


# Input


def test_an_untrained_model_says_what_to_call(entry, path):
    for action in (entry.answers, lambda model: model.save(path)):
        with pytest.raises(NotTrainedError, match=r"(train|fit)\(\)") as caught:
            action(entry.make())
        # scikit-learn's NotFittedError, which the classifier also raises, is an AttributeError.
        swallowed = KeyError if isinstance(entry, Classifier) else KeyError | AttributeError
        assert not isinstance(caught.value, swallowed)
    assert not path.exists()


@pytest.mark.parametrize(
    "bad", [{"epochs": 0}, {"alpha": -1}, {"workers": 0}, {"seed": "1"}, {"encoding": "hex"}]
)
def test_a_bad_setting_fails_at_construction(entry, bad):
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        entry.make(**bad)


def test_strings_and_one_pass_iterators_train_as_token_lists_do(entry, model):
    for text in (list(map(" ".join, TEXT)), iter(TEXT), map(" ".join, TEXT), (s for s in TEXT)):
        assert_array_equal(entry.answers(entry.fit(entry.make(), text)), entry.answers(model))


@pytest.mark.parametrize("row", [None, float("nan"), {"text": "a b"}, b"a b", 7, ["a", None]])
def test_a_bad_row_is_named_and_costs_nothing(entry, model, row):
    before = entry.answers(model)
    with pytest.raises((TypeError, ValueError), match=r"row 4[01]\b"):
        entry.fit(model, [*TEXT[:40], row, *TEXT[41:]])
    assert_array_equal(entry.answers(model), before)


@pytest.mark.parametrize("text", [[], ["", " "], {"a": "b"}, b"the cat", 3], ids=repr)
def test_a_corpus_with_no_sentences_is_refused_and_costs_nothing(entry, model, text):
    before = entry.answers(model)
    with pytest.raises((TypeError, ValueError)):
        entry.fit(model, text)
    assert_array_equal(entry.answers(model), before)


@embedders
def test_a_flat_list_of_words_is_refused(entry, model):
    before = entry.answers(model)
    with pytest.raises(ValueError, match="nothing to train on"):
        model.fit([word for sentence in TEXT for word in sentence])
    assert_array_equal(entry.answers(model), before)


@embedders
def test_an_empty_vocabulary_gives_the_tokens_the_top_count_and_min_count(entry):
    with pytest.raises(ValueError, match=r"720 tokens.*120.*min_count=500"):
        entry.make(TEXT, min_count=500).train()


@embedders
def test_a_file_trains_as_its_lines_do(entry, model, tmp_path):
    file = tmp_path / "corpus.txt"
    file.write_bytes(b"\xef\xbb\xbf" + "\r\n\r\n".join(map(" ".join, TEXT)).encode())
    with open(file, encoding="utf-8-sig") as stream:
        closed_by_now = entry.make(stream)
    for other in (entry.make(str(file)), entry.make(corpus_file=file), closed_by_now):
        assert_array_equal(entry.answers(other.train()), entry.answers(model))


@embedders
def test_a_missing_file_fails_at_construction_and_bad_bytes_name_the_cure(entry, tmp_path):
    file = tmp_path / "latin.txt"
    with pytest.raises(FileNotFoundError, match=r"latin\.txt"):
        entry.make(file)
    file.write_bytes("un café noir\n".encode("latin-1") * 9)
    with pytest.raises(ValueError, match=r"latin\.txt.*encoding="):
        entry.make(file).train()
    assert "café" in entry.make(file, encoding="latin-1").train().wv


def test_a_column_array_is_read_as_texts():
    texts = [" ".join(sentence) for sentence in TEXT]
    column, labels = np.array(texts, object)[:, None], [row[1] in ANIMALS for row in TEXT]
    model = MODELS["default"].make(TEXT).train()
    assert_array_equal(model.embed(column), model.embed(texts))
    assert_array_equal(model.score(column), model.score(texts))
    make = MODELS["classifier"].make
    expected = make().fit(texts, labels).predict_proba(texts)
    assert_array_equal(make().fit(column, labels).predict_proba(column), expected)
    with pytest.warns(UserWarning, match="list of one string"):
        make().fit(column.tolist(), labels)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("query", ["embed", "score"])
def test_a_query_with_no_known_word_gives_a_warning(query):
    ask = getattr(MODELS["default"].make(TEXT).train(), query)
    for unknown in ("THE CAT", [["the cat"]], ["THE CAT", ""] * 2000):
        with pytest.warns(UserWarning, match="knows none of these words") as caught:
            assert not np.any(ask(unknown))
        assert caught[0].filename == __file__
    for fine in ("", [], ["THE CAT"] * 3000 + ["cat"]):
        ask(fine)


# Stopping


class Planted(Exception):
    pass


def fail(*_):
    raise Planted


def test_an_error_in_the_corpus_reaches_the_caller(entry):
    class Corpus:
        def __iter__(self):
            yield from TEXT[:50]
            fail()

    with pytest.raises(Planted):
        entry.fit(entry.make(workers=2), Corpus())


def test_an_error_in_a_worker_reaches_the_caller(entry, monkeypatch):
    model = entry.make(workers=2)
    with monkeypatch.context() as patch, pytest.raises(Planted):
        patch.setattr(entry.called_by_workers, fail)
        entry.fit(model)
    assert np.isfinite(entry.answers(entry.fit(model))).all()


@embedders
@pytest.mark.parametrize("event", ["train_begin", "epoch_begin", "epoch_end", "train_end"])
def test_an_error_in_a_callback_reaches_the_caller(entry, event):
    model = entry.make(TEXT, workers=2)
    with pytest.raises(Planted):
        model.train(callbacks=[On(**{event: fail})])
    if event.endswith("begin"):
        with pytest.raises(NotTrainedError):
            entry.answers(model)
    assert np.isfinite(entry.answers(entry.train_more(model, 1))).all()


@pytest.fixture
def ctrl_c_during_training(monkeypatch):
    """Arms a real SIGINT, which comes shortly after the next report of progress."""
    timer = threading.Timer(0.01, signal.raise_signal, [signal.SIGINT])
    yield lambda: monkeypatch.setattr(Progress, "update", lambda *_: timer.ident or timer.start())
    timer.cancel()


def test_ctrl_c_stops_every_thread_and_leaves_a_model_to_save(entry, path, ctrl_c_during_training):
    model = entry.fit(entry.make(workers=2))
    ctrl_c_during_training()
    with pytest.raises(KeyboardInterrupt):
        entry.train_more(model, 20_000)
    model.save(path)
    assert np.isfinite(entry.answers(model)).all()
    assert_array_equal(entry.answers(entry.kind.load(path)), entry.answers(model))


@embedders
def test_callbacks_come_in_order_and_see_the_present_vectors(entry):
    events, cosines = [], []
    names = ("train_begin", "epoch_begin", "epoch_end", "train_end")
    recorder = On(**{name: lambda _, name=name: events.append(name) for name in names})
    asker = On(epoch_end=lambda model: cosines.append(model.most_similar("cat", topn=None)))
    model = entry.make(TEXT, callbacks=[recorder, asker]).train()
    assert events == [names[0], *names[1:3], *names[1:3], names[3]]
    assert abs(np.array(cosines)).max() < 1.0001 and (cosines[0] != cosines[1]).any()
    assert_array_equal(cosines[1], model.most_similar("cat", topn=None))


@embedders
@pytest.mark.parametrize("method", ["train", "fit"])
def test_training_cannot_start_inside_training(entry, method):
    again = On(epoch_end=lambda model: getattr(model, method)(TEXT))
    with pytest.raises(RuntimeError, match="is training"):
        entry.make(TEXT, callbacks=[again]).train()


def test_training_cannot_start_while_the_corpus_is_read(entry):
    model = entry.make()

    def rows():
        with pytest.raises(RuntimeError, match="is training"):
            entry.fit(model)
        yield from TEXT

    assert_array_equal(
        entry.answers(entry.fit(model, rows())), entry.answers(entry.fit(entry.make()))
    )


@embedders
def test_a_run_cut_mid_epoch_resumes_to_the_same_model(entry, model, path, monkeypatch):
    monkeypatch.setattr("w2rate.glove.job._CHUNK_FLOATS", 512)
    monkeypatch.setattr("w2rate.documents.job._CHUNK_PASSAGES", 30)
    save = entry.kind._save_checkpoint

    def save_and_crash(model, path):
        save(model, path)
        if model.history and model._state.schedule.chunks:
            raise Planted

    with monkeypatch.context() as patch, pytest.raises(Planted):
        patch.setattr(entry.kind, "_save_checkpoint", save_and_crash)
        entry.make(TEXT).train(checkpoint=path, checkpoint_seconds=0)
    assert "vectors" not in read_file(path).tensors  # training did not wait for a read-out
    assert_array_equal(KeyedVectors.load(path).vectors, entry.kind.load(path).wv.vectors)
    with pytest.raises(ValueError, match="this one differs"):
        entry.kind.load(path).train(TEXT[1:], resume=True)
    resumed, unbroken = entry.kind.load(path).train(TEXT, resume=True), entry.make(TEXT).train()
    assert_array_equal(entry.answers(resumed), entry.answers(unbroken))
    assert [epoch.loss for epoch in resumed.history] == [epoch.loss for epoch in unbroken.history]


@embedders
@pytest.mark.parametrize("damage", [{"loss": "low"}, {"samples": -1}, {"seconds": None}], ids=str)
def test_a_damaged_history_is_refused_on_load(entry, model, path, damage):
    metadata, tensors = model._contents()
    metadata["history"][0] |= damage
    write_file(path, entry.kind._KIND, metadata, tensors)
    with pytest.raises(ValueError, match="damaged"):
        entry.kind.load(path)


# The model's word vectors


@embedders
def test_vectors_that_a_callback_keeps_never_change(entry):
    def look(wv):
        return np.append(wv.vectors, wv.get("catfish", []))

    kept = []
    keeper = On(epoch_end=lambda model: kept.append((model.wv, look(model.wv))))
    entry.train_more(entry.make(TEXT, callbacks=[keeper]).train(), 1)
    assert len(kept) == 3
    for wv, seen in kept:
        assert_array_equal(look(wv), seen)


def test_ngrams_are_not_copied_for_vectors_that_nobody_kept(monkeypatch):
    monkeypatch.setattr("w2rate.vectors.subwords.Subwords.detach", lambda _: pytest.fail("copied"))
    asker = On(epoch_end=lambda model: model.most_similar("catfish"))
    assert len(MODELS["subwords"].make(TEXT, callbacks=[asker]).train().history) == 2


@embedders
def test_callbacks_and_progress_can_be_assigned_after_loading(entry, model, path, capsys):
    model.save(path)
    loaded, seen = entry.kind.load(path), []
    loaded.callbacks, loaded.progress = [On(epoch_end=seen.append)], True
    entry.train_more(loaded, 2)
    assert seen == [loaded] * 2 and "100%" in capsys.readouterr().err
    with pytest.raises(TypeError, match="a callback is"):
        loaded.callbacks = [print]


@embedders
def test_a_method_of_wv_is_pointed_to(model):
    with pytest.raises(AttributeError, match=r"use model\.wv\.doesnt_match"):
        model.doesnt_match(["cat", "dog"])


@pytest.mark.parametrize("role", ["corpus", "folder", "held_out"])
def test_a_checkpoint_never_replaces_the_text(tmp_path, role):
    (file := tmp_path / "text.txt").write_text("the cat dog\n")
    model = MODELS["default"].make({"corpus": file, "folder": tmp_path}.get(role, TEXT))
    with pytest.raises(ValueError, match="would destroy"):
        model.train(checkpoint=file, held_out=file if role == "held_out" else None)
    assert file.read_text() == "the cat dog\n"


@embedders
def test_saving_never_replaces_the_corpus(entry, tmp_path):
    text, content = tmp_path / "text.txt", "\n".join(map(" ".join, TEXT))
    text.write_text(content)
    with pytest.raises(ValueError, match="would destroy"):
        entry.make(text).train().save(text)
    assert text.read_text() == content
    with pytest.raises(ValueError, match="would destroy"):
        entry.make(tmp_path).train().save(text)
    assert text.read_text() == content


@embedders
@pytest.mark.parametrize("pattern", ["", "*"], ids=["folder", "glob"])
def test_models_and_checkpoints_beside_the_text_are_not_read_as_text(entry, tmp_path, pattern):
    for part in range(2):
        (tmp_path / f"{part}.txt").write_text("\n".join(map(" ".join, TEXT[part::2])))
    answers = []
    for _ in range(2):
        model = entry.make(tmp_path / pattern).train(checkpoint=tmp_path / "run")
        model.save(tmp_path / "model.w2r")
        answers.append(entry.answers(model))
    assert_array_equal(*answers)


@pytest.mark.filterwarnings("error")
def test_replacing_an_unfinished_checkpoint_gives_a_warning(path):
    def crash(model):
        raise OSError

    make = MODELS["default"].make
    with pytest.raises(OSError):
        make(TEXT).train(checkpoint=path, callbacks=[On(epoch_end=crash)])
    with pytest.warns(UserWarning, match="holds an unfinished run") as caught:
        make(TEXT).train(checkpoint=path)
    assert caught[0].filename == __file__
    make(TEXT).train(checkpoint=path)


@embedders
@pytest.mark.parametrize("edited", [False, True])
def test_reordered_words_are_neither_used_nor_saved(entry, model, path, edited):
    before, wv = entry.answers(model), model.wv
    wv.index_to_key.reverse()
    if edited:
        wv._prepare_edit(len(wv))
    uses = [model.save, wv.save, wv.save_word2vec_format, wv.save_projector]
    uses += [lambda _: wv["cat"], lambda _: wv.most_similar(np.ones(8)), lambda _: pickle.dumps(wv)]
    for use in uses:
        with pytest.raises(ValueError, match="no longer fit their vectors"):
            use(path)
    assert not path.exists()
    wv.index_to_key.reverse()
    assert_array_equal(entry.answers(model), before)


@embedders
def test_reordering_the_words_of_wv_does_not_reach_later_training(entry, model):
    twin = copy.deepcopy(model)
    model.wv.index_to_key.reverse()
    assert_array_equal(*(entry.answers(entry.train_more(each, 1)) for each in (model, twin)))


def test_a_hidden_checkpoint_may_lie_in_the_corpus_folder(tmp_path):
    (tmp_path / "text.txt").write_text("the cat dog\n")
    (tmp_path / ".run").touch()
    MODELS["default"].make(tmp_path).train(checkpoint=tmp_path / ".run")
    assert len(Word2Rate.load(tmp_path / ".run").history) == 2


@embedders
def test_wv_cannot_be_replaced(model):
    with pytest.raises(AttributeError, match=r"cannot be replaced.*model\.wv\[word\]"):
        model.wv = KeyedVectors(8)


@embedders
def test_edits_to_wv_are_saved_and_give_the_same_answers_after_loading(entry, model, path):
    entry.answers(model)  # fills the caches
    model.wv["cat"], model.wv["zebra"] = np.arange(8), -np.ones(8)
    model.save(path)
    loaded = entry.kind.load(path)
    assert_array_equal(loaded["cat"], np.arange(8))
    assert_array_equal(entry.answers(loaded), entry.answers(model))


@embedders
def test_training_warns_that_it_leaves_edits_behind(entry, model):
    twin, edited = copy.deepcopy(model), model.wv
    edited["cat"] = edited["zebra"] = np.ones(8)
    with pytest.warns(UserWarning, match="wv was edited") as caught:
        entry.train_more(model, 1)
    assert caught[0].filename == __file__
    assert_array_equal(entry.answers(model), entry.answers(entry.train_more(twin, 1)))
    assert "zebra" in edited and "zebra" not in model


def test_adding_words_warns_that_it_leaves_edits_behind():
    model = MODELS["default"].make(TEXT).train()
    model.wv.set_vecattr("cat", "legs", 4)
    with pytest.warns(UserWarning, match="wv was edited"):
        model.build_vocab(["a zebra"], update=True)


# Repeating, files and copies


def test_one_worker_repeats_bit_for_bit_in_another_process():
    code = "import json, test_contract; print(json.dumps(test_contract.digests()))"
    here = digests()
    assert json.loads(output_of(code, PYTHONHASHSEED="12345")) == here
    assert not set(digests(seed=2).values()) & set(here.values())


@pytest.mark.parametrize("mmap", [None, "r", "c"])
def test_a_saved_model_is_one_file_that_loads_and_trains_on(entry, model, path, mmap):
    model.save(path)
    assert os.listdir(path.parent) == [path.name]
    path = path.rename(path.with_name("renamed"))
    saved, loaded = path.read_bytes(), entry.kind.load(str(path), mmap=mmap)
    assert_array_equal(entry.answers(loaded), entry.answers(model))
    for each in (model, loaded):
        entry.train_more(each, 1)
    assert_array_equal(entry.answers(loaded), entry.answers(model))
    assert path.read_bytes() == saved


def test_a_mapped_model_can_be_saved_over_its_own_file(entry, model, path):
    model.save(path)
    mapped = entry.kind.load(path, mmap="r")
    mapped.save(path)
    for each in (mapped, entry.kind.load(path)):
        assert_array_equal(entry.answers(each), entry.answers(model))


@embedders
def test_a_models_file_also_opens_as_word_vectors(model, path):
    model.save(path)
    vectors = KeyedVectors.load(path)
    assert vectors.index_to_key == model.wv.index_to_key
    assert_array_equal(vectors.vectors, model.wv.vectors)


def test_a_failed_save_leaves_the_earlier_file(entry, model, path, monkeypatch):
    model.save(path)
    saved = path.read_bytes()
    entry.train_more(model, 1)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(Planted):
        model.save(path)
    assert path.read_bytes() == saved and os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "truncated"),
        (lambda data: data[:100], "truncated"),
        (lambda data: b"", "empty"),
        (lambda data: pickle.dumps({"not": "ours"}), "pickle"),
        (lambda data: data.replace(b'"format_version":"2"', b'"format_version":"9"'), "newer"),
    ],
    ids=["end", "header", "empty", "foreign", "newer"],
)
def test_a_truncated_foreign_or_newer_file_is_refused(entry, model, path, damage, message):
    model.save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=rf"model\.w2r.*{message}"):
        entry.kind.load(path)


def test_a_flipped_weight_is_refused_on_a_plain_load_and_on_request_when_mapped(entry, model, path):
    model.save(path)
    data = bytearray(path.read_bytes())
    data[8 + int.from_bytes(data[:8], "little")] ^= 1
    path.write_bytes(data)
    for options in ({}, {"mmap": "r", "verify": True}):
        with pytest.raises(ValueError, match=r"model\.w2r is damaged.*checksum"):
            entry.kind.load(path, **options)


def test_another_kind_of_model_is_refused(entry, model, path):
    model.save(path)
    for other in {other.kind for other in MODELS.values()} - {entry.kind}:
        with pytest.raises(ValueError, match="holds a saved"):
            other.load(path)


@pytest.mark.parametrize("mapped", [False, True])
@pytest.mark.parametrize(
    "duplicate",
    [copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model, 5))],
    ids=["copy", "deepcopy", "pickle"],
)
def test_a_copy_is_equal_and_trains_apart(entry, model, path, duplicate, mapped):
    if mapped:
        model.save(path)
        model = entry.kind.load(path, mmap="r")
    before, twin = entry.answers(model), duplicate(model)
    assert_array_equal(entry.answers(twin), before)
    assert (entry.answers(entry.train_more(twin, 1)) != before).any()
    assert_array_equal(entry.answers(model), before)
    assert_array_equal(entry.answers(entry.train_more(model, 1)), entry.answers(twin))


@embedders
def test_generators_and_callbacks_are_neither_saved_nor_pickled(entry, path):
    model = entry.make((s for s in TEXT), callbacks=[On(train_end=lambda _: None)]).train()
    model.save(path)
    for other in (entry.kind.load(path), pickle.loads(pickle.dumps(model))):
        with pytest.raises(ValueError, match=r"no corpus.*train\(sentences\)"):
            other.train()


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


def test_processes_share_one_mapped_file_or_take_a_pickled_model(name, model, path, processes):
    model.save(path)
    jobs = [processes.submit(digest_of_mapped, name, path) for _ in range(2)]
    jobs.append(processes.submit(digest, name, model))
    assert {job.result() for job in jobs} == {digest(name, model)}


def test_threads_may_make_the_first_queries_at_once(name, entry, model):
    fresh, barrier = entry.fit(entry.make()), threading.Barrier(4)

    def ask(_):
        barrier.wait()
        return {digest(name, fresh) for _ in range(3)}

    with ThreadPoolExecutor(4) as pool:
        assert set().union(*pool.map(ask, range(4))) == {digest(name, model)}
