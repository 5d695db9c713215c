"""A temporary DuckDB database that downloads no extensions, and spills to disk above a fixed memory limit."""

import glob
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hogwild_w2v.corpus.corpus_cache import open_scratch_directory
from hogwild_w2v.errors import HogwildError, InputError

_BASE_MEMORY_MB, _MEMORY_PER_THREAD_MB = 700, 150


@dataclass(frozen=True)
class Database:
    """A DuckDB connection and its scratch directory."""

    connection: Any
    directory: Path  # for spilled data and decoded copies of the input

    def execute(self, query: str, *parameters: object) -> Any:
        """Run `query` and return its result. User input belongs in `parameters` or a `quote_*` function."""
        return _execute_interruptibly(self.connection, query, parameters)

    def fetch_scalar(self, query: str, *parameters: object) -> Any:
        """Return the first cell of `query` with `parameters`, or None if there are no rows."""
        rows = self.execute(query, *parameters).fetchall()
        return rows[0][0] if rows else None

    def get_column_types(self, relation: str, *parameters: object) -> dict[str, str]:
        """Return the SQL type of each column of `relation` with `parameters`, by column name."""
        return {
            name: sql_type
            for name, sql_type, *_ in self.execute(f"DESCRIBE SELECT * FROM {relation}", *parameters).fetchall()
        }

    def iter_column(self, query: str) -> Iterator[Any]:
        """Yield the first column of `query`, fetched in batches on a separate cursor so that other queries can run."""
        result = _execute_interruptibly(self.connection.cursor(), query, ())
        while rows := result.fetchmany(2048):
            yield from (row[0] for row in rows)


def _execute_interruptibly(connection: Any, query: str, parameters: tuple[object, ...]) -> Any:
    """Run `query` in a thread, because DuckDB would replace a signal handler's exception with RuntimeError."""
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(connection.execute, query, parameters).result()
        except KeyboardInterrupt:
            connection.interrupt()
            raise


@contextmanager
def open_database(thread_count: int) -> Iterator[Database]:
    """Yield an empty database with `thread_count` threads. DuckDB's errors are raised as `HogwildError`."""
    import duckdb

    with open_scratch_directory() as directory:
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "threads": thread_count,
            "memory_limit": f"{_BASE_MEMORY_MB + thread_count * _MEMORY_PER_THREAD_MB}MB",
            "temp_directory": str(directory / "spilled"),
        }
        with duckdb.connect(config=settings) as connection:
            try:
                connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
                yield Database(connection, directory)
            except duckdb.Error as error:
                raise HogwildError(f"Cannot process the table in {directory.parent}: {_format_error(error)}") from error


@contextmanager
def translate_duckdb_errors(name: str, copy_path: Path | None = None) -> Iterator[None]:
    """Raise DuckDB's errors as an `InputError` that shows the document `name` instead of its temporary `copy_path`."""
    import duckdb

    try:
        yield
    except (duckdb.Error, UnicodeDecodeError) as error:  # Its message can quote damaged bytes.
        reason = _format_error(error).replace(str(copy_path), name) if copy_path else _format_error(error)
        raise InputError(f"Cannot read {name}: {reason.rstrip('.')}.") from error


def _format_error(error: Exception) -> str:
    """Return the message of `error` without the advice on DuckDB options, which users cannot set."""
    cause = re.split(r"\n\s*(?:Possible |The search space|LINE \d|file = )|\. Try ", str(error))[0]
    lines = re.sub(r"^[\w ]+ Error: ", "", cause).strip().splitlines()
    return "; ".join(line[:200] for line in lines[:2] + lines[2:][-1:])


def quote_identifier(column: str) -> str:
    """Return the name `column` as a quoted SQL identifier."""
    return '"' + column.replace('"', '""') + '"'


def quote_literal(text: str) -> str:
    """Return `text` as an SQL string literal."""
    return "'" + text.replace("'", "''") + "'"


def escape_glob_path(path: Path) -> str:
    """Return `path` as an absolute glob pattern that matches only itself. DuckDB treats every path as a pattern."""
    return glob.escape(str(path.absolute()))


def quote_path(path: Path) -> str:
    """Return an SQL literal that makes a table function read only `path`."""
    return quote_literal(escape_glob_path(path))
