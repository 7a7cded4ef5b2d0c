"""`pretrained=` and `freeze=`, on both models."""

import copy
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
from support import small, topic_sentences
from test_mpi import launch, needs_mpi

from w2rate import Doc2Rate, KeyedVectors, Word2Rate
from w2rate.files.tensor_file import read_file, write_file

FASTTEXT = Path(__file__).parents[1] / "data" / "fasttext" / "ngrams.bin"
SIZE, TOPICS = 12, "abcd"
both = pytest.mark.parametrize("kind", [Word2Rate, Doc2Rate])


def given(words=None):
    """Topic a has the words a0 to a19, and so on. The space is off centre, as GloVe's is."""
    random = np.random.default_rng(0)
    names = [f"{topic}{number}" for number in range(20) for topic in TOPICS]
    rows = np.tile(random.normal(size=(4, SIZE)), (20, 1)) + 0.3 * random.normal(size=(80, SIZE))
    vectors = KeyedVectors(SIZE)
    vectors.add_vectors(list(map(words or str, names)), 5 * rows + 2)
    return vectors


def text(rows=400, more="new"):
    """It has the words 0 to 7 of each topic, and one that is not given, such as anew."""
    random, endings = np.random.default_rng(1), [*range(8), more]
    return [
        " ".join(f"{TOPICS[row % 4]}{endings[i]}" for i in random.integers(9, size=8))
        for row in range(rows)
    ]


def make(kind, pretrained=None, rows=None, **settings):
    settings = {"workers": 1, "min_count": 1, "epochs": 4} | settings
    return kind(rows or text(), pretrained=pretrained or given(), **settings)


def cosine(first, second):
    return float(first @ second / np.linalg.norm(first) / np.linalg.norm(second))


def answers(model):
    texts = ["a1 a15 anew", "b17", "zzz c3"]
    return [model.wv.index_to_key, model.wv.vectors.tolist(), model.embed(texts).tolist()]


@both
@pytest.mark.parametrize("freeze", [False, True])
def test_the_result_is_in_the_given_space(kind, freeze):
    start, model = given(), make(kind, freeze=freeze).train()
    wv = model.wv
    assert model.vector_size == SIZE and len(wv) == 84
    for word in start:
        is_same = wv[word].tobytes() == start[word].tobytes()
        assert is_same == (freeze or int(word[1:]) >= 8)
        assert cosine(wv[word], start[word]) > 0.9
    for topic in TOPICS:
        assert {word[0] for word, _ in start.most_similar(wv[f"{topic}new"], topn=5)} == {topic}
        assert 0.5 < np.linalg.norm(wv[f"{topic}new"]) / np.linalg.norm(start[f"{topic}1"]) < 2


@pytest.mark.parametrize(
    "settings", [{"mode": "cbow"}, {"sg": 1}, {"hs": 1}, {"mode": "cbow+cmow"}, {"form_share": 1}]
)
def test_other_modes(settings):
    model = make(Word2Rate, freeze=True, **settings).train()
    np.testing.assert_array_equal(model.wv[given().index_to_key], given().vectors)
    assert model.wv.most_similar("bnew")[0][0][0] == "b"
    assert model.embed("c15")[:SIZE].any() and np.isfinite(model.score("a1 a15 a2"))


def test_a_word_moves_if_the_text_uses_it_more_than_the_start_did():
    start = given()
    for word in start:
        start.set_vecattr(word, "count", 10**6)
    start.set_vecattr("a19", "count", 5)
    rows = [f"{row} a19 a18" if row[0] == "b" else row for row in text(2000)]
    wv = make(Word2Rate, start, rows).train().wv
    assert wv.most_similar("a19")[0][0][0] == "b" and wv.most_similar("a18")[0][0][0] == "a"


