"""Splits text of any script into words, and says which spellings stand for the same letters.

It rests on Unicode's normalisation, case folding and Word_Break properties. Saved models depend on
these rules, so a change needs a new version.
"""

import unicodedata
from functools import cache, lru_cache
from typing import Any

import regex

from ._letters import analyse

ANALYSER = 1  # 0 is the tokenizer "text" of the other models

# Scripts that put no spaces between words.
_UNSPACED = r"[[\p{Ideographic}\p{scx=Hiragana}\p{scx=Katakana}\p{Line_Break=SA}]&&[\w--\d]]"
_IN_WORD = rf"[\w--{_UNSPACED}]"
_JOINT = (
    r"(?<=[\p{L}\p{M}])[[\p{WB=MidLetter}\p{WB=Single_Quote}]--:](?=\p{L})"
    r"|(?<=\d)[[\p{WB=MidNum}\p{WB=MidNumLet}:]--[;']](?=\d)"
)
# A sign belongs to a word where it cannot be punctuation: -18, .NET, C++, C#.
_SIGN_BEFORE = rf"""(?<![^\p{{Ps}}\p{{Pi}}"'=:,/~<>{_UNSPACED}])(?:-\.?(?=\d)|\.(?=[a-z\d]))"""
_SIGN_AFTER = rf"\+\+(?![\p{{Latin}}+])|[+#](?![{_IN_WORD}+#])"
_WORD = rf"{_IN_WORD}++(?:(?:{_JOINT}){_IN_WORD}++)*+"
_TOKEN = regex.compile(
    rf"(?P<unspaced>{_UNSPACED}[{_UNSPACED}\p{{M}}]*+)"
    rf"|(?P<words>(?:{_SIGN_BEFORE})?{_WORD}(?:[-/]{_WORD})*+(?:{_SIGN_AFTER})?)|(?!\s)\X",
    regex.V1,
)
_BETWEEN_PARTS = regex.compile(r"(?<=.)([-/])")
_CLUSTER, _DIGIT = regex.compile(r"\X"), regex.compile(r"\d")
_HANGUL = regex.compile(r"\p{Hangul}++|\P{Hangul}++")
_HAS_HANGUL = regex.compile(r"\p{Hangul}")
# In order, before the text is normalised.
_REWRITES = [
    (regex.compile(pattern, regex.V1), replacement)
    for pattern, replacement in (
        (r"\N{ZERO WIDTH SPACE}", " "),
        # Normalising takes time by the square of a run of marks. No language has one this long.
        (r"[\p{Default_Ignorable_Code_Point}\N{ARABIC TATWEEL}]|(?<=\p{M}{30})\p{M}", ""),
        (r"[\u2018\u2019\u02bc]|(?<=\p{L})[\u00b4\u02bb\u2032`](?=\p{L})", "'"),
        (r"[\u2010\u2011\u2212]|(?<!\w)[\u2012\u2013](?=\d)", "-"),
        (r"[\p{So}--\p{Decomposition_Type=None}]", r" \g<0> "),  # or TM would join its word
    )
]
# Elsewhere a mark is a vowel or a tone that writers never leave out.
_OPTIONAL_MARKS = regex.compile(
    r"(?<=[\p{Latin}\p{Greek}\p{Cyrillic}\p{Arabic}\p{Hebrew}\p{Syriac}])\p{Mn}+"
)
_LATIN_NAME = regex.compile(
    r"LATIN SMALL (?:LETTER|LIGATURE) (?:DOTLESS )?([A-Z]{1,2})(?: WITH .+)?"
)
_MOST_KEPT, _LONGEST_KEPT = 1 << 16, 40


def analysed(text: Any) -> Any:
    """A string's tokens, with spaces between them. A list of tokens stays as it is."""
    return analyse(str.__str__(text), _general) if isinstance(text, str) else text


def _general(run: str) -> str:
    """No rule looks across a space, so a short run between spaces is analysed once."""
    return _kept(run) if len(run) <= _LONGEST_KEPT else by_the_rules(run)


def by_the_rules(text: str) -> str:
    """For any text. `analyse` does the same for ASCII, faster."""
    return " ".join(token for run in text.split() for token in _tokens(run))


_kept = lru_cache(_MOST_KEPT)(by_the_rules)


def _tokens(run: str) -> list[str]:
    for pattern, replacement in _REWRITES if not run.isascii() or "`" in run else ():
        run = pattern.sub(replacement, run)
    # lower() leaves the dot of a Turkish capital on its i.
    run = unicodedata.normalize("NFKC", run).lower().replace("i\u0307", "i")
    tokens: list[str] = []
    for found in _TOKEN.finditer(run):
        token = found[0]
        if found.lastgroup == "unspaced":
            tokens += _with_pairs(_CLUSTER.findall(token))
        elif found.lastgroup is None:
            tokens.append(token)
        else:
            parts = _BETWEEN_PARTS.split(token)
            if parts[1:] and _DIGIT.search(token):  # a code, whose order matters
                tokens.append(token)
            tokens += parts
            if not token.isascii() and _HAS_HANGUL.search(token):
                tokens += (stem for part in parts for stem in _korean_stems(part))
    return tokens


def _with_pairs(characters: list[str]) -> list[str]:
    """Most words of these scripts are one or two characters, and a pair keeps their order."""
    tokens = [""] * (2 * len(characters) - 1)
    tokens[::2], tokens[1::2] = characters, map(str.__add__, characters, characters[1:])
    return tokens


def _korean_stems(word: str) -> list[str]:
    """Korean joins particles and nouns to a noun, and to a foreign word."""
    stems: list[str] = []
    for run in _HANGUL.findall(word):
        stems += map(str.__add__, run, run[1:]) if _HAS_HANGUL.match(run) else [run]
    return [stem for stem in stems if stem != word]


def folded(word: str) -> str:
    """The word as it is typed in haste: in one case, and with no accents or ligatures."""
    if word.isascii():
        return word.lower()
    apart = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", word[:1000]).casefold())
    letters = "".join(map(_plain_letter, _OPTIONAL_MARKS.sub("", apart)))
    return unicodedata.normalize("NFC", letters) + word[1000:]


@cache
def _plain_letter(letter: str) -> str:
    """A letter that does not decompose is known by its name, such as O WITH STROKE, or AE."""
    found = _LATIN_NAME.fullmatch(unicodedata.name(letter, ""))
    return str(found[1]).lower() if found else letter


def code_parts(word: Any) -> list[str]:
    """The tokens that follow a whole code, as "kx" and "3" follow "kx-3"."""
    is_code = isinstance(word, str) and not word.isalnum() and _DIGIT.search(word)
    parts: list[str] = _BETWEEN_PARTS.split(word)[::2] if is_code else []
    return parts if parts[1:] else []


def cores(word: str) -> list[str]:
    """The words that one holds beside a sign or an apostrophe: "net", "usine", "baker"."""
    if word.isalnum():
        return []
    parts = word.lstrip("-.").rstrip("+#").split("'")
    least = min(max(map(len, parts)), 3)
    found = [*(part for part in parts if len(part) >= least), "".join(parts)]
    return [core for core in dict.fromkeys(found) if core and core != word]
