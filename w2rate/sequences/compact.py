"""The tables of a compact forward model.

Chains, targets and counts take 8 bits a number, and word vectors 6. In a file:

- `chains` and `targets` are quantised, and `sums`, `row_events` and `sum_factors` are empty.
- A counted table T is `T.contexts`, their `T.lengths`, and each entry's `T.tokens` and `T.weights`.
  `T.rests` is each context's dropped weight. Weights and rests are bytes that index the two rows of
  `T.levels`.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..files.quantised import Quantised, narrowed, quantise
from ..files.tensor_file import Stored
from ._counts import gram_keys, level_sums
from .constants import Constants, Tuning
from .counts import DAMAGED, HIGH, TABLES, Counts, Table, TableRows, Tally
from .weights import BOUNDARY, FIRST_WORD, UNKNOWN, Weights

VECTOR_BITS = 6
# The counts keep this share of their bytes at most, unless they are small anyway.
COUNT_SHARE, LEAST_COUNT_BYTES = 0.24, 1 << 16
_LEVELS = 256


class PackedTable(NamedTuple):
    """A `Table` with each context once, and a byte for each weight."""

    contexts: np.ndarray
    lengths: np.ndarray  # each context's number of entries
    rests: np.ndarray  # and the weight of those that were dropped
    tokens: np.ndarray
    weights: np.ndarray
    levels: np.ndarray  # what a byte stands for: in `weights`, and in `rests`

    @classmethod
    def of(cls, table: Table) -> "PackedTable":
        contexts, lengths = np.unique(table.entries.keys >> HIGH, return_counts=True)
        kept = table.entries.by_context().weights
        rests, rest_levels = _coded(np.maximum(table.totals_of(contexts) - kept, 0))
        weights, levels = _coded(table.entries.weights)
        tokens = table.entries.keys.astype(np.uint32)
        integers = map(narrowed, (contexts, lengths, rests, tokens, weights))
        return cls._make([*integers, np.stack([levels, rest_levels])])

    @classmethod
    def from_stored(cls, stored: Stored, name: str) -> "PackedTable":
        contexts = stored.unsigned(f"{name}.contexts", (None,))
        tokens = stored.unsigned(f"{name}.tokens", (None,))
        return cls(
            contexts,
            stored.unsigned(f"{name}.lengths", contexts.shape),
            stored.tensor(f"{name}.rests", np.uint8, contexts.shape),
            tokens,
            stored.tensor(f"{name}.weights", np.uint8, tokens.shape),
            stored.tensor(f"{name}.levels", np.float32, (2, _LEVELS)),
        )

    def tensors(self) -> dict[str, np.ndarray]:
        return self._asdict()

    def rows(self, tokens: int, shrink: float, discount: float) -> TableRows:
        starts, (levels, rests) = np.append(0, self.lengths.cumsum(dtype=np.int64)), self.levels
        if not (
            starts[-1] == len(self.tokens)
            and (self.contexts[1:] > self.contexts[:-1]).all()
            and self.tokens.max(initial=0) < tokens
            and (not len(self.tokens) or (levels > discount).all())
            and ((self.levels >= 0) & (self.levels < 1e20)).all()
        ):
            raise ValueError(DAMAGED)
        sums = level_sums(self.weights, levels, starts)
        scales = 1 / (sums + rests[self.rests] + shrink)
        masses = (sums - discount * np.diff(starts)) * scales
        contexts = self.contexts.astype(np.uint64)
        return TableRows(
            contexts, starts, scales, masses, self.tokens, self.weights, levels, discount
        )

    def unpacked(self) -> Table:
        contexts = self.contexts.astype(np.uint64)
        keys = np.repeat(contexts, self.lengths) << HIGH | self.tokens
        entries, rests = Tally(keys, self.levels[0, self.weights]), self.levels[1, self.rests]
        return Table(entries, entries.by_context().plus(Tally(contexts, rests)))


def _coded(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A byte for each weight, and what each byte stands for: the mean of a narrow band."""
    distinct, codes = np.unique(weights, return_inverse=True)
    if len(distinct) > _LEVELS:
        edges = np.geomspace(distinct[distinct > 0][0], distinct[-1], _LEVELS)[:-1]
        codes = edges.searchsorted(weights, "right")
    uses = np.bincount(codes, minlength=_LEVELS)
    levels = np.bincount(codes, weights, _LEVELS) / np.maximum(uses, 1)
    levels[uses == 0] = weights.max(initial=0)
    return codes.astype(np.uint8), levels.astype(np.float32)


def compact_counts(
    counts: Counts, constants: Constants, tuning: Tuning, new_rows: np.ndarray
) -> Counts:
    """`new_rows` has each token's row in the compact model, which is UNKNOWN for a dropped one."""
    is_packed = isinstance(counts.tables[0], PackedTable)
    if is_packed:
        for table, recipe in zip(counts.tables, constants.count_recipes, strict=True):
            table.rows(len(new_rows), *recipe)  # refuses a damaged one
    tables = [table.unpacked() if is_packed else table for table in counts.tables]
    if (new_rows != np.arange(len(new_rows))).any():
        tables = _renumbered(tables, new_rows.astype(np.uint64))
    if not is_packed:
        room = COUNT_SHARE * sum(tensor.nbytes for tensor in counts.tensors().values())
        token_bytes = narrowed(new_rows).itemsize
        tables = _pruned(tables, constants, tuning, token_bytes, max(room, LEAST_COUNT_BYTES))
    return Counts(tuple(map(PackedTable.of, tables)))


