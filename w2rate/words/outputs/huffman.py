"""The tree of hierarchical softmax.

A tree of n words is an int32 array of n - 1 rows, one per inner node, children before parents.
A row holds the node's two children: an inner node as its row, word w as -1 - w.
"""

import heapq
from dataclasses import dataclass

import numpy as np

MAX_DEPTH = 4096


@dataclass(frozen=True, eq=False)
class Paths:
    """Word w passes nodes[offsets[w]:offsets[w + 1]], with sign +1 where it is the first child."""

    nodes: np.ndarray
    signs: np.ndarray
    offsets: np.ndarray

    @property
    def longest(self) -> int:
        return int(np.diff(self.offsets).max())


def grown_tree(tree: np.ndarray | None, counts: np.ndarray) -> np.ndarray:
    """A Huffman tree over all the words. An earlier tree stays whole, so its nodes still hold."""
    if len(counts) < 2:
        raise ValueError("hs=1 needs a vocabulary of at least 2 words: lower min_count")
    rows = [] if tree is None else tree.tolist()
    known = len(rows) + 1 if rows else 0
    heap = [(max(count, 1), -1 - word) for word, count in enumerate(counts.tolist())][known:]
    if rows:
        heap.append((int(counts[:known].sum()), len(rows) - 1))
    heapq.heapify(heap)
    while len(heap) > 1:
        (light, first), (heavy, second) = heapq.heappop(heap), heapq.heappop(heap)
        heapq.heappush(heap, (light + heavy, len(rows)))
        rows.append([first, second])
    return np.array(rows, np.int32)


def is_tree(tree: np.ndarray) -> bool:
    """Whether each word and each node but the root is a child exactly once, of a later node."""
    nodes = len(tree)
    return bool(
        nodes > 0
        and np.array_equal(np.sort(tree, axis=None), np.arange(-1 - nodes, nodes - 1))
        and (tree < np.arange(nodes)[:, None]).all()
    )


def paths(tree: np.ndarray) -> Paths:
    """Every word's path, from the word up to the root."""
    words = len(tree) + 1
    # Child c is at place[c] in the flattened tree; negative indices hold the words.
    place = np.full(2 * words - 1, -1, np.int64)
    place[tree.ravel()] = np.arange(tree.size)
    owners, places = [np.arange(words)], [place[-1 - np.arange(words)]]
    while len(places[-1]):
        if len(places) > MAX_DEPTH:
            raise ValueError(f"the hs tree is over {MAX_DEPTH} levels deep: train a new model")
        above = place[places[-1] // 2]
        owners.append(owners[-1][above >= 0])
        places.append(above[above >= 0])
    owner = np.concatenate(owners)
    steps = np.concatenate(places)[np.argsort(owner, kind="stable")]
    offsets = np.concatenate([[0], np.cumsum(np.bincount(owner))]).astype(np.int64)
    return Paths((steps // 2).astype(np.int32), (1 - 2 * (steps % 2)).astype(np.float32), offsets)


def node_totals(tree_paths: Paths, per_word: np.ndarray) -> np.ndarray:
    """For each node, the sum of `per_word` over the words under it."""
    return np.bincount(tree_paths.nodes, np.repeat(per_word, np.diff(tree_paths.offsets)))
