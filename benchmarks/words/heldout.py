"""Edited English sentences that are in none of the training corpora, spelled as those are."""

import lzma
import random
import re
import string
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from benchmarks.sentences.treebanks import Sentence, spell

T = TypeVar("T")
Tokens = list[str]
SHARES = {"tr": 0.7, "va": 0.15, "te": 0.15}
LENGTHS = range(5, 29)  # as in SentEval's probing tasks
UNEDITED_GENRES = re.compile(r"_(conversation|vlog|podcast|esports|dictionary|poetry|proof)_")
TOKEN = re.compile(
    r"""(?:[a-z]\.){2,} | (?:mrs?|ms|dr|st|jr|inc|corp|co|gen|sen|rep|gov)\.(?!$)
    | \w+(?:(?:-|(?<=\d)[.,](?=\d))\w+)* | '(?:s|t|d|m|re|ve|ll)\b | -- | \.\.\. | \S""",
    re.VERBOSE,
)
RESPELLINGS = {
    "``": '"', "''": '"', "“": '"', "”": '"', "‘": "'", "’": "'", "`": "'", "—": " -- ",
    "-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]", " n't": "n't",
}  # fmt: skip
NOT_LETTERS = bytes(set(range(256)) - set((string.ascii_lowercase + string.digits).encode()))


def tokenize(text: str) -> Tokens:
    """Raw or tokenised text in the news corpus's style: "don 't", "well-known", "u.s."."""
    text = text.lower().strip()
    for old, new in RESPELLINGS.items():
        text = text.replace(old, new)
    return TOKEN.findall(text)


def is_word(token: str) -> bool:
    return token[0].isalnum()


def deal(items: Sequence[T], shares: dict[str, float], rng: random.Random) -> dict[str, list[T]]:
    """The items shuffled and shared out among SentEval's three partitions."""
    shuffled = rng.sample(items, len(items))
    dev = round(len(items) * shares["tr"])
    test = dev + round(len(items) * shares["va"])
    return {"tr": shuffled[:dev], "va": shuffled[dev:test], "te": shuffled[test:]}


def held_out(
    data: Path, corpus: Path, treebank: Iterable[Sentence], rng: random.Random
) -> dict[str, list[Tokens]]:
    """Distinct sentences by partition. A passage or paraphrase pair stays in one partition."""
    seen: set[bytes] = set()
    passages = []
    for passage in _passages(data, treebank):
        kept = []
        for tokens in filter(_is_full_sentence, map(tokenize, passage)):
            ends = _ends(" ".join(tokens).encode())
            if seen.isdisjoint(ends):
                seen.update(ends)
                kept.append((tokens, ends))
        if kept:
            passages.append(kept)
    trained: set[bytes] = set()
    with corpus.open("rb") as lines:
        for line in lines:
            trained.update(seen.intersection(_ends(line)))
    return {
        name: [tokens for passage in part for tokens, ends in passage if trained.isdisjoint(ends)]
        for name, part in deal(passages, SHARES, rng).items()
    }


def _ends(sentence: bytes) -> tuple[bytes, bytes]:
    """The first and last 30 letters: they outlast another tokeniser, and most light edits."""
    letters = sentence.translate(None, NOT_LETTERS)
    return letters[:30], letters[-30:]


def _is_full_sentence(tokens: Tokens) -> bool:
    return (
        len(tokens) in LENGTHS
        and (tokens[-1] in ".?!" or tokens[-2:] == [".", '"'])
        and (tokens[0][0].isalpha() or tokens[0] == '"')
        and not any(token in ".?!" for token in tokens[:-2])
        and sum(token[0].isalpha() for token in tokens) >= 0.65 * len(tokens)
        and tokens.count("(") == tokens.count(")")
        and not re.search(r"[_@<>=|*#\\]", "".join(tokens))
    )


def _passages(data: Path, treebank: Iterable[Sentence]) -> Iterator[list[str]]:
    for sentence in treebank:
        finite = any(word.xpos in ("VBD", "VBP", "VBZ", "MD") for word in sentence.words)
        text = spell(sentence.words)
        if finite and not text[0].islower() and not UNEDITED_GENRES.search(sentence.id):
            yield [text]
    with lzma.open(data / "words" / "scws.txt.xz", "rt", encoding="utf-8") as lines:
        for line in lines:
            for context in line.split("\t")[5:7]:
                # A context starts and ends in mid-sentence, and headings read as short sentences.
                pieces = re.split(r"(?<= [.?!]) (?=[A-Z])", re.sub(r"</?b> ?", "", context))
                yield [piece for piece in pieces[1:-1] if piece.count(" ") >= 7]
    downstream = data / "senteval" / "downstream"
    for name in ("train", "test"):
        with (downstream / f"MRPC/msr_paraphrase_{name}.txt").open(encoding="utf-8") as lines:
            yield from (line.split("\t")[3:5] for line in list(lines)[1:])
    for name in ("SUBJ/subj.objective", "SUBJ/subj.subjective"):
        with (downstream / name).open(encoding="latin-1") as lines:
            yield from ([line] for line in lines)
