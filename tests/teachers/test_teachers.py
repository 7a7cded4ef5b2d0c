import argparse
import sqlite3
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose

from w2rate.teachers.options import add_teacher_options, teacher_of
from w2rate.teachers.sample import Pool, spread_sample
from w2rate.teachers.teacher import Teacher

TEXTS = [f"text number {n}" for n in range(100)]


@pytest.fixture(autouse=True)
def no_earlier_failure(monkeypatch):
    monkeypatch.setattr("w2rate.teachers.teacher._rescued", {})


def encode(texts, seed=0):
    return [np.random.default_rng([seed, zlib.crc32(t.encode())]).normal(size=8) for t in texts]


def counted(asked, fails_after=None, seed=0):
    def function(texts):
        if fails_after is not None and len(asked) >= fails_after:
            raise ConnectionError("no answer")
        asked.extend(texts)
        return encode(texts, seed)

    return function


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def test_a_bounded_sample_of_distinct_texts_is_asked_about_in_batches():
    batches, texts = [], [*TEXTS, *TEXTS, "", " "]
    teacher = Teacher(
        lambda some: batches.append(some) or encode(some), max_texts=25, batch_size=10
    )
    places, vectors = teacher.teach(texts)
    assert list(map(len, batches)) == [10, 10, 5] and len({texts[p] for p in places}) == 25
    assert_allclose(vectors, unit(encode([texts[place] for place in places])), atol=1e-6)
    assert spread_sample(texts, 500) == list(range(100))


def test_the_draw_does_not_depend_on_the_order():
    pools = Pool(7), Pool(7), Pool(1000)
    for pool, texts in zip(pools, (TEXTS, TEXTS[::-1], TEXTS), strict=True):
        for text in texts:
            pool.offer(text)
    assert pools[0].drawn() == pools[1].drawn() == pools[2].drawn()[:7]


def test_the_sample_reaches_small_subjects():
    texts = [f"printer jams {n}" for n in range(340)] + [f"rare{n // 2} x{n}" for n in range(60)]
    subjects = {texts[place].split()[0] for place in spread_sample(texts, 100)}
    assert len(subjects) == 31  # an even draw would miss over half


@pytest.mark.parametrize("in_file", [False, True])
def test_answers_survive_a_failure(in_file, tmp_path, monkeypatch):
    asked, options = [], {"batch_size": 10, "cache": tmp_path / "kept" if in_file else None}
    with pytest.raises(ConnectionError) as caught:
        Teacher(counted(asked, 60), **options).teach(TEXTS)
    assert "60 of 100" in caught.value.__notes__[0]
    if in_file:  # as in a new process
        monkeypatch.setattr("w2rate.teachers.teacher._rescued", {})
    vectors = Teacher(counted(asked), **options).teach(TEXTS)[1]
    assert len(asked) == 103
    assert_allclose(vectors, unit(encode(TEXTS)), atol=1e-6)


def test_another_teachers_answers_are_never_used(tmp_path):
    with pytest.raises(ConnectionError):
        Teacher(counted([], 60), batch_size=10).teach(TEXTS)
    vectors = Teacher(counted([], seed=1)).teach(TEXTS)[1]
    assert_allclose(vectors, unit(encode(TEXTS, 1)), atol=1e-6)
    Teacher(encode, cache=tmp_path / "kept").teach(TEXTS)
    with pytest.raises(ValueError, match="another teacher"):
        Teacher(counted([], seed=1), cache=tmp_path / "kept").teach(TEXTS)


def test_a_file_that_holds_something_else_is_left_alone(tmp_path):
    (tmp_path / "text").write_text("my corpus\n" * 99)
    (table := sqlite3.connect(tmp_path / "table")).execute("CREATE TABLE mine (a)")
    table.close()
    for path in tmp_path.iterdir():
        before = path.read_bytes()
        with pytest.raises(ValueError, match="name another file"):
            Teacher(encode, cache=path).teach(TEXTS)
        assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda texts: np.ones(len(texts)), r"but gave the shape \(60,\)"),
        (lambda texts: encode(texts)[1:], r"shape \(60, size\), but gave the shape \(59, 8\)"),
        (lambda texts: np.ones((len(texts), 5, 8)), "one vector for each text"),
        (lambda texts: [[1.0] * len(text) for text in texts], "one vector for each text"),
        (lambda texts: {"data": []}, "but gave {'data'"),
        (lambda texts: None, "but gave None"),
        (lambda texts: np.full((len(texts), 4), np.nan), "'text number .*NaN"),
        (lambda texts: np.eye(len(texts)), "of 60 numbers, and then of 40"),
        (lambda texts: np.ones((len(texts), 4)), "the same vector"),
        (np.ones((100, 4)), "not ndarray"),
    ],
)
def test_a_wrong_answer_is_named(function, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Teacher(function, batch_size=60).teach(TEXTS)


def test_a_command_line_names_a_teacher(tmp_path):
    (tmp_path / "mine.py").write_text("N = 1\ndef encode(ts): return [[len(t), N] for t in ts]")
    add_teacher_options(parser := argparse.ArgumentParser())

    def teacher(*flags):
        return teacher_of(parser.parse_args(flags), str(tmp_path / "model"))

    vectors = teacher("--teacher", f"{tmp_path}/mine.py:encode").teach(["a", "bb"])[1]
    assert_allclose(vectors, unit([[1, 1], [2, 1]]), atol=1e-6)
    assert (tmp_path / "model.teacher").exists() and teacher() is None
    assert teacher("--teacher", "numpy:linalg.norm").encode is np.linalg.norm
    with pytest.raises(ValueError, match="no function named 'N'"):
        teacher("--teacher", f"{tmp_path}/mine.py:N")
    with pytest.raises(ValueError, match="need --teacher"):
        teacher("--teacher-texts", "5")
