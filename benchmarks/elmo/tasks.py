"""The tasks of quality.py, and the plain methods. An encoder gives each sentence a row a token."""

import lzma
import random
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.stats import spearmanr
from sklearn.feature_extraction import FeatureHasher
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from benchmarks.sentences.treebanks import read_ewt
from benchmarks.sequences.surprise import News
from benchmarks.words.quality import TAGGER_SENTENCES
from w2rate.vectors.neighbours import unit

Rows = list[list[str]]
Encoder = Callable[[Rows], list[np.ndarray]]
SPLITS = ("train", "dev", "test")
DENSE_C, SPARSE_C = (0.001, 0.01, 0.1, 1), (0.3, 3, 30)
OUTSIDE_PENALTIES = (0, 0.5, 1, 1.5, 2, 2.5, 3, 4, 5)
APPLES = ("apple is in profit .", "apple is tasty .")


class Tagged(NamedTuple):
    """By split: lower-cased sentences, and their tags end to end."""

    rows: dict[str, Rows]
    tags: dict[str, np.ndarray]

    @classmethod
    def of(cls, splits: dict[str, list[Any]]) -> "Tagged":
        rows = {
            name: [[w.lower() for w in words] for words, _ in it] for name, it in splits.items()
        }
        return cls(rows, {name: np.concatenate([t for _, t in it]) for name, it in splits.items()})

    @property
    def has_entities(self) -> bool:
        return "O" in self.tags["dev"]

    def judge(self, split: str, guesses: np.ndarray) -> float:
        """Accuracy, or F1 over whole entities with their types."""
        if not self.has_entities:
            return 100 * float((guesses == self.tags[split]).mean())
        starts = set(np.cumsum([0, *map(len, self.rows[split])]).tolist())
        gold, found = entities(self.tags[split], starts), entities(guesses, starts)
        return 200 * len(gold & found) / (len(gold) + len(found))


def entities(tags: np.ndarray, sentence_starts: set[int]) -> set[tuple[Any, ...]]:
    """As conlleval reads them: an I- that continues nothing begins an entity."""
    spans: list[list[Any]] = []
    for at, tag in enumerate(tags.tolist()):
        if tag[0] == "I" and spans and spans[-1][1:] == [at, tag[2:]] and at not in sentence_starts:
            spans[-1][1] += 1
        elif tag != "O":
            spans.append([at, at + 1, tag[2:]])
    return set(map(tuple, spans))


def ewt(data: Path) -> Tagged:
    """With the training sentences of benchmarks.words.quality."""
    splits = read_ewt(data)
    splits["train"] = random.Random(1).sample(splits["train"], TAGGER_SENTENCES)
    return Tagged.of(
        {
            name: [([w.form for w in s.words], [w.upos for w in s.words]) for s in sentences]
            for name, sentences in splits.items()
        }
    )


def wnut(data: Path) -> Tagged:
    def read(split: str) -> list[Any]:
        with lzma.open(
            data / "treebanks" / f"wnut17-{split}.tsv.xz", "rt", encoding="utf-8"
        ) as file:
            rows = [[cell.split(" ") for cell in line.rstrip("\n").split("\t")] for line in file]
        assert all(len(words) == len(tags) for words, tags in rows)
        return rows

    return Tagged.of({split: read(split) for split in SPLITS})


def encoded(task: Tagged, encode: Encoder) -> dict[str, np.ndarray]:
    return {split: np.concatenate(encode(task.rows[split])) for split in SPLITS}


def probe(task: Tagged, inputs: dict[str, Any]) -> dict[str, float]:
    """Logistic regression on each token's row. Dev picks C, and for entities a penalty on "O"."""
    strengths = SPARSE_C
    if not scipy.sparse.issparse(inputs["train"]):
        scaler, strengths = StandardScaler().fit(inputs["train"]), DENSE_C
        inputs = {split: scaler.transform(rows) for split, rows in inputs.items()}
    model, tried = LogisticRegression(tol=3e-4, max_iter=150, warm_start=True), []
    for strength in strengths:
        model.set_params(C=strength).fit(inputs["train"], task.tags["train"])
        logits = {split: model.decision_function(inputs[split]) for split in SPLITS[1:]}
        earlier = max((each["dev"] for each in tried), default=0)
        for penalty in OUTSIDE_PENALTIES if task.has_entities else [0]:
            shift = penalty * (model.classes_ == "O")
            guesses = {
                split: model.classes_[(it - shift).argmax(1)] for split, it in logits.items()
            }
            scores = {split: task.judge(split, it) for split, it in guesses.items()}
            tried.append(scores | {"C": strength, "penalty": penalty})
        if max(each["dev"] for each in tried) == earlier:
            break
    return max(tried, key=lambda each: each["dev"])


