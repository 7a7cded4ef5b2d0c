"""Starting from vectors of the full corpus, on a small text of another field."""

import copy
import tempfile
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from benchmarks.common import corpus_path, parser, print_table, word_similarity
from benchmarks.documents.peers import tfidf_svd
from benchmarks.documents.tasks import LABELLED, Task, load_task, ndcg, nearest_others, same_label
from w2rate import Doc2Rate, KeyedVectors, Word2Rate
from w2rate.text.tokenizers import tokenize
from w2rate.vectors.matching import word_counts

Embed = Callable[[list[str]], np.ndarray]
# A name, the set-ups among which the dev rows choose, and the word vectors if they are general.
Method = tuple[str, list[Embed], KeyedVectors | None]


def published(model: Word2Rate) -> KeyedVectors:
    """Through word2vec's format, which like most published files has no counts."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "vectors.bin"
        model.wv.save_word2vec_format(path, binary=True)
        return KeyedVectors.load_word2vec_format(path, binary=True)


def nearest(task: Task, embed: Embed) -> float:
    return same_label(task, nearest_others(normalize(embed(task.queries)).astype(np.float32)))


def sif_mean(start: KeyedVectors, a: float, unit: bool) -> Embed:
    """The frequency-weighted mean of the vectors, less the direction that all texts share."""
    counts = word_counts(start)
    table = start.get_normed_vectors() if unit else start.vectors
    table, index = table * (a / (a + counts / counts.sum()))[:, None], start.key_to_index

    def embed(texts: list[str]) -> np.ndarray:
        rows = ([index[word] for word in tokenize(text, "text") if word in index] for text in texts)
        sums = np.array([table[own].sum(axis=0) for own in rows])
        common = normalize(sums.mean(axis=0, keepdims=True))
        return sums - sums @ common.T @ common

    return embed


def poolings(model: Word2Rate) -> list[Embed]:
    return [
        model.embed,
        lambda texts: model.embed(texts)[:, : model.vector_size],
        lambda texts: model.embed(texts, "mean")[:, : model.vector_size],
    ]


def methods(start: KeyedVectors, texts: list[str]) -> Iterator[Method]:
    choices = product((1e-3, 3e-4, 1e-4, 3e-5, 1e-5), (False, True))
    yield "The start alone, tuned", [sif_mean(start, *choice) for choice in choices], start
    options = {"tokenizer": "text", "workers": 1}
    alone = Word2Rate(texts, **options).train()
    yield "Word2Rate from nothing", [alone.embed], None
    yield "Word2Rate from nothing, best pooling", poolings(alone), None
    for kind in (Word2Rate, Doc2Rate):
        if kind is Doc2Rate:
            yield "Doc2Rate from nothing", [Doc2Rate(texts, **options).train().embed], None
        for freeze in (False, True):
            model = kind(texts, pretrained=start, freeze=freeze, **options).train()
            yield f"{kind.__name__}, pretrained{', frozen' * freeze}", [model.embed], model.wv


def tfidf_nearest(task: Task) -> float:
    tfidf = TfidfVectorizer(stop_words="english", sublinear_tf=True, dtype=np.float32)
    rows, found = tfidf.fit(task.texts).transform(task.queries), []
    for first in range(0, rows.shape[0], 1000):
        scores = (rows[first : first + 1000] @ rows.T).toarray()
        np.fill_diagonal(scores[:, first:], -np.inf)
        found.append(scores.argmax(axis=1))
    return same_label(task, np.concatenate(found))


def collections(data: Path, start: KeyedVectors) -> None:
    table = {}
    for name in LABELLED:
        dev, test = load_task(data, name, dev=True), load_task(data, name)
        for method, embeds, wv in methods(start, test.texts):
            best = max(embeds, key=lambda embed: nearest(dev, embed)) if embeds[1:] else embeds[0]
            similarity = f"{word_similarity(wv, data)['mean']:.3f}" if wv else ""
            table.setdefault(method, []).extend([f"{nearest(test, best):.3f}", similarity])
        table.setdefault("TF-IDF", []).extend([f"{tfidf_nearest(test):.3f}", ""])
        svd = tfidf_svd(test, 50, stem=True)["nearest"]
        table.setdefault("TF-IDF and SVD, tuned, with stems", []).extend([f"{svd:.3f}", ""])
    columns = [f"{name}: {what}" for name in LABELLED for what in ("nearest", "similarity")]
    print_table(["", *columns], ([method, *cells] for method, cells in table.items()))


def search(data: Path, start: KeyedVectors) -> None:
    """Doc2Rate's nDCG@10 on SciFact."""
    task, rows = load_task(data, "scifact"), []
    for name, settings in {
        "From nothing, 100 numbers": {"vector_size": 100},
        "Pretrained": {"pretrained": start},
        "Pretrained, frozen": {"pretrained": start, "freeze": True},
    }.items():
        model = Doc2Rate(task.texts, workers=1, **settings).train()
        found = (model.search(task.queries, by=by) for by in ("vectors", "both"))
        rankings = ([[row for row, _ in hits] for hits in each] for each in found)
        rows.append([name, *(f"{ndcg(task, each).mean():.3f}" for each in rankings)])
    print_table(["", "vectors", "both"], rows)


def updates(data: Path, cache: Path) -> None:
    """Two ways to go on from a Word2Rate of news, with Stack Overflow's titles."""
    task = load_task(data, "stackoverflow")
    texts, asked = ([tokenize(t, "text") for t in rows] for rows in (task.texts, task.queries))
    old = Word2Rate(corpus_path(data, cache, "news"), workers=1).train()
    models = {"The model of news": old}
    for min_count, epochs in ((5, 5), (1, 20)):
        updated, settings = copy.copy(old), f"min_count={min_count}, epochs={epochs}"
        updated.min_count, updated.epochs = min_count, epochs
        models[f"update=True, {settings}"] = updated.build_vocab(texts, update=True).train()
        started = Word2Rate(texts, pretrained=old, min_count=min_count, epochs=epochs, workers=1)
        models[f"pretrained, {settings}"] = started.train()
    rows = []
    for name, model in models.items():
        accuracy = nearest(task, lambda _, model=model: model.embed(asked))
        rows.append([name, f"{accuracy:.3f}", f"{word_similarity(model.wv, data)['mean']:.3f}"])
    print_table(["", "nearest", "similarity"], rows)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--model", type=Path, required=True, help="as quality.py saves it")
    args = options.parse_args()
    general = published(Word2Rate.load(args.model))
    collections(args.data, general)
    search(args.data, general)
    updates(args.data, args.cache)
