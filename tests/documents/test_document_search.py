import math
import random
from itertools import combinations

import numpy as np
import pytest
from collection import PLURALS, TICKETS, keys_of, topics, trained
from numpy.testing import assert_allclose, assert_array_equal

from w2rate.documents import duplicates, search
from w2rate.documents.model import Doc2Rate
from w2rate.documents.reading import TaggedDocument
from w2rate.files.tensor_file import write_file

pytestmark = pytest.mark.filterwarnings("error")


def random_texts(count=80, seed=0):
    draw = random.Random(seed)
    words, odds = [f"w{n}" for n in range(60)], [1 / (n + 1) for n in range(60)]
    return [draw.choices(words, odds, k=draw.randint(1, 25)) for _ in range(count)]


def bm25(texts, query):
    mean = np.mean([len(text) for text in texts])
    scores = np.zeros(len(texts))
    for word in query:
        counts = np.array([text.count(word) for text in texts])
        holders = np.count_nonzero(counts)
        rarity = math.log(1 + (len(texts) - holders + 0.5) / (holders + 0.5))
        scores += rarity * counts / (counts + [1.2 * (0.25 + 0.75 * len(t) / mean) for t in texts])
    return scores


def standard(scores):
    return (scores - scores.mean()) / scores.std()


def assert_search_by_hand(model, texts, by, among=None):
    """`texts` are by key. The search comes first, as `dv` would merge the changes."""
    queries = [*(text[:5] for text in random_texts(12, seed=1)), ["w0"], ["w1", "w2"]]
    found, vectors = model.search(queries, 6, by=by, among=among), model.dv[list(texts)]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    places = {key: place for place, key in enumerate(texts)}
    allowed = np.array([among is None or key in among for key in texts])
    for query, hits in zip(queries, found, strict=True):
        cosines, matches = vectors @ model.infer_vector(query), bm25(list(texts.values()), query)
        scores = {"vectors": cosines, "words": matches}.get(
            by, (standard(cosines) + standard(matches)) / 2
        )
        scores[~allowed] = -np.inf
        whole = allowed & np.array([set(query) <= set(text) for text in texts.values()])
        if by != "vectors" and whole.any():
            scores[whole] += max(0, scores[~whole].max() - scores[whole].min() + 1e-3)
        ranked = np.sort(scores[scores > (0 if by == "words" else -np.inf)])[::-1]
        assert_allclose([score for _, score in hits], ranked[:6], atol=1e-4)
        assert_allclose(scores[[places[key] for key in keys_of(hits)]], ranked[:6], atol=1e-4)


@pytest.mark.parametrize("by", search.SIGNALS)
def test_search_equals_scoring_every_document_by_hand(by, monkeypatch):
    monkeypatch.setattr(search, "TEXTS_AT_ONCE", 7)
    texts = dict(enumerate(random_texts(600)))
    model = trained(texts)
    assert_search_by_hand(model.compact(), texts, by)
    for among in (None, range(0, 600, 2), range(0, 600, 40)):
        assert_search_by_hand(model, texts, by, among)
        for start, count in ((500, 150), (20, 5), (40, 1)):  # segments, each with dead rows
            more = dict(enumerate(random_texts(count, seed=len(texts) + start), start))
            texts |= more
            model.add(more).search("w1")
            model.remove(gone := random.Random(start).sample(list(texts), 3))
            texts = {key: text for key, text in texts.items() if key not in gone}
        assert_search_by_hand(model, texts, by, among)


