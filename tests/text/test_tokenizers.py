import re
import sys
import time
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_corpus import any_text, fuzz, read

from w2rate import Word2Rate
from w2rate.text.tokenizers import tokenize


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Hello, World!!", "hello , world ! !"),
        ("It's 3.5% of $1,200.50 at 10:30.", "it's 3.5 % of $ 1,200.50 at 10:30 ."),
        ("'well-known' a.b 3. x_y", "' well - known ' a . b 3 . x_y"),
        ("CAFE\u0301, ÉTÉ", "cafe\u0301 , été"),
        ("हिन्दी भाषा। தமிழ், ภาษาไทย", "हिन्दी भाषा । தமிழ் , ภาษาไทย"),
        ("مَرْحَبًا، می\u200cخواهم ٣٫٥", "مَرْحَبًا ، می\u200cخواهم ٣٫٥"),
        ("ΟΔΟΣ. ΣΟΦΟΣ «Привет» İzmir", "οδος . σοφος « привет » i\u0307zmir"),
        ("你好。世界\u200bx", "你好 。 世界 x"),
        ("ok👍🏽👩\u200d💻🇫🇷🇩🇪", "ok 👍🏽 👩\u200d💻 🇫🇷 🇩🇪"),
    ],
)
def test_version_1(text, tokens):
    assert tokenize(text, "text-1") == tokens.split(" ")
    assert read([text], tokenizer="text-1") == [tokens.split(" ")]


def test_every_character_splits_and_lowers_as_in_python():
    codes = [*range(0xD800), *range(0xE000, 0x20000), sys.maxunicode]
    text = "x".join(map(chr, codes))
    assert read([text]) == [text.split()]
    alone = " ".join(map(chr, codes))
    assert tokenize(alone, "text-1") == re.sub("[\u200b\ufeff]", "", alone).lower().split()


@fuzz
@given(any_text)
def test_version_1_loses_nothing_and_leaves_its_output_alone(text):
    tokens = tokenize(text, "text-1")
    kept = re.sub(r"[\s\u200b\ufeff]", "", text).lower()
    assert "".join(tokens).replace("ς", "σ") == kept.replace("ς", "σ")
    assert tokenize(" ".join(tokens), "text-1") == tokens


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("It's 3.5% (well-known)!", "it's 3.5 % ( well - known ) !"),
        ("CAFE\u0301 Café", "café café"),
        ("İyi I\u0307yi i\u0307yi ılık", "iyi iyi iyi ılık"),
        ("don\u2019t don\u02bct \u2018so\u2019", "don't don't ' so '"),
        ("hy\xadphen\xad \xad l\xad'\xadeau e\xad\u0301", "hyphen l'eau é"),
        ("\u200fשלום\u200e \u202bab\u202c 1\u200e.5", "שלום ab 1.5"),
        ("我爱iPhone15手机。", "我 爱 iphone15 手 机 。"),
        ("テ\u3099ータです ﾃﾞｰ", "デ ー タ で す ﾃﾞ ｰ"),
        ("ไม่ดี ๑๒", "ไ ม่ ดี ๑๒"),
        ("\u1112\u1161\u11ab국어 말", "한국어 말"),
        ("\u212b \uf900 \u0958ि", "å \u8c48 क\u093cि"),
        ("ΟΔΟΣ\u200e. می\u200cخواهم 👩\u200d💻", "οδος . می\u200cخواهم 👩\u200d💻"),
    ],
)
def test_version_2(text, tokens):
    assert tokenize(text, "text") == tokenize(text, "text-2") == tokens.split(" ")
    assert read([text, ["E\u0301"], text], tokenizer="text")[::2] == [tokens.split(" ")] * 2


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("IL-6, COVID\u201119 and SARS-CoV-2.", "il-6 , covid-19 and sars-cov-2 ."),
        ("(TNF-α) X-ray 5-HT anti-IL-6-", "( tnf-α ) x-ray 5-ht anti-il-6 -"),
        ("well-known 1990-95 a - 1 b--2 -3", "well - known 1990 - 95 a - 1 b - - 2 - 3"),
        ("The U.S.-led e.g., a.b.com J. Doe", "the u.s. - led e.g. , a.b. com j . doe"),
        ("C++, C# AT&T's x+y i++j a#b ab&cd", "c++ , c# at&t's x + y i + + j a # b ab & cd"),
        ("手-6 x-手", "手 - 6 x - 手"),
    ],
)
def test_version_3_keeps_terms_whole(text, tokens):
    assert tokenize(text, "text") == tokens.split(" ")
    assert read([text, ["A"], text], tokenizer="text")[::2] == [tokens.split(" ")] * 2


