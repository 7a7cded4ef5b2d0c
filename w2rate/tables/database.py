"""A private DuckDB that downloads nothing, reads only the files named, and leaves none behind."""

import contextlib
import glob
import itertools
import os
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..util import sigterm

_ROWS_AT_ONCE = 1 << 20


class Refused(ValueError):
    """DuckDB would not read a file. The message is the first line of its own."""


class Database:
    def __init__(self, duckdb: Any, connection: Any, scratch: str) -> None:
        self._duckdb, self._connection, self._scratch = duckdb, connection, scratch
        self._paths: list[str] = []
        self._numbers = itertools.count()

    def new_path(self) -> str:
        """For a file that DuckDB may read, and that goes when the database does."""
        self._paths.append(os.path.join(self._scratch, f"table{next(self._numbers)}"))
        return self._paths[-1]

    def remove_files(self) -> None:
        while self._paths:
            os.remove(self._paths.pop())

    def register(self, name: str, table: Any) -> None:
        with self._translating():
            self._connection.register(name, table)

    def rows(self, query: str) -> list[Any]:
        with self._translating():
            return list(self._connection.execute(query).fetchall())

    def types(self, query: str) -> dict[str, str]:
        """The name and SQL type of each of a query's columns."""
        return {name: kind for name, kind, *_ in self.rows(f"DESCRIBE {query}")}

    def batches(self, query: str, size: int) -> Iterator[list[Any]]:
        with self._translating():
            result = self._connection.execute(query)
            while rows := result.fetchmany(size):
                yield rows

    def arrays(self, table: str, columns: str, derived: str = "") -> Iterator[list[np.ndarray]]:
        """Columns without nulls, in order. Fetching in parts spares a second copy of them.
        They may use those that are `derived`, which are then worked out only once."""
        [(count,)] = self.rows(f"SELECT count(*) FROM {table}")
        for start in range(0, count, _ROWS_AT_ONCE):
            part = f"rowid >= {start} AND rowid < {start + _ROWS_AT_ONCE}"
            with self._translating():
                query = f"SELECT {columns} FROM (SELECT *, {derived} FROM {table} WHERE {part})"
                arrays = self._connection.execute(query).fetchnumpy()
            yield list(arrays.values())

    @contextlib.contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except self._duckdb.OutOfMemoryException as error:
            raise MemoryError(
                f"no room to read the table: {_first_line(error)}. Free some disk in "
                f"{tempfile.gettempdir()}, or name another folder with TMPDIR."
            ) from None
        except (self._duckdb.Error, UnicodeDecodeError) as error:
            raise Refused(_first_line(error)) from None
        except RuntimeError as error:
            if str(error) != "Query interrupted":
                raise
            # DuckDB drops whatever the signal's handler raised.
            with sigterm.handled(install=False) as handler:
                raise sigterm.Terminated if handler.received else KeyboardInterrupt from None


@contextlib.contextmanager
def open_database(paths: Iterable[str] = (), threads: int = 1) -> Iterator[Database]:
    """`paths` are the local files that it may read."""
    try:
        import duckdb
    except ImportError as error:
        raise ImportError(
            "Parquet, and an event log in a file or in Arrow, need DuckDB: pip install duckdb"
        ) from error
    with tempfile.TemporaryDirectory(prefix="w2rate-") as folder:
        os.mkdir(scratch := os.path.join(os.path.realpath(folder), "tables"))
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_community_extensions": False,
            "python_enable_replacements": False,
            "memory_limit": f"{600 + 50 * threads}MB",  # beyond which it spills
            "threads": threads,
            "temp_directory": os.path.join(folder, "spill"),
        }
        with duckdb.connect(config=config) as connection:
            connection.execute(
                f"SET enable_progress_bar = false; SET TimeZone = 'UTC';"
                f"SET allowed_paths = {_spellings(paths)};"
                f"SET allowed_directories = {_spellings([scratch])};"
                "SET enable_external_access = false"
            )
            yield Database(duckdb, connection, scratch)


def literal(value: str | None) -> str:
    """`value` in SQL. Parameters would do, but DuckDB imports pandas to look at them."""
    if value is None:
        return "NULL::VARCHAR"
    return "'" + value.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def path_literal(path: str) -> str:
    """DuckDB takes every path as a glob."""
    return literal(glob.escape(os.path.realpath(path)))


def _spellings(paths: Iterable[str]) -> str:
    both = (f"{literal(os.path.realpath(path))}, {path_literal(path)}" for path in paths)
    return f"[{', '.join(both)}]"


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(". ")
