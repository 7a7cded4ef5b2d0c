"""Lets the forms of a word ("walk", "walks", "walking") share what each has learned.

Two words are taken for forms of one if only their endings differ, training has left their vectors
near each other, and many other near pairs have the same two endings. No language is built in.
"""

from collections.abc import Iterator, Sequence

import numpy as np

SHORTEST_STEM, LONGEST_ENDING, LONGEST_WORD = 3, 4, 32
LEAST_COSINE = 0.15
# Two endings are regular if they make this many of the near pairs, and this share of them.
FEWEST_PAIRS, LEAST_SHARE = 10, 0.0003
# Only this many alphabetical neighbours are compared, which bounds the work on any vocabulary.
REACH = 32
_BLOCK, _COLUMNS = 8192, 25


def share_among_forms(
    vectors: np.ndarray, words: Sequence[str], counts: np.ndarray, share: float
) -> None:
    """Turn each vector towards the mean direction of its word's other forms, keeping its length.

    A form that is rarer than the word counts for less.
    """
    lengths = _lengths(vectors)
    links, totals = [], np.zeros(len(vectors))
    for pairs in _form_pairs(vectors, lengths, words):
        for word, form in (pairs, pairs[::-1]):
            weights = np.sqrt(np.minimum(counts[form] / np.maximum(counts[word], 1), 1))
            links.append((word, form, (weights / lengths[form]).astype(np.float32)[:, None]))
            totals[word] += weights
    scales = (share * lengths / np.maximum(totals, 1)).astype(np.float32)[:, None]
    for start in range(0, vectors.shape[1], _COLUMNS):  # in strips, to spare a second table
        strip = vectors[:, start : start + _COLUMNS]
        pulls = np.zeros(strip.shape, np.float32)
        for word, form, weights in links:
            pulls[word] += weights * strip[form]
        pulls *= scales
        strip += pulls
    vectors *= (lengths / _lengths(vectors))[:, None]


def _form_pairs(vectors: np.ndarray, lengths: np.ndarray, words: Sequence[str]) -> list[np.ndarray]:
    found = []
    for pairs, endings in _spelt_alike(words):
        near = np.einsum("pd,pd->p", *vectors[pairs]) > LEAST_COSINE * lengths[pairs].prod(axis=0)
        found.append((pairs[:, near], endings[near]))
    if not found:
        return []
    kinds, uses = np.unique(np.concatenate([endings for _, endings in found]), return_counts=True)
    regular = uses >= max(FEWEST_PAIRS, LEAST_SHARE * uses.sum())
    return [pairs[:, regular[kinds.searchsorted(endings)]] for pairs, endings in found]


def _spelt_alike(words: Sequence[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of word pairs, as 2 x n indices with no repeat in a row, and a hash of each pair's
    two endings. A token with a digit is a number or an identifier, and has no forms."""
    eligible = (
        index
        for index, word in enumerate(words)
        if SHORTEST_STEM <= len(word) <= LONGEST_WORD and not any(map(str.isdigit, word))
    )
    order = np.array(sorted(eligible, key=words.__getitem__), np.intp)
    mixers = np.random.default_rng(0).integers(2**63, size=(2, 1, LONGEST_ENDING), dtype=np.uint64)
    for start in range(0, len(order), _BLOCK):
        indices = order[start : start + _BLOCK + REACH]
        block = [words[index] for index in indices.tolist()]
        sizes = np.array([len(word) for word in block])
        text = np.array(block, f"U{LONGEST_WORD + LONGEST_ENDING}")
        letters = text.view(np.uint32).reshape(len(block), -1)
        stems = next_stems = (letters[1:] != letters[:-1]).argmax(axis=1)
        for gap in range(1, min(REACH + 1, len(block))):
            # In sorted order, two words share the shortest of the stems shared between them.
            stems = np.minimum(stems[: len(block) - gap], next_stems[gap - 1 :])
            longer = np.maximum(sizes[:-gap], sizes[gap:])
            alike = stems >= np.maximum(SHORTEST_STEM, longer - LONGEST_ENDING)
            first = np.flatnonzero(alike[:_BLOCK])
            pairs = np.stack([first, first + gap])
            endings = letters[pairs[..., None], stems[first, None] + np.arange(LONGEST_ENDING)]
            yield indices[pairs], (endings * mixers).sum(axis=(0, 2))


def _lengths(vectors: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("wd,wd->w", vectors, vectors))
    return np.where(lengths > 0, lengths, 1)
