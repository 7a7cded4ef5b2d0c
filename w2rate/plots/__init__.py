"""Pictures of a model at work. They need matplotlib: `pip install 'w2rate[plot]'`."""

try:
    import matplotlib as matplotlib
except ImportError as error:
    raise ImportError(
        "w2rate.plots needs matplotlib: pip install 'w2rate[plot]'", name="matplotlib"
    ) from error

from .chains import plot_surprise, plot_transitions, plot_walk
from .events import plot_case, plot_process
from .topics import plot_topics
from .words import plot_words

__all__ = [
    "plot_case",
    "plot_process",
    "plot_surprise",
    "plot_topics",
    "plot_transitions",
    "plot_walk",
    "plot_words",
]
