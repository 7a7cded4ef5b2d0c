"""scikit-learn's protocol for a classifier, without its base classes, so that it stays optional.

The classifier departs from the estimator checks in five ways:

- The constructor refuses a bad setting at once.
- A label such as 0.5 is a class.
- A `y` of one column gives no warning.
- A weight of 2 does not give the very model that a repeated document gives.
- A missing `y` is a `TypeError`.
"""

import functools
import inspect
from typing import Any, Self

from ..errors import NotTrainedError


class NotFittedError(NotTrainedError, ValueError, AttributeError):
    """Has the bases of scikit-learn's error, as it probes for fitted attributes with hasattr."""

    def __reduce__(self) -> tuple[Any, ...]:
        return not_fitted, self.args


def not_fitted(message: str = "this classifier is not fitted yet: call fit() first") -> Exception:
    """A NotTrainedError that is also scikit-learn's NotFittedError, where that is installed."""
    return _not_fitted_class()(message)


@functools.cache
def _not_fitted_class() -> type[NotFittedError]:
    try:
        from sklearn import exceptions
    except ImportError:
        return NotFittedError
    return type("NotFittedError", (NotFittedError, exceptions.NotFittedError), {})


class ScikitClassifier:
    """The parameters are the constructor's, and `fit` and `score` take a `sample_weight`.

    Only scikit-learn, or someone who uses it, calls the methods that import it.
    """

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: it.default for name, it in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change settings for the next `fit`, which checks them."""
        known = self._defaults()
        if unknown := sorted(params.keys() - known.keys()):
            raise ValueError(f"there is no setting {unknown[0]!r}; there are {', '.join(known)}")
        self.__dict__.update(params)
        return self

    def get_metadata_routing(self) -> Any:
        """What scikit-learn's metadata routing may pass to each method."""
        from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

        if hasattr(self, "_metadata_request"):  # `clone` copies the attribute of this name
            return get_routing_for_object(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in (request.fit, request.score):
            method.add_request(param="sample_weight", alias=None)
        return request

    def set_fit_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether metadata routing passes weights to `fit`, or under which name."""
        return self._request_weights("fit", sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether metadata routing passes weights to `score`, or under which name."""
        return self._request_weights("score", sample_weight)

    def _request_weights(self, method: str, alias: bool | str | None) -> Self:
        from sklearn import get_config

        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError("first call sklearn.set_config(enable_metadata_routing=True)")
        request = self.get_metadata_routing()
        getattr(request, method).add_request(param="sample_weight", alias=alias)
        self._metadata_request = request
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(one_d_array=True, two_d_array=False, string=True),
        )

    def __repr__(self) -> str:
        defaults = self._defaults()
        changed = (f"{k}={v!r}" for k, v in self.get_params().items() if v != defaults[k])
        return f"{type(self).__name__}({', '.join(changed)})"
