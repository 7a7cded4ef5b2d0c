"""The read-out's last step."""

from collections.abc import Sequence

import numpy as np

from ...util.lengths import row_lengths
from ...util.threads import map_blocks
from .candidates import candidates

_BLOCK = 8192


def draw_forms_together(
    vectors: np.ndarray,
    words: Sequence[object],
    counts: np.ndarray,
    form_share: float,
    threads: int = 1,
    least_evidence: float | None = None,
) -> None:
    """Turn each vector towards its word's other forms, keeping its length.

    `least_evidence` is Constants.least_form_evidence.
    """
    found = candidates(words, counts, threads)
    if not found.pairs.size:
        return
    from . import earlier, shrinkage  # SciPy is slow to import

    if least_evidence is None:
        pulls = shrinkage.pulls(vectors, found, counts, form_share, threads)
    else:
        pulls = earlier.pulls(vectors, found, counts, form_share, least_evidence)
    del found
    lengths, moved = row_lengths(vectors), np.flatnonzero(np.diff(pulls.indptr))
    pulls = pulls[moved].astype(np.float32)
    pulls.data /= lengths[pulls.indices]
    # All the pulls are found before any vector moves.
    blocks = map_blocks(lambda rows: pulls[rows] @ vectors, len(moved), _BLOCK, threads)

    def move(block: slice) -> None:
        rows, pulled = moved[block], blocks[block.start // _BLOCK]
        pulled *= lengths[rows, None]
        pulled += vectors[rows]
        vectors[rows] = pulled * (lengths[rows] / row_lengths(pulled))[:, None]

    map_blocks(move, len(moved), _BLOCK, threads)