@both
def test_words_that_the_text_lacks_reach_embed(kind):
    model = make(kind).train()
    asked, topics = model.embed(["a15 a16", "c18"]), model.embed([f"{t}1 {t}2" for t in TOPICS])
    assert (asked[:, :SIZE] @ topics[:, :SIZE].T).argmax(axis=1).tolist() == [0, 2]
    np.testing.assert_allclose(model.embed("a15 a16"), asked[0], atol=1e-6)
    np.testing.assert_array_equal(model.embed([iter(["A15", "a16"])])[0], asked[0])
    with pytest.warns(UserWarning, match="knows none of these words"):
        model.embed("zzz")


def test_every_pooling_has_them_and_the_chains_skip_them():
    model = make(Word2Rate).train()
    assert len(model._state.weights.matrices) == len(model._state.weights.targets) + 1 == 37
    pair = model.wv[["a1", "b15"]]
    for pooling, wanted in (("mean", pair.mean(axis=0)), ("final", pair.sum(axis=0))):
        found = model.embed("a1 zzz b15", pooling)
        np.testing.assert_allclose(found[:SIZE], wanted, rtol=1e-5)
        np.testing.assert_array_equal(found[SIZE:], model.embed("a1", pooling)[SIZE:])
    with_it, without = model.embed(["a1 b15", "a1"])
    bag = SIZE + 8  # the words and their peaks
    assert (with_it[:SIZE] != without[:SIZE]).all() and (with_it != without)[SIZE:bag].any()
    np.testing.assert_array_equal(with_it[bag:], without[bag:])
    assert cosine(model.embed_tokens("b15")[0, :SIZE], model.wv["b15"]) > 0.9999


def test_search_finds_by_a_word_that_no_document_has_and_add_keeps_its_vector():
    model = make(Doc2Rate).train()
    for by in ("both", "vectors"):
        assert {row % 4 for row, _ in model.search("c15", by=by)} == {2}
    with pytest.warns(UserWarning, match="nothing was found"):
        assert model.search("c15", by="words") == []
    before, documents = copy.copy(model.wv), model.dv.vectors
    model.add(["c15 c16 unheard"])
    np.testing.assert_array_equal(model.wv[before.index_to_key], before.vectors)
    np.testing.assert_array_equal(model.dv.vectors[:-1], documents)
    assert len(model.wv) == 85 and model.dv.most_similar(400)[0][0] % 4 == 2
    assert model.search("unheard")[0][0] == 400
    assert answers(pickle.loads(pickle.dumps(model))) == answers(model)


def test_frozen_rows_do_not_train_in_doc2rate():
    model = make(Doc2Rate, freeze=True).build_vocab()
    state, first = model._state, model._state.weights.rows.copy()
    moved = (model.train()._state.weights.rows != first).any(axis=1)[state.families.of_word]
    assert moved.tolist() == [word.endswith("new") for word in state.vocabulary.words]


@both
def test_unseen_words_keep_the_vectors_of_fasttext(kind, tmp_path):
    start, rows = KeyedVectors.load_fasttext_format(FASTTEXT), ["the cat runs", "a dog barks"] * 40
    make(kind, FASTTEXT, rows).train().save(tmp_path / "a.w2r")
    model = kind.load(tmp_path / "a.w2r", mmap="r")
    np.testing.assert_array_equal(model.wv["catdog"], start["catdog"])
    assert "barks" in model.wv and "catdog" not in model.wv
    assert model.embed("東京都")[:4].any()


def test_ngrams_of_our_own_model_are_kept_when_that_one_trains_on():
    source = small(topic_sentences(), min_n=2, max_n=3, bucket=50).train()
    unseen = source.wv["unseen"].copy()
    model = make(Word2Rate, source, topic_sentences(seed=1)).train()
    score = model.score(topic_sentences(3))
    source.train(topic_sentences(seed=2))
    np.testing.assert_array_equal(model.wv["unseen"], unseen)
    model.wv.vectors = model.wv.vectors + 1
    np.testing.assert_array_equal(model.score(topic_sentences(3)), score)


