"""The read-out's last step."""

from collections.abc import Sequence

import numpy as np

from ...files.quantised import mix_rows
from ...util.lengths import row_lengths
from ...util.threads import map_blocks
from . import earlier, shrinkage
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
    parts = map_blocks(lambda rows: row_lengths(vectors[rows]), len(vectors), _BLOCK, threads)
    lengths = np.concatenate(parts)
    if least_evidence is None:
        word, form, weights = shrinkage.pulls(vectors, lengths, found, counts, form_share, threads)
    else:
        word, form, weights = earlier.pulls(vectors, found, counts, form_share, least_evidence)
    del found
    order, sizes = np.argsort(word.astype(np.int64) << 32 | form), np.bincount(word)
    moved, form = np.flatnonzero(sizes), form[order]
    shares, offsets = weights[order].astype(np.float32), np.append(0, sizes[moved].cumsum())
    shares /= lengths[form]

    def pull(block: slice) -> np.ndarray:
        return mix_rows(vectors, shares, form, offsets[block.start : block.stop + 1])

    # All the pulls are found before any vector moves.
    blocks = map_blocks(pull, len(moved), _BLOCK, threads)

    def move(block: slice) -> None:
        rows, pulled = moved[block], blocks[block.start // _BLOCK]
        pulled *= lengths[rows, None]
        pulled += vectors[rows]
        vectors[rows] = pulled * (lengths[rows] / row_lengths(pulled))[:, None]

    map_blocks(move, len(moved), _BLOCK, threads)
