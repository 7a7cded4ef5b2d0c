"""Readers for CoNLL-U dependency treebanks and Penn-style bracketed trees."""

import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import smart_open

# UD English-EWT 2.15 comes as its three files joined in alphabetical order.
EWT_SPLITS = {"dev": 2001, "test": 2077, "train": 12544}


class Word(NamedTuple):
    form: str
    lemma: str
    upos: str
    xpos: str
    head: int  # the head's index in the sentence, from 0; -1 for the root
    relation: str
    space_after: bool


class Sentence(NamedTuple):
    id: str
    words: list[Word]


class Tree(NamedTuple):
    label: str
    children: list["Tree"]  # a word is a tree without children

    def depth(self) -> int:
        """Labelled nodes on the longest path to a word."""
        return 1 + max(child.depth() for child in self.children) if self.children else 0

    def leaves(self) -> list[str]:
        if not self.children:
            return [self.label]
        return [word for child in self.children for word in child.leaves()]


def spell(words: Iterable[Word]) -> str:
    """The words as running text."""
    return "".join(word.form + " " * word.space_after for word in words).strip()


def read_conllu(path: Path) -> list[Sentence]:
    """Syntactic words only: "don't" is "do" and "n't", and empty nodes are left out."""
    sentences, words = [], []
    name, token_end, token_space = "", 0, True
    with smart_open.open(path, encoding="utf-8-sig") as lines:
        for number, line in enumerate(chain(lines, [""]), 1):
            line = line.strip()
            if not line:
                if words:
                    sentences.append(Sentence(name, words))
                words, name, token_end = [], "", 0
            elif line.startswith("# sent_id"):
                name = line.partition("=")[2].strip()
            elif not line.startswith("#"):
                try:
                    index, form, lemma, upos, xpos, _, head, relation, _, misc = line.split("\t")
                    space = "SpaceAfter=No" not in misc
                    if "-" in index:
                        token_end, token_space = int(index.partition("-")[2]), space
                    elif "." not in index:
                        if int(index) != len(words) + 1:
                            raise ValueError(f"word {index} follows word {len(words)}")
                        if int(index) <= token_end:
                            space = token_space and int(index) == token_end
                        words.append(Word(form, lemma, upos, xpos, int(head) - 1, relation, space))
                except ValueError as error:
                    raise ValueError(f"{path}, line {number} is not CoNLL-U: {error}") from None
    return sentences


def read_ewt(data: Path) -> dict[str, list[Sentence]]:
    """English-EWT under the keys "train", "dev" and "test"."""
    path = data / "treebanks" / "ewt.conllu.xz"
    sentences = read_conllu(path)
    if len(sentences) != sum(EWT_SPLITS.values()):
        raise ValueError(f"{path} has {len(sentences)} sentences, so it is not EWT 2.15")
    splits, start = {}, 0
    for name, size in EWT_SPLITS.items():
        splits[name] = sentences[start : start + size]
        # Each of the three files opens with the first sentence of a weblog.
        if not re.fullmatch(r"weblog-.*-0001", splits[name][0].id):
            raise ValueError(f"{path} must hold EWT's dev, test and train files, in that order")
        start += size
    return splits


def read_ptb(path: Path) -> list[Tree]:
    with smart_open.open(path, encoding="utf-8-sig") as file:
        text = file.read()
    open_trees = [Tree("", [])]
    for token in re.findall(r"\([^\s()]*|\)|[^\s()]+", text):
        if token.startswith("("):
            open_trees.append(Tree(token[1:], []))
        elif len(open_trees) == 1:
            raise ValueError(f"{path} has {token!r} outside any tree")
        elif token == ")":
            tree = open_trees.pop()
            open_trees[-1].children.append(tree)
        else:
            open_trees[-1].children.append(Tree(token, []))
    if len(open_trees) > 1:
        raise ValueError(f"{path} ends inside a tree")
    return open_trees[0].children
