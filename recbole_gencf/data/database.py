"""A private, short-lived DuckDB database."""

import glob
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb


def literal(text: str) -> str:
    """`text` as an SQL string. Column names from files never enter SQL: columns go by position."""
    return "'" + text.replace("'", "''") + "'"


def path_literal(file: Path) -> str:
    """A file to read, as an SQL string. DuckDB would take `*`, `?` and `[` for wildcards."""
    return literal(glob.escape(str(file)))


@dataclass
class Database:
    """A connection, a folder for working files, and the notes that tell the user what was decided."""

    connection: duckdb.DuckDBPyConnection
    scratch: Path
    notes: list[str] = field(default_factory=list)

    def first(self, sql: str) -> Any:
        """Run a statement and return its first row, or None."""
        rows = self.connection.execute(sql).fetchall()
        return rows[0] if rows else None

    def value(self, sql: str) -> Any:
        """Run a statement and return its one value, which for DELETE, UPDATE and COPY is the count of rows."""
        return self.first(sql)[0]

    def note_count(self, count: int, sentence: str, noun: str = "row") -> None:
        """Unless `count` is 0, note `sentence` with the count and noun in place of `{}`."""
        if count:
            self.notes.append(sentence.replace("{}", counted(count, noun), 1))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def database() -> Iterator[Database]:
    with tempfile.TemporaryDirectory(prefix="recbole-gencf-") as scratch:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": str(Path(scratch, "spill")),
        }
        with duckdb.connect(config=config) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield Database(connection, Path(scratch))
