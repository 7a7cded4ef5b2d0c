"""Whether a few threads are so close that copies would cost them more than sharing does."""

import numpy as np

from ...util.threads import run_threads
from ._relay import run_laps

# Between cores with one last-level cache a hop takes about half of this, and between chiplets over
# twice as much. A virtual machine's stated layout cannot tell the two apart, and its host moves it.
NEAR_SECONDS = 80e-9
PATIENCE = 0.005  # threads that take turns on a core never finish


def hop_seconds(threads: int) -> float:
    baton, times = np.zeros(32, np.int64)[16:], []
    run_threads(
        lambda at: times.append(run_laps(baton, at, threads, PATIENCE)), threads, lambda: None
    )
    return min(times)


def are_near(threads: int) -> bool:
    return hop_seconds(threads) < NEAR_SECONDS