@fuzz
@given(st.text("aB1é-.&+#' 手"))
def test_version_3_only_joins_what_version_2_parts(text):
    assert "".join(tokenize(text, "text")) == "".join(tokenize(text, "text-2"))


@pytest.mark.parametrize("unit", ["ab-", "a.", "a&", "a+"])
def test_a_long_run_of_marks_takes_linear_time(unit):
    started = time.process_time()
    tokenize(unit * 200_000, "text")
    assert time.process_time() - started < 2


@fuzz
@given(st.lists(st.text("ab1é ,\t\xa0"), max_size=5))
def test_commas_part_items(rows):
    wanted = [[" ".join(it.split()) for it in row.split(",") if it.strip()] for row in rows]
    assert [tokenize(row, "commas") for row in rows] == wanted
    assert read([*rows, ["a, b"]], tokenizer="commas") == [*filter(None, wanted), ["a, b"]]


def test_no_item_is_cut_where_a_block_ends(tmp_path):
    (tmp_path / "items").write_text(line := "a b c d e f g h i j k," * 30_000)
    for source in (tmp_path / "items", [line]):
        assert read(source, tokenizer="commas") == [["a b c d e f g h i j k"] * 30_000]
    with pytest.raises(ValueError, match="without a comma"):
        read(["a " * 900_000], tokenizer="commas")


def test_given_tokens_are_not_normalised():
    rows = ["E\u0301", ["E\u0301", "手机"], "e\u0301"]
    assert read(rows, tokenizer="text") == [["é"], ["E\u0301", "手机"], ["é"]]


def test_every_character_gives_the_same_tokens_in_any_normal_form():
    text = " ".join(f"{c} a{c}b" for c in map(chr, range(0x30000)) if unicodedata.decomposition(c))
    text += " 가 한"
    composed, decomposed = (unicodedata.normalize(form, text) for form in ("NFC", "NFD"))
    assert tokenize(text, "text") == tokenize(composed, "text") == tokenize(decomposed, "text")


@fuzz
@given(st.text("aiIİJé'\u2019 .1手\xad\u200e\u0301\u030c\u0323\u1112\u1161テ\u3099Σ") | any_text)
def test_version_2_gives_nfc_and_leaves_its_output_alone(text):
    tokens = tokenize(text, "text")
    assert all(unicodedata.is_normalized("NFC", token) for token in tokens)
    assert tokenize(" ".join(tokens), "text") == tokens


@fuzz
@given(st.text(st.characters(codec="ascii")))
def test_the_versions_agree_on_ascii(text):
    assert tokenize(text, "text-2") == tokenize(text, "text-1")


def test_a_pile_of_accents_is_left_as_it_is():
    pile = "a" + "\u0301\u0323" * 200_000
    assert tokenize(f"e\u0301 {pile}", "text") == ["é", pile]


def test_a_saved_model_keeps_its_rules(tmp_path):
    model = Word2Rate(["İyi 手机", "iyi film"] * 9, tokenizer="text", epochs=1, workers=1).train()
    model.save(tmp_path / "m")
    assert set(model.wv) == {"iyi", "手", "机", "film"}
    assert Word2Rate.load(tmp_path / "m").settings.splitter == "text-3"