@both
def test_a_saved_model_needs_no_vector_file(kind, tmp_path):
    given().save_word2vec_format(vectors := tmp_path / "a.vec")
    model = make(kind, vectors)
    vectors.unlink()
    untrained, path = pickle.dumps(model), tmp_path / "a.w2r"
    model.train().save(path)
    wanted = answers(model)
    assert sum(len(t) for t in read_file(path).tensors.values() if t.shape[1:] == (SIZE,)) == (
        84 + 36 + (400 + 36 + SIZE) * (kind is Doc2Rate)  # each of the other words is there once
    )
    for again in (kind.load(path), kind.load(path, mmap="r"), copy.deepcopy(model)):
        assert answers(again) == wanted
        assert answers(again.fit(text())) == wanted
    assert answers(pickle.loads(untrained).train(text())) == wanted
    model.wv["a15"] = np.ones(SIZE)
    model.save(path)
    assert (kind.load(path).wv["a15"] == 1).all() and answers(kind.load(path).fit(text())) == wanted


@both
def test_it_compacts_and_a_compact_model_is_a_start(kind, tmp_path):
    model, texts = make(kind).train(), ["a1 a15 anew", "b17", "c3"]
    model.compact().save(tmp_path / "a.w2r")
    small = kind.load(tmp_path / "a.w2r", mmap="r")
    assert min(map(cosine, small.embed(texts), model.embed(texts))) > 0.99
    assert not len(read_file(tmp_path / "a.w2r").tensors["start.vectors"])
    assert len(model.compact(50).wv) == 50
    few = model.compact(20)
    asked = " ".join(few.wv.index_to_key[:3])
    assert cosine(few.embed(asked), model.embed(asked)) > 0.99
    for start in (small, tmp_path / "a.w2r"):
        wv = make(kind, start, freeze=True).train().wv
        np.testing.assert_array_equal(wv[small.wv.index_to_key], small.wv.vectors)