def test_word_matches_are_a_mix_of_bm25_on_words_and_on_families():
    def spelt(tokens):  # four forms each of 15 words
        return ["abcdefghijklmno"[int(w[1:]) // 4] * 7 + "wxyz"[int(w[1:]) % 4] for w in tokens]

    texts = list(map(spelt, random_texts()))
    model, stems = trained(texts), [[word[:7] for word in text] for text in texts]
    for query in (spelt(text) for text in random_texts(30, seed=1)):
        scores = 0.25 * bm25(texts, query) + 0.75 * bm25(stems, [word[:7] for word in query])
        partial = [row for row, text in enumerate(texts) if not set(query) <= set(text)]
        found = dict(model.search([query], 80, by="words")[0])
        assert_allclose([found.get(row, 0) for row in partial], scores[partial], 1e-4)


def test_any_form_matches_and_the_form_asked_for_matches_best():
    model = trained(["the lamp is on", "the lamps are on", *PLURALS])
    for query, expected in (("lamp", [0, 1]), ("lamps", [1, 0])):
        (first, high), (second, low) = model.search(query, by="words")
        assert [first, second] == expected and high > 1.3 * low


def test_a_code_or_a_rare_name_comes_first():
    codes = [f"cat dog {'soup ' * 30 * (row == 3)}KX-{row}" for row in range(9)]
    model = trained([*topics(), *codes, *TICKETS])
    for query, key in {
        "KX-3": 203,
        "xj9000": 212,
        "Christopherson": 215,
        "christopher": 216,
    }.items():
        assert model.search(query, topn=1)[0][0] == key


def test_training_finds_documents_that_lack_the_word():
    texts = topics()

    def on_topic(**settings):
        found = keys_of(trained(texts, **settings).search("horse", 200, by="vectors"))
        return [key % 2 for key in found if "horse" not in texts[key]][:30].count(0)

    assert on_topic(epochs=20) >= 28 and on_topic(alpha=1e-9) < 20


@pytest.mark.parametrize("by", search.SIGNALS)
@pytest.mark.parametrize("query", ["zebra", "", "?!"])
def test_a_query_with_no_known_word_finds_nothing_and_says_so(query, by):
    model = trained()
    with pytest.warns(UserWarning, match="nothing was found") as caught:
        assert model.search(query, by=by) == []
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="nor for 1 more"):
        assert list(map(len, model.search([query, "card", query], 1, by=by))) == [0, 1, 0]


def test_the_shape_of_an_answer_follows_the_question():
    model = trained()
    assert model.search([]) == [] and model.embed([]).shape == (0, 32)
    assert keys_of(model.search("Card")) == keys_of(model.search([["card"]])[0])
    assert len(model.search("card", topn=99)) == len(TICKETS)
    assert model.search("card", 0) == [] and model.search(["card"], 0, by="words") == [[]]
    assert_array_equal(model.embed("my card"), model.infer_vector(iter(["my", "card", "qq"])))
    with pytest.warns(UserWarning, match="knows none of these words"):
        assert not model.embed("zebra").any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.search("card", topn=-1), "topn"),
        (lambda model: model.search("card", by="bm25"), "by must be one of"),
        (lambda model: model.search(["card", None]), "row 1"),
        (lambda model: model.embed({"text": "card"}), "not dict"),
        (lambda model: model.duplicates(0), "threshold"),
        (lambda model: model.duplicates(90), "threshold"),
        (lambda model: model.duplicates(by="words"), "by must be one of"),
    ],
)
def test_a_bad_question_is_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(trained())


@pytest.mark.parametrize("by", search.SIGNALS)
@pytest.mark.parametrize("among", [range(0, 200, 3), np.arange(0, 300, 40), {7}, []])
def test_among_restricts_before_the_top_is_cut_and_keeps_the_order(by, among):
    texts = random_texts(200)
    model = trained(texts[:150]).add(texts[150:]).remove([0, 3, 151])
    for query in ("w3 w50 w44", "w7 w1"):
        expected = [hit for hit in model.search(query, 999, by=by) if hit[0] in list(among)][:4]
        assert keys_of(model.search(query, 4, by=by, among=among)) == keys_of(expected)
    hits, full = (
        dict(model.search("w58 w57 w56 w55", 999, by=by, among=it)) for it in (among, None)
    )
    assert hits == pytest.approx({key: full[key] for key in hits}, abs=1e-4)


@pytest.mark.parametrize(
    ("among", "message"), [(np.ones(10, bool), "mask"), ([1.0], "not 1.0"), (["3"], r"int\(\)")]
)
def test_among_takes_keys(among, message):
    with pytest.raises(TypeError, match=message):
        trained().search("card", among=among)


