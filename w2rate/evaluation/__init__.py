"""SentEval's downstream and probing tasks, on CPUs."""

try:
    import sklearn  # noqa: F401
except ImportError as error:
    raise ImportError(
        "w2rate.evaluation needs scikit-learn: pip install 'w2rate[eval]'", name="sklearn"
    ) from error

from .encoders import senteval_hooks
from .protocol import Result
from .runner import evaluate

__all__ = ["Result", "evaluate", "senteval_hooks"]
