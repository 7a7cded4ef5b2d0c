"""Plain guesses at the next activity and its time: a trigram, and each activity's median gap."""

from collections import Counter, defaultdict

import numpy as np

from ...events.timeline import NEW_BASKET, Histories

_START = -1


class Trigram:
    """It backs off to the last activity alone, and then to the commonest."""

    def __init__(self, histories: Histories) -> None:
        steps, items = histories.steps(), histories.items
        columns = [np.where(steps >= back, np.roll(items, back), _START) for back in (2, 1, 0)]
        grams, counts = np.unique(np.column_stack(columns), axis=0, return_counts=True)
        followers: dict[tuple[int, ...], Counter[int]] = defaultdict(Counter)
        for (*context, item), count in zip(grams.tolist(), counts.tolist(), strict=True):
            for start in range(3):
                followers[tuple(context[start:])][item] += count
        self._best = {context: seen.most_common(1)[0][0] for context, seen in followers.items()}

    def guess(self, history: np.ndarray) -> int:
        context = (_START, *history[-2:].tolist())[-2:]
        return next(self._best[context[k:]] for k in range(3) if context[k:] in self._best)


def median_gaps(histories: Histories, items: int) -> np.ndarray:
    """After each item. One that was never followed has the median of all gaps."""
    gaps, lasts = histories.gaps(), histories.items[:-1][histories.opens[1:] == NEW_BASKET]
    medians = np.full(items, np.median(gaps) if len(gaps) else 0.0)
    order = np.lexsort((gaps, lasts))
    followed, starts, counts = np.unique(lasts[order], return_index=True, return_counts=True)
    medians[followed] = gaps[order][starts + counts // 2]
    return medians