# Adding


def test_added_documents_are_found_by_their_new_words_and_old_vectors_stay():
    model, more = (
        trained(min_count=2),
        ["Zebra quagga", "", "The declined card of an okapi", "Cárd"],
    )
    old, before = model.dv, model.dv.vectors.copy()
    assert model.add(more) is model and len(old) == 10
    assert_array_equal(model.dv.vectors[:10], before)
    assert_allclose(model.dv.vectors[10:], model.embed(more), atol=1e-6)
    for by in search.SIGNALS:
        assert model.search("quagga", by=by)[0][0] == 10
    assert model.search("okapi")[0][0] == 12 and model.dv.most_similar(12)[0][0] in (3, 4, 5)
    assert_array_equal(model.wv["cárd"], model.wv["card"])


def test_adding_keeps_every_word_whatever_bounded_the_first_count(monkeypatch):
    monkeypatch.setattr("w2rate.text.spill.FEWEST_HELD", 1)
    monkeypatch.setattr("w2rate.text.rows.BLOCK_SIZE", 64)
    model = trained(topics(), max_vocab_size=35).add([f"cat new{i}" for i in range(400)])
    assert model.search("new7")[0][0] == 207


def test_adding_gives_the_word_matches_of_indexing_all_at_once():
    texts = random_texts()
    grown, whole = trained(texts[:5]).add(iter(texts[5:60])).add([]).add(texts[60:]), trained(texts)
    for ours, theirs in zip(
        *(each.search(texts, 99, by="words") for each in (grown, whole)), strict=True
    ):
        assert dict(ours) == pytest.approx(dict(theirs), 1e-4)


def test_training_again_keeps_and_renews_what_was_added():
    model = trained().add(["A zebra card"])
    before = model.dv[10]
    model.train([*TICKETS, "A zebra card"]).train()
    assert len(model.dv) == 11 and (model.dv[10] != before).any()
    assert_allclose(model.dv[10], model.embed("A zebra card"), atol=1e-5)


@pytest.mark.parametrize(
    "bad", [[TaggedDocument("zebra", [3.5])], ["zebra", None], "a zebra came in"]
)
def test_a_refused_addition_changes_nothing(bad):
    model = trained()
    with pytest.raises((OSError, TypeError, ValueError), match=r"row 0|row 1|a list"):
        model.add(bad)
    assert len(model.dv) == 10 and "zebra" not in model


# Files


@pytest.mark.parametrize("mmap", [None, "r"])
def test_a_saved_model_searches_and_grows_as_the_original_does(tmp_path, mmap):
    model = trained().add([TaggedDocument("zebra card", ["z"])])
    model.save(tmp_path / "model")
    loaded = Doc2Rate.load(tmp_path / "model", mmap)
    assert loaded._state.segment.words.documents.flags.writeable == (not mmap)
    for _ in range(2):
        assert loaded.search(["zebra", "printerless paper"]) == model.search(
            ["zebra", "printerless paper"]
        )
        assert loaded.duplicates(0.1) == model.duplicates(0.1) != []
        for each in (model, loaded):
            each.add(["okapi paper"]).train(TICKETS)


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("index_documents", 0, 10),
        ("index_documents", 0, -1),
        ("index_starts", 1, 10**6),
        ("index_starts", -1, 3),
        ("families", 0, 10**6),
        ("families", 0, -2),
    ],
)
def test_indices_that_point_outside_are_refused_on_load(tmp_path, name, place, value):
    metadata, tensors = trained()._contents()
    tensors[name] = tensors[name].copy()
    tensors[name][place] = value
    write_file(tmp_path / "model", Doc2Rate._KIND, metadata, tensors)
    with pytest.raises(ValueError, match="damaged"):
        Doc2Rate.load(tmp_path / "model")


# Duplicates