def stored_counts(stored: Stored) -> Counts:
    return Counts(tuple(PackedTable.from_stored(stored, name) for name in TABLES))


def _pruned(
    tables: list[Table], constants: Constants, tuning: Tuning, token_bytes: int, room: float
) -> list[Table]:
    """Without the entries that hand out the least probability for their bytes. What they gave
    goes to the learned part."""
    worths, costs = [], []
    context_bytes = token_bytes + 3, token_bytes + 3, 7  # a triple's context is a hash
    for k, (table, recipe) in enumerate(zip(tables, constants.count_recipes, strict=True)):
        rows = table.rows(2**32 - 1, *recipe)
        lengths, totals = np.diff(rows.starts), table.totals_of(rows.contexts)
        asked = tuning.shares[k] * totals / max(table.totals.weights.sum(dtype=np.float64), 1)
        costs.append(token_bytes + 1 + np.repeat(context_bytes[k] / lengths, lengths))
        given = (table.entries.weights - rows.discount) * np.repeat(asked * rows.scales, lengths)
        worths.append(given / costs[-1])
    every = np.concatenate(worths)
    order = np.argsort(-every, kind="stable")
    fitting = np.concatenate(costs)[order].cumsum().searchsorted(room)
    bar = every[order[fitting]] if fitting < len(order) else -1
    pairs = zip(tables, worths, strict=True)
    return [Table(table.entries.where(worth > bar), table.totals) for table, worth in pairs]


def _renumbered(tables: list[Table], rows: np.ndarray) -> list[Table]:
    """The counts of a corpus in which the dropped words were unknown."""
    # A hash of two tokens cannot be undone, but a triple's first two are among the pairs.
    keys = np.append(tables[1].entries.keys, np.uint64(BOUNDARY << 32 | BOUNDARY))
    pairs = np.column_stack([keys >> HIGH, keys.astype(np.uint32)]).astype(np.intp)
    hashes, places = np.unique(_hashes(pairs), return_index=True)
    new_hashes = _hashes(rows[pairs[places]])

    def moved(tally: Tally, name: str, has_tokens: bool) -> Tally:
        contexts = tally.keys >> HIGH if has_tokens else tally.keys
        tokens = rows[tally.keys.astype(np.uint32)] if has_tokens else np.uint64(FIRST_WORD)
        if name == "triples":
            at = hashes.searchsorted(contexts).clip(max=len(hashes) - 1)
            is_kept, contexts = hashes[at] == contexts, new_hashes[at]
        else:
            contexts = rows.take(contexts.astype(np.intp), mode="clip")
            is_kept = (np.minimum(contexts, tokens) >= FIRST_WORD) | (name != "near")
        kept = Tally(contexts << HIGH | tokens if has_tokens else contexts, tally.weights)
        kept = kept.where(is_kept)
        return Tally().plus(kept.where(np.argsort(kept.keys)))

    return [
        Table(moved(table.entries, name, True), moved(table.totals, name, False))
        for name, table in zip(TABLES, tables, strict=True)
    ]


def _hashes(pairs: np.ndarray) -> np.ndarray:
    """The context of the triples that begin with each pair of rows."""
    tokens = np.pad(pairs, ((0, 0), (0, 1))).astype(np.intc).ravel()
    is_third = (np.arange(2, len(tokens)) % 3 == 2).astype(np.uint8)
    return np.asarray(gram_keys(tokens, is_third, 2) >> HIGH)


def compact_weights(weights: Weights, rows: np.ndarray, log_prior: np.ndarray) -> Weights:
    """Those of the rising `rows`. The unknown token becomes the mean of itself and the others."""
    merged = np.append(UNKNOWN, np.setdiff1d(np.arange(len(log_prior)), rows))
    chains, targets = weights.chains, weights.targets
    if len(merged) > 1:
        shares = np.exp(log_prior[merged]) / np.exp(log_prior[merged]).sum()
        blocks = [slice(start, start + 4096) for start in range(0, len(merged), 4096)]
        chains, targets = chains[rows], targets[rows]
        for small, table in ((chains, weights.chains), (targets, weights.targets)):
            small[UNKNOWN] = sum(np.tensordot(shares[b], table[merged[b]], 1) for b in blocks)
        # At any state, this bounds the log of their summed chances from below (Jensen).
        targets[UNKNOWN, weights.size] -= shares @ np.log(shares)
    tables: dict[str, Quantised] = {
        "chains": quantise(chains, centred=True),
        "targets": quantise(targets, centred=True),
    }
    return replace(weights, sums=weights.sums[:0], **tables)  # type: ignore[arg-type]
