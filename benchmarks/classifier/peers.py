"""What a user would try instead of TextClassifier on raw text, and the grids that tune it."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import FeatureUnion, make_pipeline, make_union
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from benchmarks.classifier.sets import Split, best_threshold, indicator, micro_f1

CHARACTERS = {"spaced": [(2, 4), (2, 5)], "unsegmented": [(1, 2), (1, 3)]}
COSTS = (0.1, 0.25, 0.5, 1, 2)


def tfidf(characters: Any) -> FeatureUnion:
    """Words and their pairs, beside character n-grams inside words."""
    return make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=tuple(characters), sublinear_tf=True),
    )


def svm(characters: Any, C: float) -> Any:
    return make_pipeline(tfidf(characters), LinearSVC(C=C, random_state=0))


def svm_grid(train: Split, dev: Split, script: str) -> list[Any]:
    grid = []
    for characters in CHARACTERS[script]:
        vectorizer = tfidf(characters)
        rows, held = vectorizer.fit_transform(train.texts), vectorizer.transform(dev.texts)
        for C in COSTS:
            score = LinearSVC(C=C, random_state=0).fit(rows, train.labels).score(held, dev.labels)
            grid.append(({"characters": characters, "C": C}, score))
    return grid


def tfidf_labels(train: Split, dev: Split, test: Split) -> dict[str, Any]:
    """A linear model a label. The model and the threshold are those that do best on dev."""
    classes = sorted({label for row in train.labels for label in row})
    vectorizer = tfidf((2, 4)).fit(train.texts)
    rows, held, tested = (vectorizer.transform(part.texts) for part in (train, dev, test))
    models = [LinearSVC(C=C, random_state=0) for C in (0.05, 0.1, 0.2)]
    models.append(LogisticRegression(C=1, solver="liblinear", dual=True, random_state=0))
    grid = []
    for model in models:
        fitted = OneVsRestClassifier(model).fit(rows, indicator(train.labels, classes))
        found = best_threshold(fitted.decision_function(held), indicator(dev.labels, classes))
        grid.append((*found, repr(model), fitted))
    _, threshold, chosen, fitted = max(grid, key=lambda entry: entry[0])
    score = micro_f1(fitted.decision_function(tested), indicator(test.labels, classes), threshold)
    return {"dev": [entry[:3] for entry in grid], "chosen": chosen, "test": score}


def tuned_svm(train: Split, dev: Split, script: str) -> dict[str, Any]:
    return max(svm_grid(train, dev, script), key=lambda entry: entry[1])[0]


def nearest_centroid(train: Split, test: Split, vectorizer: Any) -> float:
    """The accuracy of the class whose summed TF-IDF has the highest cosine."""
    classes, numbers = np.unique(train.labels, return_inverse=True)
    members = csr_array((np.ones(len(numbers)), (numbers, np.arange(len(numbers)))))
    centroids = normalize(members @ vectorizer.fit_transform(train.texts)).T.tocsr()
    rows = vectorizer.transform(test.texts)
    parts = (rows[at : at + 500] @ centroids for at in range(0, len(test.texts), 500))
    nearest = np.concatenate([part.toarray().argmax(axis=1) for part in parts])
    return float(np.mean(classes[nearest] == test.labels))
