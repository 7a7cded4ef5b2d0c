"""Compact models: what they answer, what they cost, and what they refuse."""

import copy
import functools
import pickle
import random
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest
from support import ANIMALS, MODES, SUBWORDS, small, topic_sentences

from w2rate import Doc2Rate, GloVe, KeyedVectors, NotTrainedError, TextClassifier, Word2Rate
from w2rate.cli import main
from w2rate.files.quantised import Quantised, unfolded
from w2rate.files.tensor_file import read_file, write_file
from w2rate.sequences import compact as forward
from w2rate.training.lifecycle import Model
from w2rate.vectors.subwords import Subwords

pytestmark = pytest.mark.filterwarnings("ignore:training ended", "ignore:the model knows none")
TEXT = [[*row, f"rare{number % 7}"] for number, row in enumerate(topic_sentences(150))]
ASKED = [" ".join(row) for row in topic_sentences(6, seed=1)] + [
    "the cats dog zebra zebras",
    "soup",
    "",
]
LONG = " ".join(ASKED * 3)  # more words than a chain reads at once
WINDOWS = {mode: {"mode": mode} for mode in MODES} | {
    "hs": {"mode": "fos+bifop", "hs": 1},
    "hs-subwords": {"mode": "fos", "hs": 1, **SUBWORDS},
    "subwords": {"mode": "fos+bifop", **SUBWORDS},
    "skip-gram": {"mode": "cbow", "sg": 1},
    "split": {"mode": "fop", "split": True},
    "thinned": {"mode": "fos+bifop", "sample": 0.01},
}


def given(size):
    """With words that the text lacks, and fastText's n-grams."""
    words, random = [*ANIMALS[1:], "the", "soup", "cats", "zebra"], np.random.default_rng(0)
    vectors, ngrams = (random.standard_normal((n, size), np.float32) for n in (len(words), 50))
    subwords = Subwords(2, 3, ngrams, fasttext=True)
    return KeyedVectors._from_arrays(words, vectors, np.arange(len(words), 0, -1), subwords)


MAKERS = {name: functools.partial(small, TEXT, **own) for name, own in WINDOWS.items()} | {
    "forward": lambda: small(TEXT, mode="forward", sample=None),
    "documents": lambda: Doc2Rate([[*row, "."] for row in TEXT], vector_size=32, workers=1),
    "pretrained": lambda: small(TEXT, mode="fos+bifop", pretrained=given(9)),
    "pretrained-documents": lambda: Doc2Rate(TEXT, pretrained=given(32), workers=1),
    "glove": lambda: GloVe(TEXT, vector_size=9, workers=1),
}
KINDS = ["fos+bifop", "hs", "hs-subwords", "cbow+cmow", "forward", "documents", "glove"]
KINDS += ["pretrained", "pretrained-documents"]


@functools.cache
def trained(name):
    return MAKERS[name]().train()


def chances(guesses, words):
    found = dict(guesses)
    return [found[word] for word in words]


def answers(model, words=None, asked=(*ASKED, LONG)):
    """Every query's numbers. Those that the mode lacks are left out."""
    words, asked = words or model._state.vocabulary.words, list(asked)
    found = {"wv": model.wv[words]}
    found["cosines"] = model.wv.most_similar(words[0], topn=None)[: len(words)]
    nearest = model.wv.most_similar_batch(words[:1], 2)[0], model.wv.most_similar(words[0], topn=2)
    np.testing.assert_allclose(*([score for _, score in each] for each in nearest), atol=1e-5)
    if isinstance(model, Doc2Rate):
        found |= {"embed": model.embed(asked), "dv": model.dv[model.dv.index_to_key]}
        for by in ("vectors", "words"):
            hits = model.search(asked[0], len(model.dv), by=by)
            found[by] = [score for _, score in sorted(hits, key=str)]
        found["both"] = [score for _, score in model.search(asked[0], 3)]
        found["duplicates"] = [score for *_, score in model.duplicates(0.7)[:3]]
    if isinstance(model, Word2Rate):
        found |= {"score": model.score(asked), "one score": model.score(asked[0])}
        found |= {"embed": model.embed(asked), "one": model.embed(asked[0])}
        found |= {pooling: model.embed(asked, pooling) for pooling in ("final", "mean")}
        found["tokens"] = model.embed_tokens(asked[0] + " cats")
        found["next"] = chances(model.predict_next(asked[0], 10**6), words)
        if model.mode == "forward":
            found["surprise"] = np.concatenate(model.surprise(asked))
            found["loss"] = model.loss(asked[:2])
        else:
            found["blend"] = model.embed(asked[:6], "blend")
            found["gap"] = chances(model.predict(asked[0], asked[1], 10**6), words)
        if model.mode == "forward" or model.epsilon:
            found["rates"] = [model.rate_matrix(word) for word in words]
            found["distribution"] = model.distribution(asked[0])
            assert all(len(some) == 1 for some in model.state_words(1))
    return {name: np.asarray(values, np.float64) for name, values in found.items()}


