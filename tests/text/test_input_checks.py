import json
import random
import time

import pytest

from w2rate.errors import InputWarning
from w2rate.text.corpus import read_corpus
from w2rate.text.input_checks import check_classes, check_corpus

pytestmark = pytest.mark.filterwarnings("error")

rng = random.Random(0)
WORDS = ["the", "cat", "dog", "sat", "ran", "on", "mat", "far", "home", "today"]
HANZI = ["这个", "手机", "电脑", "今天", "我们", "真的", "感觉", "东西"]
ROWS = [rng.choices(WORDS, k=rng.randint(6, 12)) for _ in range(120)]
LINES = [" ".join(row) for row in ROWS]
PROSE = [f"{' '.join(row[:3])}, {' '.join(row[3:])}." for row in ROWS]
CHINESE = [rng.choices(HANZI, k=6) for _ in range(50)]
BOTH = ["whitespace", "text-2"]


def look(rows, tokenizer):
    check_corpus(read_corpus(rows, tokenizer=tokenizer), tokenizer)


@pytest.mark.parametrize("tokenizer", BOTH)
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([json.dumps({"id": 1, "text": line}) for line in LINES], "JSON.*column="),
        ([json.dumps({"text": line * 99}, separators=",:") for line in LINES[:3]], "JSON"),
        ([json.dumps([{"text": line} for line in LINES])], "JSON"),
        ([f"{i},{line}" for i, line in enumerate(LINES[:9] * 3)], "CSV.*column="),
        ([f'"{line}";good' for line in PROSE], "CSV"),
        (list(map(str, ROWS)), "lists saved as strings.*literal_eval"),
        ([str([i, i + 1]) for i in range(9)], "lists saved"),
        ([f"texts/my book {i}.txt" for i in range(6)], "names of files.*folder"),
        (["part-1.jsonl.gz"], "names of files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_syntax_is_named(rows, message, tokenizer):
    with pytest.warns(InputWarning, match=message) as caught:
        look(rows, tokenizer)
    assert len(caught) == 1


def test_a_table_is_not_taken_for_baskets_in_silence():
    numbers = [f"{i % 9},{i % 11}" for i in range(90)]
    look(numbers, "commas")
    for rows in (["user,item", *numbers], [f"u{row}" for row in numbers]):
        with pytest.warns(InputWarning, match="CSV.*column="):
            look(rows, "commas")


@pytest.mark.parametrize("tokenizer", BOTH)
@pytest.mark.parametrize(
    "rows",
    [
        [],
        ROWS,
        [line.replace(",", " ,").replace(".", " .") for line in PROSE],
        [f", {line}" for line in LINES],
        [f"1,000 {line}" for line in LINES],
        [f"[ {line} ]" for line in LINES],
        CHINESE,
        [rng.choices(["".join(row) for row in CHINESE[:9]], k=9) for _ in range(50)],
        [[f"{rng.randrange(9)},{rng.randrange(9)}" for _ in range(5)] for _ in range(50)],
        [[f"doc{rng.randrange(99)}.pdf" for _ in range(5)] for _ in range(50)],
        [f"E{i % 7} E22 blk_-{i} B00{i}X {i}" for i in range(200)],
    ],
    ids=lambda rows: ascii(rows[:1])[:25],
)
def test_clean_input_is_passed_in_silence(rows, tokenizer):
    look(rows, tokenizer)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["tea,", "tea", "cake"], "'tea,' and 'tea'"),
        (["good", "good ", "bad"], "spaces"),
        (["Food", "food"], "case"),
        (["café", "cafe\u0301"], "Unicode form"),
        ([f"{'ab'[i % 2]}\u3000text{i}" for i in range(30)], "glued"),
    ],
)
def test_labels_with_more_than_their_names(labels, message):
    with pytest.warns(InputWarning, match=message):
        check_classes(labels)


@pytest.mark.parametrize(
    "labels",
    [
        [0, 1],
        ["C", "C#", "C++", ".net"],
        [",", ".", "O", "o"],
        [f"topic{i} news" for i in range(30)],
    ],
)
def test_clean_labels_are_passed_in_silence(labels):
    check_classes(labels)


def test_a_long_line_that_is_nearly_a_list_takes_no_time():
    started = time.process_time()
    look([["[1"] + ["1," * 200] * 398 + ["x"]], "whitespace")
    assert time.process_time() - started < 2
