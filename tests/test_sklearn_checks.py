"""scikit-learn's own estimator checks. They skip an estimator that takes strings, so each of ours
is given one more step where it lists its texts: a row of numbers becomes a sentence."""

import warnings
from functools import partial

import numpy as np
import pytest
from sklearn.utils import estimator_checks as checks
from sklearn.utils.validation import _check_feature_names_in, validate_data

from w2rate import TextClassifier
from w2rate.sklearn import Doc2RateTransformer, Word2RateTransformer


class TakesNumbers:
    def sentences(self, X):
        """Words that say, more and less exactly, where each of the first numbers lies."""
        X = X if hasattr(X, "iloc") else np.asarray(X)
        rows = validate_data(self, X, reset=not hasattr(self, "n_features_in_"))[:, :4]
        return [
            " ".join(f"{at}/{n}/{np.floor(x * n)}" for at, x in enumerate(row) for n in (1, 2, 4))
            for row in rows.astype(float)
        ]

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.one_d_array = True, False
        tags.input_tags.string = False
        return tags


class Classifier(TakesNumbers, TextClassifier):
    def _documents(self, X):
        return super()._documents(self.sentences(X))


class TransformsNumbers(TakesNumbers):
    def _texts(self, X):
        return super()._texts(self.sentences(X))

    def get_feature_names_out(self, input_features=None):
        """The numbers' names are this step's to check. Texts have none."""
        names = super().get_feature_names_out(input_features)
        _check_feature_names_in(self, input_features)
        return names


class Transformer(TransformsNumbers, Word2RateTransformer):
    pass


class Documents(TransformsNumbers, Doc2RateTransformer):
    pass


SMALL = {"vector_size": 4, "chain_size": 2, "min_count": 1, "epochs": 1, "workers": 1}
ESTIMATORS = [
    Classifier(epochs=10, bucket=997, workers=1),
    Transformer(**SMALL),
    Documents(vector_size=4, epochs=1, workers=1, tokenizer="whitespace"),
]
# scikit-learn runs these on its own estimators, but leaves them out of check_estimator.
MORE = """check_get_feature_names_out_error check_transformer_get_feature_names_out
check_transformer_get_feature_names_out_pandas check_set_output_transform
check_set_output_transform_pandas check_global_output_transform_pandas
check_set_output_transform_polars check_global_set_output_transform_polars"""


def checks_of(estimator):
    with warnings.catch_warnings():  # TextClassifier does without scikit-learn's base class
        warnings.filterwarnings("ignore", ".* does not inherit from")
        listed = list(checks.estimator_checks_generator(estimator))
    yield from listed
    if hasattr(estimator, "transform"):
        for name in MORE.split():
            yield estimator, partial(getattr(checks, name), type(estimator).__name__)


def name_of(check):
    return name_of(check.func) if isinstance(check, partial) else check.__name__


# These ask only how a matrix of numbers is validated, so they would test `sentences`.
ABOUT_NUMBERS = """check_array_api_input check_complex_data check_estimators_nan_inf check_fit1d
check_estimator_sparse_tag check_estimator_sparse_array check_estimator_sparse_matrix
check_estimators_empty_data_messages check_fit2d_predict1d check_n_features_in
check_n_features_in_after_fitting check_positive_only_tag_during_fit"""
# Each with the failure that it must give, and the reason.
EXPECTED_FAILURES = {
    (Classifier, "check_do_not_raise_errors_in_init_or_set_params"): (
        "vector_size must be",
        "the constructor refuses a bad setting at once, as every w2rate model's does",
    ),
    (Classifier, "check_classifiers_regression_target"): (
        "continuous target",
        "a label such as 0.5 is a class like any other",
    ),
    (Classifier, "check_supervised_y_2d"): (
        "expected 1 DataConversionWarning",
        "a table of one column is taken as y with no warning",
    ),
    (Classifier, "check_sample_weight_equivalence_on_dense_data"): (
        "not equivalent to fitting with removed or repeated",
        "repeated rows make an epoch longer, and are shuffled otherwise",
    ),
    (Classifier, "check_requires_y_none"): (
        "y is missing",
        "it is a TypeError that also names the files which need no y",
    ),
}
CASES = [
    pytest.param(estimator, check, id=f"{type(estimator).__name__}-{name_of(check)}")
    for original in ESTIMATORS
    for estimator, check in checks_of(original)
    if name_of(check) not in ABOUT_NUMBERS.split()
]


def test_the_checks_are_not_skipped():
    names = {case.id for case in CASES}
    assert {"Classifier-check_classifiers_train", "Transformer-check_transformer_general"} < names


@pytest.mark.parametrize(("estimator", "check"), CASES)
def test_scikit_learns_check(estimator, check):
    if expected := EXPECTED_FAILURES.get((type(estimator), name_of(check))):
        with pytest.raises((AssertionError, TypeError, ValueError), match=expected[0]):
            check(estimator)
        pytest.xfail(expected[1])
    check(estimator)
