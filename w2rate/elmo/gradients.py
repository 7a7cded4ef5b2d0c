"""All that JAX does: the loss, its gradients, and the orthogonal steps. Only training loads it."""

import jax
import jax.numpy as jnp

from .batches import Batch
from .network import DIRECTED, Array, Weights, contexts, lstm_layers, lstm_step, read_words

_MOST_WINDOWS_AT_ONCE = 32


@jax.jit
def gradients(weights: Weights, rows: Array, negative_rows: Array, batch: Batch) -> Array:
    """The gradients of the sampled loss by the first three arguments, and the two `_losses`.
    `rows` and `negative_rows` are the softmax table's, for the batch's words and negatives.

    A batch is differentiated a piece at a time. XLA maps fresh memory for every call, and for a
    whole batch the page faults would take a third of the time.
    """
    directed = {name: weights[name] for name in DIRECTED}
    shared = {name: it for name, it in weights.items() if name not in DIRECTED}
    words, pull_back = jax.vjp(
        lambda shared, rows: read_words(
            jnp, shared, batch.spellings, rows * batch.uses_row[:, None]
        ),
        shared,
        rows,
    )
    windows = min(batch.tokens.shape[-1], _MOST_WINDOWS_AT_ONCE)
    pieces = 2 * batch.tokens.shape[-1] // windows

    def add_piece(piece: Array, totals: Array) -> Array:
        direction, first = piece % 2, piece // 2 * windows
        cut: list[Array] = [
            jax.lax.dynamic_slice_in_dim(it[direction], first, windows, 1)
            for it in (batch.tokens, batch.continues)
        ]
        own = {name: it[direction] for name, it in directed.items()}
        losses, (of_own, *others) = jax.value_and_grad(_losses, (0, 1, 2, 3), has_aux=True)(
            own, words, rows, negative_rows, batch._replace(tokens=cut[0], continues=cut[1])
        )
        return (
            {name: it.at[direction].add(of_own[name] / pieces) for name, it in totals[0].items()},
            *(a + b / pieces for a, b in zip(totals[1:], [*others, *losses], strict=True)),
        )

    zeros = jax.tree.map(jnp.zeros_like, (directed, words, rows, negative_rows, 0.0, 0.0))
    of_directed, of_words, as_targets, of_negatives, *losses = jax.lax.fori_loop(
        0, pieces, add_piece, zeros
    )
    of_shared, as_inputs = pull_back(of_words)
    return (of_directed | of_shared, as_targets + as_inputs, of_negatives), losses


def _losses(
    weights: Weights, words: Array, rows: Array, negative_rows: Array, batch: Batch
) -> tuple[Array, Array]:
    """In one direction, the sampled softmax's mean loss, and an estimate of the full one's."""
    steps, windows = batch.continues.shape

    def scan(lstm: Weights, drives: Array) -> Array:
        def step(state: Array, given: Array) -> Array:
            drive, kept = given
            cell, output = lstm_step(jnp, lstm, drive, state[0] * kept, state[1] * kept)
            return (cell, output), output

        start = tuple(jnp.zeros((windows, n), drives.dtype) for n in lstm["projection"].shape)
        given = drives.reshape(steps, windows, -1), batch.continues[..., None]
        return jax.lax.scan(step, start, given)[1].reshape(steps * windows, -1)

    read, targets = batch.tokens[:-1].ravel(), batch.tokens[1:].ravel()
    context = contexts(weights, lstm_layers(jnp, weights, words[read], scan)[-1])
    right = (context * rows[targets]).sum(-1) + batch.priors[targets]
    wrong = context @ negative_rows.T + batch.negative_offsets
    is_target = batch.classes[targets][:, None] == batch.negatives
    margin = jax.nn.logsumexp(jnp.where(is_target, -1e9, wrong), -1) - right
    sampled = jax.nn.softplus(margin + batch.log_chances[targets])
    return sampled.mean(), jax.nn.softplus(margin).mean()


@jax.jit
def orthogonalised(matrices: Weights) -> Weights:
    """Each matrix with its singular values brought near 1, by Muon's Newton-Schulz steps."""

    def one(matrix: Array) -> Array:
        if matrix.shape[-2] > matrix.shape[-1]:
            return one(matrix.mT).mT

        def step(_: int, x: Array) -> Array:
            gram = x @ x.mT
            return 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x

        norm = jnp.linalg.norm(matrix, axis=(-2, -1), keepdims=True)
        return jax.lax.fori_loop(0, 5, step, matrix / (norm + 1e-12))

    return {name: one(matrix) for name, matrix in matrices.items()}
