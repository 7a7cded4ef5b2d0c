"""Word Mover's Distance (Kusner et al., 2015), as a linear programme."""

import numpy as np

MAX_PAIRS = 250_000  # the solver then takes seconds


def movers_distance(
    first: np.ndarray, first_counts: list[int], second: np.ndarray, second_counts: list[int]
) -> float:
    """The least mean Euclidean distance that moves one text's rows onto the other's."""
    from scipy import optimize, sparse, spatial  # slow to import

    rows, columns = len(first), len(second)
    if rows * columns > MAX_PAIRS:
        raise ValueError(
            f"texts of {rows:,} and {columns:,} different words make more than {MAX_PAIRS:,} "
            "pairs: compare parts of them, or use n_similarity or Doc2Rate"
        )
    costs = spatial.distance.cdist(first, second).ravel()
    leaving = sparse.kron(sparse.identity(rows), np.ones((1, columns)))
    arriving = sparse.kron(np.ones((1, rows)), sparse.identity(columns))
    # Whole amounts and costs of at most 1 suit the solver's absolute tolerances.
    ours, theirs, scale = sum(first_counts), sum(second_counts), costs.max() or 1
    amounts = np.append(np.multiply(first_counts, theirs), np.multiply(second_counts, ours))
    plan = optimize.linprog(costs / scale, A_eq=sparse.vstack([leaving, arriving]), b_eq=amounts)
    return float(plan.fun * scale / (ours * theirs))
