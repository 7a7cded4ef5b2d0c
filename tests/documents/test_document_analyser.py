"""Words in every script, and the spellings that find them."""

import random
import time

import pytest
from collection import TICKETS, keys_of, topics, trained

from w2rate.documents.encoder.analyser import analysed, by_the_rules, folded
from w2rate.documents.encoder.spelling import Speller

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Hello, World!", "hello , world !"),
        ("1,000.50 at 10:30; 3.", "1,000.50 at 10:30 ; 3 ."),
        ("F# (C++), .NET; a+b wait...what", "f# ( c++ ) , .net ; a + b wait . . . what"),
        ("-5 (\u22120.5) x=-3 well-known", "-5 ( -0.5 ) x = -3 well - known"),
        ("KX\u20113/b", "kx-3/b kx - 3 / b"),
        ("don\u2019t o\u00b4clock 'quoted'", "don't o'clock ' quoted '"),
        ("CAFE\u0301 \ufb01n ＡＢ１ co\u00adop Acme™ İZMİR", "café fin ab1 coop acme tm izmir"),
        ("東京でusbを", "東 東京 京 京で で usb を"),
        ("ｶﾞｽ กินน", "ガ ガス ス กิ กิน น นน น"),
        ("서울에 tv를", "서울에 서울 울에 tv를 tv"),
        ("हिन्दी भाषा।", "हिन्दी भाषा ।"),
        ("a\u200bb 👍🏽!", "a b 👍🏽 !"),
    ],
)
def test_tokens(text, tokens):
    assert analysed(text) == tokens


@pytest.mark.parametrize(
    ("word", "plain"),
    [("Łódź", "lodz"), ("Œuvre", "oeuvre"), ("Maß", "mass"), ("ΟΔΌΣ", "οδοσ"), ("ёж", "еж")]
    + [(word, word) for word in ("ガス", "कुल", "서울")],
)
def test_only_optional_marks_are_folded(word, plain):
    assert folded(word) == plain


@pytest.mark.parametrize("run", ["a\u0301\u0323", "\u0301\u0323", "1-", "a'", ".", "+", "東"])
def test_no_run_takes_long(run):
    start = time.process_time()
    folded(analysed(run * 20_000))
    assert time.process_time() - start < 3


PAIRS = [
    ("résumé", "resume"),
    ("Maße", "masse"),
    ("smørrebrød", "smorrebrod"),
    ("שָׁלוֹם", "שלום"),
    ("F#", "F"),
    (".env", "env"),
    ("-273", "273"),
    ("l'avion", "avion"),
    ("Smith's", "Smith"),
    ("AB-1-2", "AB-2-1"),
    ("牛乳", "乳牛"),
]


@pytest.mark.parametrize("added", [False, True])
def test_a_folded_form_matches_and_the_exact_one_comes_first(added):
    texts = [f"cat {word} soup" for pair in PAIRS for word in pair]
    model = trained(topics(40)).add(texts) if added else trained([*topics(40), *texts])
    for key, word in enumerate((word for pair in PAIRS for word in pair), 40):
        assert keys_of(model.search(word, by="words")) == [key, key ^ 1], word
        assert model.search(word)[0][0] == key, word
    model = trained([*topics(40), *texts[::2]])
    assert [model.search(plain)[0][0] for _, plain in PAIRS] == list(range(40, 40 + len(PAIRS)))


def test_a_string_finds_tokens_that_have_capitals():
    model = trained([["Valve", f"QZ{row}", f"Ab-{row}", "leaks"] for row in range(20)])
    assert [hits[0][0] for hits in model.search(["valve qz7", "QZ8", "AB-9"])] == [7, 8, 9]


def test_whitespace_leaves_tokens_as_they_are():
    model = trained(["aB3 x", "Ab3 y"], tokenizer="whitespace")
    assert keys_of(model.search("Ab3", by="words")) == [1] and model.tokenize("A, b") == ["A,", "b"]


@pytest.mark.parametrize("typed", ["pasword", "passwrod", "passsword", "bassword", "pasvwoord"])
def test_a_misspelt_word_finds_its_near_spellings(typed):
    model = trained()
    assert model.search(f"reset {typed}") == model.search("reset password")


def test_a_correction_knows_added_words_and_leaves_codes_and_short_words_alone():
    model = trained().add(["a giraffe"])
    assert model.search("girafe")[0][0] == len(TICKETS)
    for query in ("xj9001", "cad", "lamp", "christophanies"):
        with pytest.warns(UserWarning, match="nothing was found"):
            assert model.search(query) == []


def test_the_speller_agrees_with_making_every_slip():
    def slipped(word):
        cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
        changed = {a + new + b[skip:] for a, b in cuts for new in ("", *"abc") for skip in (0, 1)}
        return changed | {a + b[1::-1] + b[2:] for a, b in cuts}

    word = "abcabbca"
    once = slipped(word) - {word}
    twice = {far for near in once for far in slipped(near)} - once - {word}
    words = sorted(once | twice | {"cccccccc", "abcaa"})
    one, two = ({words[row] for row in rows} for rows in Speller(words).near(word)[:2])
    assert one == once and two <= twice and len(two) > 0.95 * len(twice)  # no letter slips twice


def test_the_compiled_rules_for_ascii_are_the_general_ones():
    draw = random.Random(0)
    pieces = [
        *map(chr, range(128)),
        *"aZ19 -/.+#',:_" * 12,
        "é",
        "\u00a0",
        "\u3000",
        "会",
        "\ud800",
    ]
    for _ in range(20_000):
        text = "".join(draw.choices(pieces, k=draw.randint(0, 9)))
        assert analysed(text).split() == by_the_rules(text).split(), text