def assert_near(found, expected, error):
    for name in expected:
        gap = np.linalg.norm(found[name] - expected[name])
        assert gap <= error * np.linalg.norm(expected[name]), name


def tensors_of(model):
    return {name: it.copy() for name, it in unfolded(model._saved_contents()[1]).items()}


@pytest.mark.parametrize("name", MAKERS)
def test_it_answers_as_the_original_does_which_stays_as_it_was(name):
    model = trained(name)
    before, tensors = answers(model), tensors_of(model)
    compact = model.compact()
    assert type(compact) is type(model)
    assert (compact.settings, compact.history) == (model.settings, model.history)
    assert_near(answers(compact), before, 0.06)
    assert_near(answers(model), before, 0)
    np.testing.assert_equal(tensors_of(model), tensors)
    for own in unfolded(compact._contents()[1]).values():
        assert not any(np.shares_memory(own, it) for it in model._contents()[1].values())


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("max_words", [None, 12])
def test_files_pickles_and_copies_give_the_same_answers(name, max_words, tmp_path):
    compact = trained(name).compact(max_words)
    expected, path, kind = answers(compact), tmp_path / "small.w2r", type(compact)
    compact.save(path)
    mapped = kind.load(path, mmap="r", verify=True)
    assert not mapped.wv._rows.codes.flags.writeable
    twins = [kind.load(path), mapped, pickle.loads(pickle.dumps(mapped)), copy.copy(compact)]
    for twin in (*twins, mapped.compact()):
        assert_near(answers(twin), expected, 1e-6)
        for action in (twin.train, twin.fit):
            with pytest.raises(RuntimeError, match=r"is compact.*cannot be trained"):
                action(TEXT)
    np.testing.assert_array_equal(KeyedVectors.load(path, mmap="r").vectors, compact.wv.vectors)


@pytest.mark.parametrize("name", ["pretrained", "pretrained-documents"])
def test_given_words_and_ngrams_are_quantised_too(name):
    model = trained(name)
    compact, texts = pickle.loads(pickle.dumps(model.compact())), ["zebra", "unheard"]
    assert_near({0: compact.wv[texts]}, {0: model.wv[texts]}, 0.03)
    assert_near({0: compact.embed(texts[0])}, {0: model.embed(texts[0])}, 0.03)
    floats = [it for it in compact._contents()[1].values() if it.dtype == np.float32]
    tables = [it for it in floats if it.ndim > 1 and len(it) not in (0, it.shape[1])]
    assert tables
    assert all(isinstance(it, Quantised) for it in tables)
    assert "zebra" not in model.compact(len(model._state.vocabulary)).wv


def test_what_needs_the_weights_is_refused():
    compact = trained("fos+bifop").compact()
    for action in (
        lambda: compact.build_vocab(TEXT, update=True),
        lambda: compact.loss(TEXT),
        lambda: setattr(compact, "form_share", 0.1),
        lambda: trained("documents").compact().add(["a new one"]),
    ):
        with pytest.raises(RuntimeError, match="is compact"):
            action()
    compact.workers = 2
    assert_near(answers(compact), answers(trained("fos+bifop").compact()), 0)
    with pytest.raises(NotTrainedError):
        small(TEXT).build_vocab().compact()
    for bad in (0, -1, 1.5, "3"):
        with pytest.raises((TypeError, ValueError), match="max_words"):
            compact.compact(bad)
    with pytest.raises(TypeError, match="Model has no compact form"):
        Model().compact()


