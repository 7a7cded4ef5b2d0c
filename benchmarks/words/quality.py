"""The default model beside gensim and fastText: full corpus, 5 epochs, 100 dimensions.

Run benchmarks.sentences.probing_data first. Only the peers' figures are cached.
"""

import copy
import lzma
import random
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import pearsonr, spearmanr
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import (
    corpus_path,
    parser,
    print_table,
    remembered,
    swap_accuracy,
    word_similarity,
)
from benchmarks.paper.tables import DOWNSTREAM, task_scores
from benchmarks.sentences.treebanks import read_ewt
from benchmarks.words.peers import PEERS, train_peer
from w2rate import KeyedVectors, Word2Rate
from w2rate.evaluation.tasks import load_task
from w2rate.vectors.neighbours import unit
from w2rate.words.constants import Constants
from w2rate.words.settings import Settings

BAG_LENGTH = Constants.for_new_model(Settings()).bag_length
SIF = 1e-3  # as its authors advise
TAGGER_SENTENCES = 4000
ORDERS = [
    ("london to paris", "paris to london"),
    ("london to paris", "london to berlin"),
    ("the dog bit the man", "the man bit the dog"),
    ("read the file", "read file the"),
]
Tokens = Sequence[str]
Encoder = Callable[[Any], np.ndarray]


class Static:
    """A peer's word vectors, and the usual ways to pool them."""

    def __init__(self, wv: KeyedVectors, unknown: Callable[[str], np.ndarray] | None = None):
        self.wv, zeros = wv, np.zeros(wv.vector_size, np.float32)
        counts = {word: wv.get_vecattr(word, "count") for word in wv.index_to_key}
        total = sum(counts.values())
        self.weights = {word: SIF / (SIF + count / total) for word, count in counts.items()}
        self.vector = cache(lambda w: wv[w] if w in wv else unknown(w) if unknown else zeros)

    def tokens(self, sentence: Tokens) -> np.ndarray:
        return np.reshape([self.vector(word) for word in sentence], (-1, self.wv.vector_size))

    def mean(self, sentences: Sequence[Tokens]) -> np.ndarray:
        rows = map(self.tokens, sentences)
        return np.array([r.sum(axis=0) / max(r.any(axis=1).sum(), 1) for r in rows])

    def sif(self, reference: Sequence[Tokens]) -> Encoder:
        """Without the first principal direction of `reference`, and as long as our own bag."""

        def weighted(sentences: Sequence[Tokens]) -> np.ndarray:
            weights = ([self.weights.get(w, 1) / len(s) for w in s] for s in sentences)
            return np.array([w @ self.tokens(s) for w, s in zip(weights, sentences, strict=True)])

        common = np.linalg.svd(weighted(reference), full_matrices=False)[2][:1]
        projection = np.eye(common.size) - common.T @ common
        return lambda sentences: BAG_LENGTH * unit(weighted(sentences) @ projection)


def load_peer(name: str, path: Path) -> Static:
    unknown = None
    if name.startswith("fasttext"):
        import fasttext

        model = fasttext.load_model(str(path))
        words, counts = model.get_words(include_freq=True)
        vectors, unknown = np.stack([model[word] for word in words]), model.get_word_vector
    else:
        import gensim

        model = gensim.models.KeyedVectors.load(str(path))
        words, counts, vectors = model.index_to_key, model.expandos["count"], model.vectors
    wv = KeyedVectors(vectors.shape[1])
    wv.add_vectors(words, vectors, extras={"count": counts})
    return Static(wv, unknown)


def word_scores(wv: KeyedVectors, data: Path) -> dict[str, float]:
    analogies = wv.evaluate_word_analogies(data / "words" / "questions-words.txt")[0]
    return word_similarity(wv, data) | {"analogies": analogies}


def without_forms(model: Word2Rate) -> KeyedVectors:
    plain = copy.copy(model)
    plain.form_share = 0
    return plain.wv


def stsb_cosine(encode: Encoder, folder: Path) -> float:
    test = load_task("STSBenchmark", folder / "senteval")["test"]
    first, second = (unit(encode(column)) for column in test.columns)
    return 100 * float(pearsonr((first * second).sum(axis=1), test.labels)[0])


def sentence_scores(encode: Encoder, args: Any) -> dict[str, float]:
    tasks = [*DOWNSTREAM.values(), "BigramShift"]
    scores = task_scores(encode, args.cache, tasks, args.workers, lowercase=True)
    return scores | {
        "mean": float(np.mean([scores[task] for task in DOWNSTREAM.values()])),
        "cosine": stsb_cosine(encode, args.cache),
        "size": encode([["the"]]).shape[1],
    }


def token_scores(encode: Encoder, data: Path) -> dict[str, float]:
    return {"scws": scws(encode, data), "tagging": tagging(encode, data)}


