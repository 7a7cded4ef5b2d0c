"""A log split by date, leave-last-out ranking, and SentEval's tasks, which need scikit-learn."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .dated.split import split_by_date
from .encoders import senteval_hooks
from .next_event import leave_last_out

if TYPE_CHECKING:
    from .protocol import Result
    from .runner import evaluate

__all__ = ["Result", "evaluate", "leave_last_out", "senteval_hooks", "split_by_date"]

_NEED_SKLEARN = {"Result": ".protocol", "evaluate": ".runner"}


def __getattr__(name: str) -> Any:
    if name not in _NEED_SKLEARN:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        import sklearn  # noqa: F401
    except ImportError as error:
        raise ImportError(
            "SentEval's tasks need scikit-learn: pip install 'w2rate[eval]'", name="sklearn"
        ) from error
    return getattr(import_module(_NEED_SKLEARN[name], __name__), name)