@pytest.mark.parametrize("side", [7, 1024])
def test_duplicates_are_all_the_pairs_that_reach_the_threshold(side, monkeypatch):
    monkeypatch.setattr(duplicates, "_SIDE", side)
    texts = random_texts(60)
    model = trained(texts, mute_function_words=False)
    counts = np.array([[text.count(word) for word in model.wv.index_to_key] for text in texts])
    words = (1 + np.log(counts.clip(1))) * (counts > 0) * np.log(61 / ((counts > 0).sum(0) + 0.5))
    words /= np.linalg.norm(words, axis=1, keepdims=True)
    cosines = model.dv.vectors @ model.dv.vectors.T
    for by, scores in {"vectors": cosines, "both": np.minimum(cosines, words @ words.T)}.items():
        expected = {
            pair: scores[pair] for pair in combinations(range(60), 2) if scores[pair] >= 0.4
        }
        found = model.duplicates(0.4, by=by)
        assert {(a, b): score for a, b, score in found} == pytest.approx(expected, abs=1e-4) != {}
        assert [pair[2] for pair in found] == sorted((pair[2] for pair in found), reverse=True)


def test_copies_pass_a_threshold_of_one_and_empty_documents_never_match():
    model = trained([*TICKETS, "why was my CARD declined", ""])
    assert model.duplicates(1) == [(4, 10, 1.0)]
    assert not {2, 8, 11} & {
        key for pair in model.duplicates(1e-9, by="vectors") for key in pair[:2]
    }


@pytest.mark.parametrize(("by", "least"), [("both", 0.7), ("vectors", 0.8)])
def test_hashing_finds_nearly_all_pairs_and_no_others(monkeypatch, by, least):
    draw, words = random.Random(0), [f"w{n}" for n in range(3000)]
    texts = [draw.sample(words, 20) for _ in range(400)]
    texts += [draw.sample(text, draw.randint(14, 20)) + draw.sample(words, 1) for text in texts]
    model = trained([*texts, [], []])
    monkeypatch.setattr(duplicates, "MOST_COMPARED", 0)
    exact = {
        threshold: model.duplicates(threshold, by=by, exact=True) for threshold in (least, 0.9)
    }
    monkeypatch.setattr(duplicates, "_with_close_vectors", None)
    for threshold, pairs in exact.items():
        hashed = model.duplicates(threshold, by=by)
        assert set(hashed) <= set(pairs) and len(hashed) >= 0.98 * len(pairs) > 100


def test_a_group_has_only_texts_that_are_all_alike(monkeypatch):
    monkeypatch.setattr(duplicates, "MOST_PAIRS", 200)
    chain = [[f"w{n}" for n in range(start, start + 20)] for start in range(20)]
    model = trained([*chain, *["my card was declined"] * 300, "", "", "reset my password"])
    largest, *groups = model.duplicate_groups(0.8)
    close = {pair[:2] for pair in model.remove(range(21, 320)).duplicates(0.8)}
    assert largest == list(range(20, 320)) and all((n, n + 1) in close for n in range(19))
    assert len(groups) > 2 and all(set(combinations(group, 2)) <= close for group in groups)
    assert len(members := [key for group in groups for key in group]) == len(set(members)) > 15


@pytest.mark.parametrize(
    ("plain", "negated"),
    [
        ("the parcel came on time", "the parcel never came on time"),
        ("the badge does open the side door today", "the badge doesn't open the side door today"),
        ("das Paket ist angekommen", "das Paket ist nicht angekommen"),
    ],
)
def test_a_statement_is_no_duplicate_of_its_negation(plain, negated):
    usual = [f"{text} never nicht does doesn't" for text in topics(60)]
    pairs = trained([plain, negated, negated.upper(), *usual]).duplicates()
    assert [pair[:2] for pair in pairs if pair[0] < 3] == [(1, 2)]


def test_dropping_words_invents_no_duplicates():
    texts = [f"cat dog horse soup rice x{row} y{row}" for row in range(30)]
    model = trained([*texts, texts[4]])
    assert model.compact(5).duplicates(0.5) == model.duplicates(0.5) == [(4, 30, 1)]


def test_too_many_pairs_are_refused(monkeypatch):
    monkeypatch.setattr(duplicates, "MOST_PAIRS", 100)
    with pytest.raises(ValueError, match="use duplicate_groups"):
        trained(TICKETS * 9).duplicates()