@pytest.mark.parametrize("name", ["fos", "fop", "sos", "fos+bifop", "hs-subwords", "forward"])
def test_rate_matrices_and_distributions_stay_valid(name):
    model = copy.copy(trained(name))
    weights = model._state.weights
    if name == "forward":  # on the edge of what is valid
        weights.push[:] = np.sign(weights.push) * (1 - weights.keep)
    elif weights.matrices is not None:
        rates = weights.rate_rows()
        rates[:, :, :-1] /= rates[:, :, -1:].clip(1e-9)
        rates[:, :, -1] = rates[:, :, :-1].sum(axis=2)
    compact = model.compact()
    for word in compact.wv:
        rates = compact.rate_matrix(word) * (compact.epsilon or 1)
        np.testing.assert_allclose(rates.sum(axis=0), 0, atol=1e-9)
        assert (rates - np.diag(rates.diagonal())).min() >= 0
        assert "fos" in (model.mode, name) or rates.diagonal().min() >= -1 - 1e-6
    assert compact.distribution(LONG).sum() == pytest.approx(1, abs=1e-4)


def test_a_sequence_owes_nothing_to_the_one_before_it():
    compact = trained("forward").compact()
    np.testing.assert_array_equal(compact.embed(ASKED)[1], compact.embed(ASKED[1]))


@pytest.mark.parametrize("name", ["thinned", "hs", "subwords", "fop"])
def test_dropping_words_leaves_the_others_answers_as_they_were(name):
    model = copy.copy(trained(name))
    model.build_vocab([["late"] * 400], update=True)  # so the commonest are not the first rows
    model.train([["late", "cat"]] * 5, epochs=1)
    compact, whole = model.compact(9), model.compact()
    words = compact.wv.index_to_key
    by_count = sorted(model.wv, key=lambda word: -model.wv.get_vecattr(word, "count"))
    assert "late" in words
    assert sorted(words) == sorted(by_count[:9])
    texts = [" ".join(random.Random(seed).sample(words, 6)) for seed in range(9)]
    for query in ("embed", "score"):
        expected, *found = (
            {query: getattr(each, query)(texts)}
            for each in (model, compact, whole, whole.compact(12).compact(9).compact())
        )
        assert_near(found[0], expected, 0.06)
        assert_near(found[2], found[1], 1e-6)  # these share their codes
    assert {word for word, _ in compact.predict("the", "late", 99)} == set(words)


def test_dropped_tokens_of_a_forward_model_become_the_unknown_token():
    """Its counts must be those of a corpus in which they were unknown."""
    model = copy.copy(trained("forward"))
    model.build_vocab([["rare3"] * 300], update=True)
    compact = model.compact(12)
    words = compact.wv.index_to_key
    assert "rare3" in words
    row = {word: number + 2 for number, word in enumerate(words)}
    rows = [[1, 1, *(row.get(word, 0) for word in text), 1] for text in TEXT]
    triples = np.array([each[k : k + 3] for each in rows for k in range(len(each) - 2)])
    keys, counts = np.unique(
        forward._hashes(triples[:, :2]) << np.uint64(32) | triples[:, 2].astype(np.uint64),
        return_counts=True,
    )
    true = dict(zip(keys.tolist(), counts.tolist(), strict=True))
    entries = compact._state.counts.tables[2].unpacked().entries
    assert entries.weights.sum() == model._state.counts.tables[2].entries.weights.sum() > 0
    assert all(weight <= true[key] for key, weight in zip(*map(list, entries), strict=True))

    asked = [["the", word] for word in (*words, "never")]
    surprises = np.array([values[1] for values in compact.surprise(asked)])
    unknown = np.exp(-surprises[-1]) * compact._state.special_counts.unknown_kinds
    ending = np.exp(-compact.surprise([["the"]])[0][1])
    assert np.exp(-surprises[:-1]).sum() + unknown + ending == pytest.approx(1, abs=1e-4)
    dropped = sum(p for word, p in model.predict_next([["the"]], 99)[0] if word not in row)
    assert unknown == pytest.approx(dropped, rel=0.2)


