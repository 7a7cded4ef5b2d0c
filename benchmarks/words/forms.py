"""What form_share joins rightly and wrongly: English (news and wiki-1) and Russian.

Each model is trained once, as form_share acts only on the read-out.
"""

import itertools
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pymorphy3
import smart_open

from benchmarks.common import parser, print_table, word_similarity
from benchmarks.sentences.treebanks import read_conllu
from w2rate import KeyedVectors, Word2Rate

COMMON_WORDS, NEIGHBOURS = 15_000, 10
SEEN_BEFORE_TUNING = ("app", "eve", "man", "rob")
SHARES = 0, 0.3, Word2Rate().form_share
Pairs = list[tuple[str, str]]


def split_of(word: str) -> str:
    """Words that begin alike stay together."""
    start = word[:3]
    return "dev" if start in SEEN_BEFORE_TUNING or zlib.crc32(start.encode()) % 2 == 0 else "test"


def trained(data: Path, names: list[str]) -> Word2Rate:
    files = (smart_open.open(data / f"corpora/{n}.txt.xz", encoding="utf-8") for n in names)
    return Word2Rate(itertools.chain.from_iterable(files), workers=1).train()


def look_alikes() -> Pairs:
    lines = Path(__file__).with_name("look_alikes.txt").read_text("utf-8").splitlines()
    pairs = [pair.split("/") for line in lines if line[0] != "#" for pair in line.split()]
    return [(a, b) for pair in pairs for a, b in (pair, pair[::-1])]


def inflections(words: Iterable[str], lemmas: Callable[[str], Iterable[str]]) -> Pairs:
    """Every ordered pair of the words that have one lemma, irregular ones too."""
    forms = defaultdict(list)
    for word in words:
        for lemma in lemmas(word):
            forms[lemma].append(word)
    return sorted({pair for group in forms.values() for pair in itertools.permutations(group, 2)})


def english_lemmas(data: Path) -> Callable[[str], Iterable[str]]:
    lemmas = defaultdict(set)
    for name in ("ewt", "gum"):
        for sentence in read_conllu(data / "treebanks" / f"{name}.conllu.xz"):
            for word in sentence.words:
                if word.upos in ("NOUN", "VERB", "ADJ"):
                    lemmas[word.form.lower()].add(word.lemma.lower())
    return lemmas.__getitem__


def russian_lemmas() -> Callable[[str], Iterable[str]]:
    lexicon = pymorphy3.MorphAnalyzer()
    return lambda word: [lexicon.parse(word)[0].normal_form] * lexicon.word_is_known(word)


def ranks(wv: KeyedVectors, pairs: Pairs, split: str) -> np.ndarray:
    """Where each pair's second word stands among the first's neighbours, from 1."""
    index, units = wv.key_to_index, wv.get_normed_vectors()
    chosen = [
        (index[a], index[b]) for a, b in pairs if split_of(a) == split and {a, b} <= index.keys()
    ]
    found = []
    for start in range(0, len(chosen), 500):
        first, second = np.transpose(chosen[start : start + 500])
        words, row = np.unique(first, return_inverse=True)
        cosines = (units[words] @ units.T)[row]
        found.append((cosines > cosines[np.arange(len(row)), second, None]).sum(axis=1))
    return np.concatenate(found)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--split", choices=["dev", "test"], default="test")
    args = options.parse_args()
    english = trained(args.data, ["news", "wiki-1"])
    russian = trained(args.data, ["russian"])
    common = english.wv.index_to_key[:COMMON_WORDS]
    false = [pair for pair in look_alikes() if pair[0] in common]
    true = inflections(common, english_lemmas(args.data))
    true_russian = inflections(russian.wv.index_to_key[:COMMON_WORDS], russian_lemmas())
    rows = []
    for share in SHARES:
        english.form_share = russian.form_share = share
        wv, name = english.wv, f"`form_share={share}`"
        found = ranks(wv, true, args.split), ranks(russian.wv, true_russian, args.split)
        analogies = wv.evaluate_word_analogies(args.data / "words" / "questions-words.txt")[0]
        figures = [(each <= NEIGHBOURS).mean() for each in found]
        figures += [word_similarity(wv, args.data)["mean"], analogies]
        invented = (ranks(wv, false, args.split) == 1).sum()
        rows.append([name, invented, *(f"{figure:.3f}" for figure in figures)])
    print_table(["", "Invented", "English forms", "Russian forms", "Similarity", "Analogies"], rows)


if __name__ == "__main__":
    main()
