"""What Doc2Rate is compared with. Each method scores itself on a task, on one thread."""

import functools
from typing import Any

import bm25s
import numpy as np
import Stemmer
from gensim.models.doc2vec import Doc2Vec, TaggedDocument
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.common import timed
from benchmarks.documents.tasks import Task, ndcg, same_label, score_vectors

Scores = dict[str, float]


def words_of(texts: list[str], stop: bool = True, stem: bool = False) -> list[list[str]]:
    stemmer = Stemmer.Stemmer("english") if stem else None
    options = {"stopwords": "en" if stop else None, "stemmer": stemmer, "show_progress": False}
    return bm25s.tokenize(texts, return_ids=False, **options)


def bm25(task: Task, stop: bool = True, stem: bool = False, **settings: float) -> Scores:
    def indexed() -> Any:
        index = bm25s.BM25(**settings)
        texts = task.texts if task.grades else task.queries
        index.index(words_of(texts, stop, stem), show_progress=False)
        return index

    index, clock = timed(indexed)
    found = index.retrieve(words_of(task.queries, stop, stem), k=10, show_progress=False).documents
    if task.grades:
        return {"ndcg": float(ndcg(task, found).mean()), "cpu": clock["cpu"]}
    others = [ten[ten != place][0] for place, ten in enumerate(found)]
    return {"nearest": same_label(task, others), "cpu": clock["cpu"]}


def tfidf_svd(task: Task, size: int = 100, stem: bool = False) -> Scores:
    """With scikit-learn's English stop words, and 1 + log of each count."""
    split = TfidfVectorizer(stop_words="english").build_analyzer()
    stems = Stemmer.Stemmer("english").stemWords if stem else list
    tfidf = TfidfVectorizer(
        analyzer=lambda text: stems(split(text)), sublinear_tf=True, dtype=np.float32
    )
    svd = TruncatedSVD(size, random_state=0)
    vectors, clock = timed(lambda: svd.fit_transform(tfidf.fit_transform(task.texts)))
    queries = svd.transform(tfidf.transform(task.queries))
    return score_vectors(task, vectors, queries) | {"cpu": clock["cpu"]}


def tfidf_pairs(texts: list[str], threshold: float) -> set[tuple[int, int]]:
    rows = TfidfVectorizer(stop_words="english", sublinear_tf=True).fit_transform(texts)
    first, second = (rows @ rows.T >= threshold).nonzero()
    return {(a, b) for a, b in zip(first.tolist(), second.tolist(), strict=True) if a < b}


@functools.cache  # dev and test share their texts
def _doc2vec(texts: tuple[str, ...], **settings: Any) -> tuple[Doc2Vec, dict[str, float]]:
    stems = words_of(list(texts), stem=True)
    tagged = [TaggedDocument(words, [row]) for row, words in enumerate(stems)]
    return timed(lambda: Doc2Vec(tagged, vector_size=256, min_count=2, workers=1, **settings))


def doc2vec(task: Task, **settings: Any) -> Scores:
    """On stems, with no stop words. The vectors are centred."""
    model, clock = _doc2vec(tuple(task.texts), **settings)
    centre, asked = model.dv.vectors.mean(axis=0), task.queries if task.grades else []
    queries = [
        model.infer_vector(words, epochs=50) - centre for words in words_of(asked, stem=True)
    ]
    return score_vectors(task, model.dv.vectors - centre, np.array(queries)) | {"cpu": clock["cpu"]}
