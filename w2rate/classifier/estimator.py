"""TextClassifier: a linear classifier of texts, with scikit-learn's interface."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields, replace
from typing import Any, Self

import numpy as np

from ..files.local import FilePath
from ..files.names import is_open_file, is_source
from ..files.pickles import Contents
from ..files.tensor_file import Stored
from ..tables.memory import rows_in_memory
from ..teachers.teacher import Teacher
from ..training.lifecycle import Model
from ..util.keyword_hints import hints_keywords
from .examples import (
    Examples,
    checked_weights,
    column_answers,
    column_texts,
    given_examples,
    has_columns,
    warn_of_wrapped_texts,
    with_one_spelling,
    with_several_if_shown,
)
from .fit.pretrained import Pretrained, check_suits
from .fit.teaching import check_teachable
from .fit.training import fit
from .fitted import Cutoffs, Fitted, compacted, contents, from_stored
from .labels import read_labelled
from .lines import PREFIX
from .scikit import ScikitClassifier, not_fitted
from .settings import ClassifierSettings, SpeltWeights, checked_prefix, checked_threshold


class TextClassifier(ScikitClassifier, Model):
    """A linear classifier of a document's words, bigrams and character n-grams.

    A document is a string, or a list of tokens, which may be integers. It is the sum of its
    features' rows, weighted by `(1 + log count) * IDF`. What a row holds follows from the data:

    - Usually, a score for each class, learned with an SVM's squared hinge.
    - With over 256 classes, or over 32 that have under 30 examples each: scores for some of the
      classes that had the feature. A softmax learns them, starting from the classes' centroids.
    - With `pretrained`, or else with fewer classes and `tfidf=False` or a `vector_size` below their
      number: a vector, under a softmax. `tfidf=False, max_n=0` is fastText's model.

    Several labels take a logistic loss. Any number of threads may predict at once.

    Args:
        vector_size: The most numbers in a feature's row. By default one for each class, or with
            many classes a sixteenth of them, from 64 to 512.
        epochs: By default enough for 100,000 steps, from 5 to 500; fewer above 1,000 classes.
        alpha: The first learning rate. By default it follows from the loss.
        dropout: The share of features left out of each step, up to 0.9.
        bigrams: Use pairs of adjacent words.
        bucket: Hash buckets for bigrams and n-grams. Only those in use take a row.
        min_count: A word that is rarer is unknown.
        min_n: The shortest character n-gram within a word; 2 by default.
        max_n: The longest, up to 16, or 0 for none. By default 5, and none for ids or above 50
            million characters. A Chinese, Japanese or Korean character counts as two.
        tfidf: False makes a document the mean of its rows.
        max_features: Halve the features and train again until so many remain. That is more
            accurate than `compact(max_words)`.
        class_weight: `"balanced"`, or a dict from labels to weights, which multiply the documents'.
            Only ratios count, and 0 leaves a document out.
        multi_label: Give each label a probability of its own. By default, if the labels are lists,
            or strings such as `"joy, love"` whose parts also stand alone or in another order. True
            also takes a matrix of 0 and 1, several `__label__`s in a line, and an empty cell as no
            label. False parts nothing.
        threshold: The probability at which one of several labels is given. It may be set after
            `fit`, and replaces the rules of `threshold_`.
        pretrained: Word vectors to start from: one of our models, a `KeyedVectors` of ours or
            gensim's, or the path of a w2rate, word2vec, GloVe or fastText file. Its words join the
            vocabulary. With over 256 classes it is dropped if held-back documents do better without
            it, unless `freeze`, `chains` or `vector_size` is given.
        freeze: Keep the pretrained rows as they started. The source never changes.
        chains: Add a pretrained `Word2Rate`'s features of word order, and keep a copy of it.
        teacher: A function from a list of texts to their vectors, or a `Teacher`. Only `fit` calls
            it, and held-back documents decide how far it is trusted. It needs 4 bytes for each
            feature and class, and does not go with `pretrained`, `vector_size` or `tfidf=False`.
        workers: Threads; by default one for each CPU. With 1, a run repeats exactly.
        seed: Seeds the order of documents and the dropout.
        tokenizer: By default the pretrained model's; or `"text"` for words, `"whitespace"` for
            token lists and for ids that recur, and `"commas"` for lists of names.
        encoding: That of files.
        errors: What to do with bytes that do not decode, as in `open`.
        column: A table's column of text, by name or by position from 0.
        label_column: Its column of labels. Without it, `column` holds `__label__` lines.
        weight_column: Its column of the documents' weights.
        label_prefix: What begins a label, which may stand anywhere in its line.
        progress: Show progress; by default, on a terminal.
    """

    _KIND = "classifier"
    _state: Fitted | None = None

    @hints_keywords
    def __init__(
        self,
        *,
        vector_size: int | None = None,
        epochs: int | None = None,
        alpha: float | None = None,
        dropout: float = 0.3,
        bigrams: bool = True,
        bucket: int = 2_000_000,
        min_count: int = 1,
        min_n: int | None = None,
        max_n: int | None = None,
        tfidf: bool | None = None,
        max_features: int | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        multi_label: bool | None = None,
        threshold: float | None = None,
        pretrained: Any = None,
        freeze: bool = False,
        chains: bool = False,
        teacher: Any = None,
        workers: int | None = None,
        seed: int = 1,
        tokenizer: str | None = None,
        encoding: str = "utf-8",
        errors: str = "strict",
        column: str | int | None = None,
        label_column: str | int | None = None,
        weight_column: str | int | None = None,
        label_prefix: str = PREFIX,
        progress: bool | None = None,
    ) -> None:
        # scikit-learn's clone wants each argument back as the very object that it gave.
        self.vector_size, self.epochs, self.alpha = vector_size, epochs, alpha
        self.dropout, self.bigrams, self.bucket = dropout, bigrams, bucket
        self.min_count, self.pretrained, self.chains = min_count, pretrained, chains
        self.workers, self.seed, self.progress = workers, seed, progress
        self.tokenizer, self.encoding, self.errors = tokenizer, encoding, errors
        self.column, self.label_column, self.weight_column = column, label_column, weight_column
        self.min_n, self.max_n, self.tfidf, self.max_features = min_n, max_n, tfidf, max_features
        self.class_weight, self.multi_label, self.threshold = class_weight, multi_label, threshold
        self.freeze, self.label_prefix, self.teacher = freeze, label_prefix, teacher
        self._checked_settings()

    @hints_keywords
    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, unlabelled: Any = None
    ) -> Self:
        """Start afresh on documents and their labels, or on files or a table that hold both.

        It holds the training set in memory, at up to 30 times its size. If it fails or is
        interrupted, the classifier stays as it was. A loaded classifier needs its `pretrained` or
        `teacher` set again.

        Args:
            X: The documents. With no `y`, files of lines such as `__label__good a fine film`, or a
                table, in a file or in memory, with `column` and `label_column`.
            y: For each document a label or a list of them. Labels are strings, numbers or booleans,
                and keep their type. A line with several labels is one example of each, unless
                `multi_label=True`.
            sample_weight: A weight for each document.
            unlabelled: More documents of the same kind, which the teacher helps to label. They
                matter most where labels are few.

        Raises:
            ValueError: There are under two classes, or a document has no label.
            DivergenceError: `alpha` is too high.
        """
        with self._training():
            settings = self._checked_settings()
            start = None if self.pretrained is None else Pretrained.of(self.pretrained, settings)
            examples = self._examples(X, y, sample_weight, settings.multi_label, fitting=True)
            if settings.multi_label is None and (y is not None or self.label_column is not None):
                examples = with_several_if_shown(examples)
            examples = with_one_spelling(_all_labelled(examples))
            warn_of_wrapped_texts(examples.texts)
            if isinstance(self.class_weight, SpeltWeights):
                settings = replace(settings, class_weight=self.class_weight.of(examples.answers))
            more = [] if unlabelled is None else self._unlabelled(unlabelled)
            teacher = None if self.teacher is None else Teacher.of(self.teacher)
            self._state = fit(settings, examples, start, teacher, more)
            self._note_inputs(self.pretrained, teacher and teacher.cache)
        return self

    def _unlabelled(self, given: Any) -> list[Any]:
        if self.teacher is None:
            raise ValueError("unlabelled= needs a teacher to label them: also give teacher=")
        if is_source(given):
            raise TypeError("unlabelled= is a list of documents or a table: read the file first")
        return self._documents(given)[0]

    def predict_proba(self, X: Any) -> np.ndarray:
        """A float32 row for each document, in the order of `classes_`. One string gives one row."""
        fitted = self._require_fitted()
        if isinstance(X, str):
            return fitted.probabilities_of(X)
        if _lists_one_string(X):
            return fitted.probabilities_of(X[0])[None]
        texts, is_one = self._documents(X)
        chances = fitted.probabilities(texts, self.workers)
        return np.asarray(chances[0]) if is_one else chances

    def predict(self, X: Any) -> Any:
        """The likeliest label of each document, or if it is a multi-label classifier, a list of
        its labels, or a row of 0 and 1 if it was fitted on a matrix. One string, or one flat list
        of integers, gives one answer. X may be a table in memory that has `column`."""
        fitted = self._require_fitted()
        if fitted.network.independent:
            return self._predict_several(fitted, X)
        if isinstance(X, str):
            return fitted.classes.item(fitted.likeliest_of(X))
        if _lists_one_string(X):
            return fitted.classes[fitted.likeliest_of(X[0]), None].copy()
        texts, is_one = self._documents(X)
        labels = fitted.classes[fitted.likeliest(texts, self.workers)]
        return labels.item() if is_one else labels

    def _predict_several(self, fitted: Fitted, X: Any) -> Any:
        cutoffs = self._cutoffs()
        if is_one := isinstance(X, str):
            marks = cutoffs.marks(fitted.probabilities_of(X)[None])
        else:
            texts, is_one = self._documents(X)
            marks = fitted.chosen(texts, self.workers, cutoffs)
        rows = marks.astype(int) if fitted.matrix else [fitted.classes[m].tolist() for m in marks]
        return rows[0] if is_one else rows

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy, on what `fit` takes. Any one of a line's labels counts as right.

        That of a multi-label classifier is the micro-averaged F1.
        """
        fitted = self._require_fitted()
        examples = self._examples(X, y, sample_weight, fitted.network.independent)
        examples = with_one_spelling(_all_labelled(examples), fitted.classes.tolist())
        texts, answers, known = examples.texts, examples.answers, fitted.classes.item(0)
        if columns := examples.matrix_columns:
            _check_matrix(columns, fitted)
        given = next((answer[0] for answer in answers if answer), known)
        if isinstance(given, str) != isinstance(known, str):
            raise TypeError(
                f"the classifier has labels such as {known!r}, which can never equal "
                f"{given!r}: give labels of the type that it was fitted on"
            )
        if not fitted.network.independent:
            guesses = fitted.classes[fitted.likeliest(texts, self.workers)].tolist()
            right = [guess in answer for guess, answer in zip(guesses, answers, strict=True)]
            return float(np.average(right, weights=examples.weights))
        marks = fitted.chosen(texts, self.workers, self._cutoffs())
        pairs = zip((set(fitted.classes[row].tolist()) for row in marks), answers, strict=True)
        tallies = [
            (len(chosen.intersection(true)), len(chosen) + len(true)) for chosen, true in pairs
        ]
        shared, total = np.average(tallies, axis=0, weights=examples.weights)
        return float(2 * shared / total) if total else 1.0

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted."""
        return self._require_fitted().classes

    @property
    def threshold_(self) -> float:
        """The probability at which a multi-label classifier gives a label.

        `fit` finds the best on held-back documents, or takes 0.5 with under 50 documents or labels.
        The likeliest label is also given below it, so that no larger share of texts is left without
        one than in training.
        """
        if not self._require_fitted().network.independent:
            raise AttributeError("only a multi-label classifier has a threshold_")
        return self._cutoffs().threshold

    def _cutoffs(self) -> Cutoffs:
        if self.threshold is None:
            return self._require_fitted().cutoffs
        threshold = checked_threshold(self.threshold)
        return Cutoffs(threshold, floor=threshold)

    @property
    def loss_curve_(self) -> list[float]:
        """Each epoch's mean loss."""
        return list(self._require_fitted().losses)

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = bool(self.multi_label)
        tags.non_deterministic = self.workers != 1
        return tags

    def compact(self, max_words: int | None = None) -> Self:
        """A small classifier that only predicts, from 4 bits a number. It needs no other file.

        Args:
            max_words: Keep only so many words, bigrams and n-grams: those that move scores most.
        """
        return super().compact(max_words).set_params(pretrained=None)

    def _attributes(self) -> dict[str, Any]:
        """A fitted classifier's pickle needs no teacher. An unfitted one is yet to call it."""
        return super()._attributes() | ({"teacher": None} if self._state else {})

    def _contents(self) -> Contents:
        return contents(self._with_threshold(self._state)) if self._state else ({}, {})

    def _compact_contents(self, max_words: int | None) -> Contents:
        return contents(compacted(self._with_threshold(self._require_fitted()), max_words))

    def _with_threshold(self, fitted: Fitted) -> Fitted:
        """It is the one setting that changes the answers after `fit`."""
        return replace(fitted, settings=replace(fitted.settings, threshold=self.threshold))

    def _restore(self, stored: Stored) -> None:
        vars(self).update(self._defaults())  # an earlier release lacks the later settings
        if stored.tensors:
            self._state = from_stored(stored)
            vars(self).update(asdict(self._state.settings))

    def _prepare_save(self, fname: FilePath) -> bool:
        self._require_fitted()
        return True

    def _require_fitted(self) -> Fitted:
        if self._state is None:
            raise not_fitted()
        return self._state

    def _setting(self, name: str) -> Any:
        """None is the default, as in the other models."""
        value = getattr(self, name)
        return _DEFAULTS[name] if value is None else value

    def _checked_settings(self) -> ClassifierSettings:
        names = (field.name for field in fields(ClassifierSettings))
        settings = ClassifierSettings(**{name: self._setting(name) for name in names})
        check_suits(self.pretrained, settings)
        if self.teacher is not None:
            check_teachable(settings, self.pretrained)
        return settings

    def _documents(self, X: Any) -> tuple[list[Any], bool]:
        """Also whether X was one document, which gets one answer."""
        return column_texts(X, self.column)

    def _examples(
        self, X: Any, y: Any, sample_weight: Any, multi_label: bool | None, fitting: bool = False
    ) -> Examples:
        several = bool(multi_label)
        cells: list[Any] = []  # of weight_column
        # With y, an open file is any other iterable of documents.
        if is_source(X) and not (y is not None and self.column is None and is_open_file(X)):
            if y is not None:
                raise TypeError(
                    "with y, X is a list of documents; a string is taken as a path, and a file "
                    "holds its own labels: see label_column="
                )
            names = "encoding", "errors", "column", "label_column", "weight_column"
            options = {name: self._setting(name) for name in names}
            options |= {
                "label_prefix": checked_prefix(self._setting("label_prefix")),
                "multi_label": several,
            }
            examples = Examples(*read_labelled(X, **options, weights=cells), multi_label=several)
            self._note_inputs(X)
        else:
            table = list(X) if isinstance(X, Iterator) and self.column is not None else X
            if is_open_file(X):
                self._note_inputs(X)
            if y is not None:
                examples = given_examples(self._documents(table)[0], y, multi_label)
            else:
                examples = self._table_examples(table, several)
            if self.weight_column is not None and has_columns(table):
                cells = list(rows_in_memory(table, self.weight_column))
            elif self.weight_column is not None and fitting:
                raise ValueError("weight_column= needs a table: for lists, see sample_weight")
        if not examples.texts:
            raise ValueError("there are no documents")
        if cells and sample_weight is not None:
            raise ValueError("weight_column= and sample_weight both give weights: leave one out")
        name = f"the column {self.weight_column!r}" if cells else "sample_weight"
        weights = checked_weights(cells or sample_weight, len(examples.texts), name)
        return replace(examples, weights=weights)

    def _table_examples(self, table: Any, multi_label: bool) -> Examples:
        if self.column is None or self.label_column is None or not has_columns(table):
            raise TypeError(
                "y is missing: give the labels, or as X the path of a __label__ file, or a "
                "table with column= and label_column="
            )
        if self.column == self.label_column:
            raise ValueError("column= and label_column= are the same: name two columns")
        texts = self._documents(table)[0]
        answers = column_answers(table, self.label_column, multi_label)
        return Examples(texts, answers, multi_label=multi_label)


_DEFAULTS = TextClassifier._defaults()


def _all_labelled(examples: Examples) -> Examples:
    if not (examples.multi_label or all(examples.answers)):
        raise ValueError(
            f"document {examples.answers.index(())} has no label: drop such rows, or pass "
            "multi_label=True"
        )
    return examples


def _check_matrix(columns: int, fitted: Fitted) -> None:
    """A matrix's labels are its columns' numbers."""
    classes = fitted.classes.tolist()
    if fitted.matrix and columns != len(classes):
        raise ValueError(f"y has {columns} columns, and the matrix of fit had {len(classes)}")
    if stray := [label for label in classes if label not in range(columns)]:
        raise ValueError(
            f"y is a matrix, whose labels are 0 to {columns - 1}, but the classifier has labels "
            f"such as {stray[0]!r}: give lists of labels, as fit had"
        )


def _lists_one_string(X: Any) -> bool:
    return type(X) is list and len(X) == 1 and isinstance(X[0], str)