def scws(encode: Encoder, data: Path) -> float:
    """Spearman correlation over all 2,003 pairs."""

    def marked_vector(context: str) -> np.ndarray:
        before, after = context.lower().split("<b>")
        words = before.split()
        return encode(words + after.replace("</b>", "").split())[len(words)]

    cosines, ratings = [], []
    with lzma.open(data / "words" / "scws.txt.xz", "rt", encoding="utf-8") as lines:
        for line in lines:
            fields = line.split("\t")
            first, second = unit(np.array([marked_vector(text) for text in fields[5:7]]))
            cosines.append(first @ second)
            ratings.append(float(fields[7]))
    return float(spearmanr(cosines, ratings)[0])


def tagging(encode: Encoder, data: Path) -> float:
    """Accuracy on the universal tags of EWT's test split, by logistic regression."""

    def examples(sentences: list[Any]) -> tuple[np.ndarray, list[str]]:
        rows = [encode([word.form.lower() for word in s.words]) for s in sentences]
        return np.concatenate(rows), [word.upos for s in sentences for word in s.words]

    ewt = read_ewt(data)
    train = random.Random(1).sample(ewt["train"], TAGGER_SENTENCES)
    tagger = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-3, max_iter=300))
    return 100 * tagger.fit(*examples(train)).score(*examples(ewt["test"]))


def print_word_order(model: Word2Rate) -> None:
    rows = []
    for pair in map(list, ORDERS):
        cosines = (np.dot(*unit(each)) for each in (model.embed(pair), model.embed(pair, "final")))
        scores = ", ".join(f"{score:.2f}" for score in model.score(pair))
        rows.append([*pair, *(f"{cosine:.3f}" for cosine in cosines), scores])
    print_table(["First", "Second", "Cosine", "Cosine, final", "Scores"], rows)


def measure(name: str, args: Any) -> dict[str, Any]:
    corpus = corpus_path(args.data, args.cache, "full")
    if name == "w2rate":
        model = Word2Rate(corpus, workers=args.workers).train()
        if args.save:
            model.save(args.save)
        print_word_order(model)
        static, encoders = Static(model.wv), {"default": model.embed}
        held_out = (args.cache / "heldout-test.txt").read_text(encoding="utf-8").splitlines()
        own = {
            "in context": token_scores(model.embed_tokens, args.data),
            "swap": swap_accuracy(model, [line.split() for line in held_out]),
            "words, form_share=0": word_scores(without_forms(model), args.data),
        }
    else:
        path, _ = train_peer(name, corpus, args.workers)
        static, own = load_peer(name, path), {}
        splits = load_task("STSBenchmark", args.cache / "senteval").values()
        reference = [s for split in splits for column in split.columns for s in column]
        encoders = {"mean": static.mean, "SIF": static.sif(reference)}
    return own | {
        "words": word_scores(static.wv, args.data),
        "static": token_scores(static.tokens, args.data),
        "sentences": {key: sentence_scores(encode, args) for key, encode in encoders.items()},
    }


def report(results: dict[str, dict[str, Any]]) -> None:
    print_table(
        ["", "WordSim-353", "SimLex-999", "MTurk-771", "Mean", "Analogies"],
        (
            [
                name + key.removeprefix("words"),
                *(f"{score:.3f}" for score in result[key].values()),
            ]
            for name, result in results.items()
            for key in sorted(result)
            if key.startswith("words")
        ),
    )
    columns = [*DOWNSTREAM.values(), "mean", "cosine", "BigramShift"]
    print_table(
        ["", "Size", *DOWNSTREAM, "Mean", "STS-B cosine", "BShift"],
        (
            [f"{name}, {pooling}", scores["size"], *(f"{scores[c]:.1f}" for c in columns)]
            for name, result in results.items()
            for pooling, scores in result["sentences"].items()
        ),
    )
    print_table(
        ["", "SCWS", "Tagging"],
        (
            [f"{name}, {kind}", f"{result[kind]['scws']:.3f}", f"{result[kind]['tagging']:.1f}"]
            for name, result in results.items()
            for kind in ("in context", "static")
            if kind in result
        ),
    )
    if ours := results.get("w2rate"):
        print(f"score prefers the sentence to its swap: {ours['swap']:.1f}%")


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("names", nargs="*", default=["w2rate", *PEERS])
    options.add_argument("--workers", type=int, default=2)
    options.add_argument("--save", type=Path, help="a file for our model")
    arguments = options.parse_args()
    folder = arguments.cache / "quality"
    results = {}
    for name in arguments.names:
        work = partial(measure, name, arguments)
        results[name] = remembered(folder / f"{name}.json", work) if name in PEERS else work()
    report(results)
