"""Learning phrases, finding them, and what a model does with them."""

import math
import pickle
import random
from collections import Counter
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import SUBWORDS, assert_same_tables, small, tables_of

from w2rate import Word2Rate
from w2rate.cli import main
from w2rate.text.corpus import read_corpus
from w2rate.text.phrases import counting, text
from w2rate.text.phrases._grams import Grams
from w2rate.text.phrases.matching import Phrases
from w2rate.text.phrases.text import Text

TERMS = ["new york", "bank of england", "san francisco bay area", "los angeles"]


def sentences(count=1500, terms=TERMS, seed=0):
    """Each term has its own topic, in text whose other words come in no order."""
    draw, rows = random.Random(seed), []
    for _ in range(count):
        topic = draw.randrange(len(terms))
        row = [f"w{topic}x{draw.randrange(40)}" for _ in range(5)]
        row += draw.choices(["of", "the", "new", "bank", ","], [3, 3, 1, 0.2, 1], k=3)
        row += [terms[topic]] * (draw.random() < 0.3)
        rows.append(" ".join(draw.sample(row, len(row))) + ' . "')
    return rows


LINES = sentences()


@pytest.fixture(scope="module")
def model():
    return small(LINES, phrases=True, min_count=5, epochs=5, vector_size=16).train()


def phrases_of(model):
    return {word for word in model.wv.index_to_key if " " in word}


def padded(runs):
    return np.array([[*run, *[-1] * (4 - len(run))] for run in runs], np.int32).reshape(-1, 4)


def as_dict(grams, counts):
    return {tuple(gram[gram >= 0]): count for gram, count in zip(grams, counts, strict=True)}


def zipf_ids(size=30_000):
    ids = (np.random.default_rng(0).zipf(1.3, size) % 299).astype(np.int32)
    ids[::37] = -1
    return ids


def true_counts(ids, length, least):
    runs = Counter(zip(*(ids[at:].tolist() for at in range(length)), strict=False))
    return {run: count for run, count in runs.items() if count >= least and min(run) >= 0}


@pytest.mark.parametrize("workers", [1, 3])
def test_counts_are_exact_though_no_table_holds_them_all(workers, monkeypatch):
    monkeypatch.setattr(counting, "ROOM", 1)
    monkeypatch.setattr(text, "CHUNK", 4000)
    ids, shorter = zipf_ids(), None
    for length in (2, 3, 4):
        found = counting.frequent_runs(Text(ids, np.arange(299), workers), length, 2, shorter)
        assert as_dict(*found) == true_counts(ids, length, 2)
        shorter = Grams.of(*found)


def test_only_the_commonest_runs_are_kept(monkeypatch):
    monkeypatch.setattr(counting, "MOST_KEPT", 50)
    found = as_dict(*counting.frequent_runs(Text(zipf_ids(), np.arange(299), 3), 2, 2, None))
    assert 40 < len(found) <= 50 and found == true_counts(zipf_ids(), 2, min(found.values()))


def test_shards_add_up_their_counts():
    shard = Text(zipf_ids(), np.arange(299), each=lambda value: [value, value])
    twice = {run: 2 * count for run, count in true_counts(zipf_ids(), 3, 3).items()}
    shorter = Grams.of(*counting.frequent_runs(shard, 2, 5, None))
    assert as_dict(*counting.frequent_runs(shard, 3, 5, shorter)) == twice


@pytest.mark.parametrize("seed", range(5))
def test_the_weightiest_phrases_are_taken(seed):
    draw = random.Random(seed)
    runs = list({tuple(draw.choices(range(3), k=draw.randint(2, 4))) for _ in range(20)})
    weights = np.array([0, 0, 0, *(draw.randint(1, 99) for _ in runs)], np.int32)
    words = draw.choices([0, 1, 2, -2], [9, 9, 9, 1], k=200)

    @cache
    def best(at):
        fitting = [(n, run) for n, run in enumerate(runs, 3) if run == (*words[at:][: len(run)],)]
        ways = [weights[n] + best(at + len(run)) for n, run in fitting]
        return max([best(at + 1), *ways]) if at < len(words) else 0

    phrases = Phrases(padded(runs), np.arange(3, len(weights), dtype=np.int32), weights)
    joined = phrases.join(np.array(words, np.int32)).tolist()
    assert [word for n in joined for word in (runs[n - 3] if n > 2 else [n])] == words
    assert sum(weights[n] for n in joined if n > 2) == best(0)


def test_the_terms_are_learned_and_nothing_else(model):
    assert phrases_of(model) == set(TERMS)
    whole = " ".join(LINES)
    for key in (*TERMS, "york"):
        assert model.wv.get_vecattr(key, "count") == whole.count(key)


def test_a_weight_is_the_normalised_mutual_information(model):
    tokens = " ".join(LINES).split()
    new, york, total = tokens.count("new"), tokens.count("york"), len(tokens)
    score = math.log(york * total / (new * york)) / math.log(total / york)
    assert model._state.vocabulary._weighted_phrases()["new york"] == round(1500 * score)


def test_a_phrase_and_a_word_that_is_only_within_it_both_learn_their_topic(model):
    for key in ("los angeles", "angeles"):
        topics = [[f"w{topic}x{n}" for n in range(40)] for topic in range(4)]
        assert np.argmax([model.wv.n_similarity([key], topic) for topic in topics]) == 3
    vocabulary = model._state.vocabulary
    corpus = vocabulary.phrased(read_corpus(LINES), 1, lambda value: [value])
    uses = corpus.counts[[vocabulary.index[key] for key in ("los angeles", "angeles")]]
    assert uses.sum() == " ".join(LINES).count("angeles") and uses.min() > uses.sum() / 3


