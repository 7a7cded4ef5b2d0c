"""All the threads' copies, and their taking and handing over around a round."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...util.resources import require_memory
from ._own import OwnRows
from .choice import Choice


class Copies:
    """`of[thread][name]` is a thread's view of a table. Outside `working`, the tables hold all that
    was learned."""

    def __init__(
        self,
        tables: Mapping[str, np.ndarray],
        chosen: Mapping[str, Choice | None],
        constraint: Callable[[str], dict[str, Any]],
        threads: int,
    ) -> None:
        copied = sum(len(it.rows) * tables[name][0].nbytes for name, it in chosen.items() if it)
        require_memory(2 * threads * copied, "use fewer workers, as each copies the busiest rows")
        self.of = [
            {name: OwnRows(it, chosen.get(name), **constraint(name)) for name, it in tables.items()}
            for _ in range(threads)
        ]
        self._copied = [name for name, choice in chosen.items() if choice]
        # All threads hand over at once, and two that met at a row would lose one's change.
        self._locks = [threading.Lock() for _ in range(min(4 * threads, 32))]

    @contextmanager
    def working(self, thread: int) -> Iterator[None]:
        views, parts = [self.of[thread][name] for name in self._copied], len(self._locks)
        for view in views:
            view.take(thread * 0x9E3779B1)
        try:
            yield
        finally:
            for turn in range(parts if views else 0):
                part = (turn + thread * parts // len(self.of)) % parts
                with self._locks[part]:
                    for view in views:
                        view.hand_over(part, parts)
