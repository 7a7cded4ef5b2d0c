"""A teacher's answers, under the digests of their texts, in memory or in a file."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

import numpy as np

from ..files.local import FilePath, local_path

_APPLICATION = 0x77327274  # marks an SQLite file as one of these


def read_answers(path: FilePath) -> dict[bytes, np.ndarray]:
    """A file that is not there is made, so that a bad path fails before anything is paid for."""
    with _opened(path) as table:
        rows = table.execute("SELECT digest, vector FROM answers")
        return {key: np.frombuffer(vector, "<f4") for key, vector in rows}


def write_answers(path: FilePath, answers: Mapping[bytes, np.ndarray]) -> None:
    rows = ((key, vector.astype("<f4").tobytes()) for key, vector in answers.items())
    with _opened(path) as table:
        table.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?)", rows)


@contextmanager
def _opened(path: FilePath) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(local_path(path))) as table, table:
            if not table.execute("PRAGMA page_count").fetchone()[0]:
                table.executescript(
                    f"BEGIN; PRAGMA application_id = {_APPLICATION};"
                    "CREATE TABLE answers (digest BLOB PRIMARY KEY, vector BLOB); COMMIT"
                )
            if table.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
                raise sqlite3.DatabaseError("it holds something else")
            yield table
    except sqlite3.Error as error:
        raise ValueError(
            f"the teacher's answers cannot be kept in {path} ({error}): name another file"
        ) from None