def test_queries_find_the_phrases_in_every_form_of_the_model(model, tmp_path):
    line, joined = "the bank of england of new york", ["the", "bank of england", "of", "new york"]
    model.save(tmp_path / "model")
    loaded = Word2Rate.load(tmp_path / "model", mmap="r")
    for each in (model, loaded, pickle.loads(pickle.dumps(model)), model.compact()):
        assert each.tokenize(line) == joined
        for query in (each.embed, each.score):
            for found in (*query([line, line.split()]), query(line)):
                assert_allclose(found, query([joined])[0], atol=1e-5)
    assert_array_equal(
        model.embed_tokens(line.split()), model.embed_tokens(line)[[0, 1, 1, 1, 2, 3, 3]]
    )
    assert model.compact(max_words=5).tokenize("new york x") == ["new", "york", "x"]


def test_the_blended_bag_has_a_phrase_s_words_and_an_idiom_too(model):
    def bag(model, sentence):
        return model.embed([sentence])[0, :16]

    model = pickle.loads(pickle.dumps(model))
    apart, words = ["york", "new"], model.wv.get_mean_vector(["new", "york"])
    model.wv["new york"] = words
    assert_allclose(bag(model, "new york"), bag(model, apart), atol=1e-5)
    assert not np.allclose(model.embed("new york"), model.embed([apart])[0], atol=1e-3)
    assert_allclose(model.embed("new york", "mean")[:16], words, atol=1e-5)
    model.wv["new york"] = model.wv["w1x1"]
    assert not np.allclose(bag(model, "new york"), bag(model, apart), atol=0.01)


def test_a_corpus_may_have_no_phrases():
    model = small(sentences(terms=["rome", "oslo"]), phrases=True, min_count=5, epochs=1).train()
    assert not phrases_of(model) and model.embed(["rome of", "x"]).any() and model.score("rome of")


def test_an_unknown_word_after_a_phrase_keeps_its_spelling():
    model = small(LINES, phrases=True, min_count=5, epochs=1, **SUBWORDS).train()
    rows = ["new york yak of", ["new", "york", "yak", "of"], ["new york", "yak", "of"]]
    first, *others = model.embed(rows)
    assert_allclose(others, [first, first], atol=1e-6)


def test_raw_prose_and_unspaced_text():
    prose = [line.title().replace(' . "', ".").replace(" ,", ",") for line in LINES]
    model = small(prose, phrases=True, min_count=5, epochs=1).train()
    assert_array_equal(model.wv["Bank of England"], model.wv["bank of england"])
    draw = random.Random(0)
    pieces = ["北京", *map(chr, range(0x4E00, 0x4E50))]
    chinese = ["".join(draw.choices(pieces, k=12)) for _ in range(500)]
    assert "北京" in small(chinese, phrases=True, min_count=5, epochs=1).train().wv


def test_the_vocabulary_and_the_text_do_not_depend_on_the_workers(monkeypatch):
    monkeypatch.setattr(text, "CHUNK", 1000)
    found = []
    for workers in (1, 3):
        model = small(LINES, phrases=True, min_count=5, workers=workers).build_vocab()
        vocabulary = model._state.vocabulary
        ids = vocabulary.phrased(model._corpus, workers, lambda value: [value]).ids
        found.append((vocabulary.words, vocabulary.counts.tolist(), ids.tolist()))
    assert found[0] == found[1]


def test_a_run_resumes_and_later_text_adds_phrases(model, tmp_path):
    class Stop:
        def on_epoch_end(self, model):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        small(LINES, phrases=True, min_count=5, epochs=5, vector_size=16).train(
            checkpoint=tmp_path / "run", callbacks=[Stop()]
        )
    resumed = Word2Rate.load(tmp_path / "run").train(LINES)
    assert_same_tables(tables_of(resumed), tables_of(model))
    more = sentences(500, ["hong kong", "new york"], 1)
    assert phrases_of(resumed.train(more, epochs=1, held_out=LINES)) == {*TERMS, "hong kong"}
    assert resumed.wv.get_vecattr("new york", "count") == " ".join(LINES + more).count("new york")


def test_limits_integers_and_listed_phrases():
    assert len(small(LINES, phrases=True, max_final_vocab=20, epochs=1).train().wv) <= 20
    assert set(small([[1, 2, 3]] * 99, phrases=True, epochs=1).train().wv) == {1, 2, 3}
    model = small([*LINES, ["of", "new york"]], phrases=True, min_count=5).build_vocab()
    assert model.wv.get_vecattr("new york", "count") == " ".join(LINES).count("new york") + 1
    with pytest.raises(ValueError, match="phrases=True does not fit"):
        Word2Rate(mode="forward", phrases=True)


def test_the_command(tmp_path, capsys):
    (corpus := tmp_path / "text").write_text("\n".join(LINES))
    output = str(tmp_path / "model")
    assert main(["train", str(corpus), "-o", output, "--phrases", "--workers", "1", "-q"]) == 0
    assert main(["similar", output, "new york"]) == 0
    assert "w0x" in capsys.readouterr().out