def test_large_counts_lose_their_lightest_entries(monkeypatch):
    monkeypatch.setattr(forward, "LEAST_COUNT_BYTES", 0)
    model = trained("forward")
    compact = model.compact()
    before, after = (
        sum(it.nbytes for name, it in each._state.counts.tensors().items() if "levels" not in name)
        for each in (model, compact)
    )
    assert 0.2 * before < after <= 0.25 * before
    assert compact.loss(TEXT) == pytest.approx(model.loss(TEXT), rel=0.02)


def test_documents_keep_their_exact_copies_and_their_words():
    model = trained("documents")
    compact = model.compact()
    assert compact.duplicates(1) == model.duplicates(1) != []
    assert compact.search(ASKED[:6], by="words") == model.search(ASKED[:6], by="words")
    fewer = model.compact(10)
    word = fewer.wv.index_to_key[-1]
    assert fewer.search(word, by="words") == model.search(word, by="words")
    with pytest.warns(UserWarning, match="nothing was found"):
        assert fewer.search("rare3") == []


@pytest.mark.parametrize("name", KINDS)
def test_one_word_is_enough(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        compact = pickle.loads(pickle.dumps(trained(name).compact(1)))
        assert len(compact.wv) == 1
        if name == "documents":
            # Its one word is ".", which must make no two documents alike but true copies.
            copies = {pair[:2] for pair in trained(name).duplicates(1)}
            assert {pair[:2] for pair in compact.duplicates(0.99)} == copies
        elif isinstance(compact, Word2Rate):
            assert np.isfinite(compact.score("the cat the"))


def test_word_vectors_can_be_edited_and_exported(tmp_path):
    model = copy.copy(trained("subwords"))
    model.wv["added"] = np.ones(9)
    model.wv.set_vecattr("cat", "legs", 4)
    compact = model.compact()
    assert compact.wv.get_vecattr("cat", "legs") == 4
    assert compact.wv.similarity("added", "cats") == pytest.approx(
        model.wv.similarity("added", "cats"), abs=0.03
    )
    compact.wv.save_word2vec_format(tmp_path / "words.bin", binary=True)
    exported = KeyedVectors.load_word2vec_format(tmp_path / "words.bin", binary=True)
    np.testing.assert_array_equal(exported[ANIMALS], compact.wv[ANIMALS])
    before = compact.embed("cat")
    compact.wv["cat"] = compact.wv["soup"]
    compact.save(tmp_path / "edited.w2r")
    assert not np.allclose(compact.embed("cat"), before)
    assert (Word2Rate.load(tmp_path / "edited.w2r").embed("cat") == compact.embed("cat")).all()


@pytest.mark.parametrize("name", ["default", "hs-subwords", "forward", "documents"])
def test_a_large_model_is_small_and_no_query_widens_a_table(name, tmp_path, monkeypatch):
    words = [f"w{number}" for number in range(6000)]
    text = [random.Random(seed).sample(words, 30) for seed in range(60)] + [words]
    settings = {"min_count": 1, "epochs": 1, "workers": 1}
    model = {
        "default": lambda: Word2Rate(text, **settings),
        "hs-subwords": lambda: Word2Rate(text, hs=1, min_n=3, max_n=3, bucket=6000, **settings),
        "forward": lambda: Word2Rate(text, mode="forward", **settings),
        "documents": lambda: Doc2Rate(text, stems=False, **settings),
    }[name]().train()
    large, path = tmp_path / "large.w2r", tmp_path / "small.w2r"
    model.save(large)
    assert main(["compact", str(large), "-o", str(path), "-q"]) == 0
    assert path.stat().st_size <= large.stat().st_size / 4
    assert name != "default" or path.stat().st_size <= 600 * len(words)

    widened, take = [], Quantised.__getitem__

    def watched(table, key):
        rows = take(table, key)
        widened.append(len(table) > 1000 and rows.size > np.prod(table.shape) / 2)
        return rows

    monkeypatch.setattr(Quantised, "__getitem__", watched)
    tracemalloc.start()
    compact = type(model).load(path, mmap="r")
    asked = words[:3], [" ".join(row) for row in text[:3]]
    found = answers(compact, *asked)
    largest = max(trace.size for trace in tracemalloc.take_snapshot().traces)
    tracemalloc.stop()
    assert_near(found, answers(model, *asked), 0.08)
    assert widened
    assert not any(widened)
    assert largest < 4 * 100 * len(words) / 2


def test_models_of_format_1_are_compacted():
    paths = sorted((Path(__file__).parent / "release" / "data").glob("word2rate-*.safetensors"))
    assert len(paths) > 10
    for model in map(Word2Rate.load, paths):
        texts = [model.wv.index_to_key[start : start + 2] for start in range(3)]
        compact = pickle.loads(pickle.dumps(model.compact()))
        assert_near({"embed": compact.embed(texts)}, {"embed": model.embed(texts)}, 0.06)
        np.testing.assert_allclose(compact.score(texts), model.score(texts), atol=0.1)


def test_the_command_keeps_fewer_words_and_refuses_what_it_should(tmp_path, capsys):
    large, path, vectors = (str(tmp_path / name) for name in ("large", "small", "vectors"))
    trained("glove").save(large)
    assert main(["compact", large, "-o", path, "--max-words", "5"]) == 0
    assert "bytes" in capsys.readouterr().err
    assert len(GloVe.load(path).wv) == 5
    assert main(["similar", path, "the"]) == 0
    trained("glove").wv.save(vectors)
    spoilt = bytearray(Path(large).read_bytes())
    spoilt[len(spoilt) // 2] ^= 1
    Path(path).write_bytes(spoilt)
    for source, cause in ((large, "destroy"), (vectors, "vectors alone"), (path, "damaged")):
        assert main(["compact", source, "-o", large]) == 1
        assert cause in capsys.readouterr().err


def spoilt(tensor, chance):
    """Of another shape or type, or with wild values."""
    changes = [
        lambda: tensor[:-1],
        lambda: tensor[..., :-1],
        lambda: np.concatenate([tensor, tensor]),
        lambda: tensor[None],
        lambda: tensor[::-1],
        lambda: tensor * 0,
        lambda: tensor.astype(chance.choice(["u1", "u4", "u8", "i4", "f4", "f8"])),
    ]
    if not tensor.size or chance.random() < 0.4:
        return np.ascontiguousarray(chance.choice(changes)())
    wild = tensor.astype(
        "u4" if tensor.dtype.kind == "u" and chance.random() < 0.3 else tensor.dtype
    )
    values = [np.nan, np.inf, -1, 0, 1e30] if tensor.dtype.kind == "f" else [-1, 0, 3, 200, 2**31]
    wild.flat[chance.randrange(wild.size)] = np.array(chance.choice(values)).astype(wild.dtype)
    return wild


@pytest.mark.parametrize("name", KINDS)
def test_a_damaged_file_is_refused_or_harmless(name, tmp_path, trials=150):
    compact, path, chance = trained(name).compact(14), tmp_path / "small.w2r", random.Random(trials)
    compact.save(path)
    stored, refusals = read_file(path), 0
    for _ in range(trials):
        tensors, metadata = unfolded(stored.tensors), dict(stored.metadata)
        key = chance.choice(sorted(tensors))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if (luck := chance.random()) < 0.05:
                del tensors[key]
            elif luck < 0.1:
                del metadata[chance.choice(sorted(metadata))]
            else:
                tensors[key] = spoilt(tensors[key], chance)
            write_file(path, stored.kind, metadata, tensors)  # with checksums that fit
            try:
                loaded = type(compact).load(path, mmap="r")
                answers(loaded, asked=[" ".join(loaded.wv.index_to_key[:3]), ASKED[0]])
                loaded.compact(5)
            except (ValueError, OverflowError) as error:
                causes = "damaged", "NaN", "overflows", "in the vocabulary"  # words were respelt
                assert any(cause in str(error) for cause in causes), key
                refusals += 1
    assert refusals > trials / 3


@pytest.mark.filterwarnings("ignore:training ended")
def test_a_compact_model_does_not_replace_the_text_of_its_original(tmp_path):
    content = "__label__a the cat dog\n__label__b the soup rice\n" * 20
    (text := tmp_path / "text.txt").write_text(content)
    for model in (small(text).train(), TextClassifier(epochs=1, workers=1).fit(text)):
        with pytest.raises(ValueError, match="would destroy"):
            model.compact().compact().save(text)
    assert text.read_text() == content
    copied = small(text).train().compact()
    text.unlink()
    assert str(tmp_path).encode() not in pickle.dumps(copied)