@both
@pytest.mark.filterwarnings("ignore:training ended")
@pytest.mark.parametrize("edited", [False, True])
def test_a_start_with_compact_ngrams_saves_and_pickles(kind, edited, tmp_path):
    source = small(topic_sentences(), min_n=2, max_n=3, bucket=97).train().compact().wv
    if edited:  # which widens the words, but not the n-grams
        source["kitten"] = source["cat"]
    model = kind(topic_sentences(), pretrained=source, epochs=1, workers=1).train()
    model.save(tmp_path / "m")
    for twin in (kind.load(tmp_path / "m", "r"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(twin.wv["catdog"], source["catdog"])


@both
def test_a_checkpoint_resumes(kind, tmp_path):
    class Stop:
        def on_epoch_end(self, model):
            if len(model.history) == 2:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        make(kind, freeze=True).train(checkpoint=tmp_path / "a.w2r", callbacks=[Stop()])
    resumed = kind.load(tmp_path / "a.w2r")
    assert len(resumed.history) < 4
    assert answers(resumed.train(text(), resume=True)) == answers(make(kind, freeze=True).train())


def test_an_update_takes_more_words_from_the_start():
    model, start = make(Word2Rate, freeze=True).train(), given()
    rows = [f"{row} {row[0]}15" for row in text(more="later")]
    wv = model.build_vocab(rows, update=True).train(rows).wv
    assert len(wv) == len(set(wv)) == 88 and "a15" in model._state.vocabulary.index
    np.testing.assert_array_equal(wv[start.index_to_key], start.vectors)
    assert start.most_similar(wv["dlater"])[0][0][0] == "d"


def test_integer_tokens_find_the_numerals_of_a_vector_file():
    start = given(lambda word: str(100 * TOPICS.index(word[0]) + int(word[1:])))
    rows = [[100 * (row % 4) + (row // 4 + i) % 8 for i in range(6)] for row in range(200)]
    wv = make(Word2Rate, start, rows, freeze=True).train().wv
    assert len(wv) == 80 and wv[101].tolist() == start["101"].tolist()


def test_a_file_in_alphabetical_order_does_not_mute_its_first_words():
    start = given()
    start.add_vectors([f"z{i}" for i in range(400)], np.ones((400, SIZE)))
    words = sorted(start, reverse=True)
    shuffled = KeyedVectors(SIZE)
    shuffled.add_vectors(words, start[words])
    counts = make(Word2Rate, shuffled).train().wv.get_vecattr
    assert counts("z99", "count") == 1 and counts("a1", "count") > 100
    assert make(Word2Rate, start).train().wv.get_vecattr("a15", "count") > 100


@both
@pytest.mark.filterwarnings("error::w2rate.errors.InputWarning")
def test_lower_case_text_is_not_given_the_vectors_of_slips(kind):
    good, mixed = given(), given(str.upper)
    noise = np.random.default_rng(0).normal(size=(1000 + len(good), SIZE))
    mixed.add_vectors([*(f"w{n}" for n in range(1000)), *good.index_to_key], noise)
    model = make(kind, mixed, freeze=True).train()
    for word in ("a1", "b2", "a15"):  # the text lacks the last
        assert np.corrcoef(model.wv[word], good[word])[0, 1] > 0.99
        np.testing.assert_array_equal(model.wv[word.upper()], good[word])
    np.testing.assert_array_equal(mixed.vectors[len(good) :], noise.astype(np.float32))


@both
def test_a_poor_fit_is_not_silent(kind):
    model = make(kind, given(str.upper), freeze=True).train()
    np.testing.assert_array_equal(model.wv["a1"], given()["a1"])
    assert model.embed("a15")[:SIZE].any()
    with pytest.warns(UserWarning, match=r"only \d\.\d% of the text's tokens"):
        model = make(kind, given(lambda word: word if word == "a1" else f"_{word}")).train()
    assert model.wv.most_similar("b1", restrict_vocab=36)[0][0][0] == "b"
    with pytest.raises(ValueError, match="none of the text's tokens"):
        make(kind, given(lambda word: f"/c/en/{word}")).train()
    with warnings.catch_warnings(action="error"):
        make(kind).build_vocab()


@both
def test_conflicts_are_refused(kind):
    assert make(kind, vector_size=SIZE).vector_size == SIZE
    with pytest.raises(ValueError, match=r"vector_size=100 does not fit .* 12 numbers"):
        make(kind, vector_size=100)
    with pytest.raises(ValueError, match="give pretrained="):
        kind(freeze=True)


@pytest.mark.parametrize("settings", [{"mode": "forward"}, {"mode": "fop"}, {"max_n": 5}])
def test_what_cannot_use_vectors_refuses_before_reading_them(settings):
    with pytest.raises(ValueError, match="pretrained"):
        Word2Rate(pretrained="absent.vec", **settings)


@both
@pytest.mark.parametrize("name", ["start.vectors", "start.rows", "start.centre", "counts"])
def test_a_file_with_a_wrong_table_is_damaged(kind, name, tmp_path):
    metadata, tensors = make(kind, epochs=1).train()._contents()
    write_file(tmp_path / "a.w2r", kind._KIND, metadata, tensors | {name: tensors[name][1:]})
    with pytest.raises(ValueError, match="damaged"):
        kind.load(tmp_path / "a.w2r")


@needs_mpi
def test_mpi_ranks_start_from_one_file(tmp_path):
    start = given()
    start.save_word2vec_format(tmp_path / "a.vec")
    command = "-m w2rate train corpus.txt -o a.w2r --mpi --pretrained a.vec --freeze --workers 1"
    result = launch(tmp_path, 2, *command.split())
    assert result.returncode == 0, result.stderr
    wv = KeyedVectors.load(tmp_path / "a.w2r")
    np.testing.assert_array_equal(wv[start.index_to_key], start.vectors)
    assert len(wv) == 81 and "the" in wv