def commonest_tag(task: Tagged) -> dict[str, float]:
    """An unseen word gets the commonest tag of the words seen once."""
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    for word, tag in zip(chain(*task.rows["train"]), task.tags["train"].tolist(), strict=True):
        seen[word][tag] += 1
    once = Counter(tag for tags in seen.values() if tags.total() == 1 for tag in tags)
    return {
        split: task.judge(
            split,
            np.array([seen.get(w, once).most_common(1)[0][0] for w in chain(*task.rows[split])]),
        )
        for split in SPLITS[1:]
    }


def features(task: Tagged) -> dict[str, Any]:
    """A classic tagger's: the word, its affixes and shape, and two words on each side."""

    def of(words: list[str]) -> Any:
        padded = ["", "", *words, "", ""]
        for at, word in enumerate(words, 2):
            yield [
                *(f"word{k} {padded[at + k]}" for k in range(-2, 3)),
                *(f"ending{k} {padded[at + k][-3:]}" for k in (-1, 1)),
                *(f"suffix{n} {word[-n:]}" for n in range(1, 5)),
                *(f"prefix{n} {word[:n]}" for n in range(1, 4)),
                f"shape {word.isalpha()} {any(map(str.isdigit, word))} {'-' in word}",
            ]

    hasher = FeatureHasher(1 << 24, input_type="string", alternate_sign=False, dtype=np.float32)
    found = {split: hasher.transform(chain(*map(of, task.rows[split]))) for split in SPLITS}
    used = np.unique(found["train"].indices)
    return {split: rows[:, used] for split, rows in found.items()}


def scws(data: Path, encode: Encoder) -> tuple[np.ndarray, list[float]]:
    """The marked words' vectors, pair after pair, and the ratings."""
    rows, places, ratings = [], [], []
    with lzma.open(data / "words" / "scws.txt.xz", "rt", encoding="utf-8") as lines:
        for line in lines:
            fields = line.split("\t")
            ratings.append(float(fields[7]))
            for context in fields[5:7]:
                before, after = context.lower().split("<b>")
                rows.append(before.split() + after.replace("</b>", "").split())
                places.append(len(before.split()))
    return np.array([each[at] for each, at in zip(encode(rows), places, strict=True)]), ratings


def spearman(vectors: np.ndarray, ratings: list[float]) -> float:
    vectors = unit(vectors)
    return float(spearmanr((vectors[::2] * vectors[1::2]).sum(1), ratings)[0])


class OpenNews(News):
    """Its BLiMP pairs keep their rare words."""

    def closed(self, line: str) -> list[str]:
        return line.split()


def blimp(scores: np.ndarray) -> float:
    """A tie counts as half."""
    good, bad = np.reshape(scores, (-1, 2)).T
    return 100 * float(np.where(np.abs(good - bad) < 1e-5, 0.5, good > bad).mean())


def apple_neighbours(corpus: Path, encode: Encoder) -> dict[str, list[str]]:
    """The words of the nearest tokens, in news that shows each of its 15,000 commonest words at
    least twice."""
    text = [line.split() for line in corpus.read_text("utf-8").splitlines()]
    wanted = {word: 2 for word, _ in Counter(chain(*text)).most_common(15_000)}
    rows = []
    for row in text:
        if any(wanted.get(word, 0) > 0 for word in row):
            rows.append(row)
            wanted.update({word: wanted[word] - 1 for word in row if word in wanted})
    asked = unit(np.array([each[0] for each in encode([it.split() for it in APPLES])]))
    parts = (np.concatenate(encode(rows[at : at + 500])) for at in range(0, len(rows), 500))
    cosines, words = np.concatenate([unit(part) @ asked.T for part in parts]), list(chain(*rows))
    nearest = (dict.fromkeys(words[i] for i in np.argsort(-each)[:5000]) for each in cosines.T)
    found = ([word for word in each if word != "apple" and word in wanted][:8] for each in nearest)
    return dict(zip(APPLES, found, strict=True)) | {"cosine": [f"{asked[0] @ asked[1]:.2f}"]}
