"""Writing RecBole's atomic files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from recbole_gencf.data.database import Database, literal
from recbole_gencf.errors import UserError

_TYPES = {"user_id": "token", "item_id": "token", "title": "token", "rating": "float", "timestamp": "float"}


@contextmanager
def dataset_folder(folder: Path) -> Iterator[None]:
    """Make the folder before the slow work, so that a bad path shows at once, and remove it if it stays empty."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except (OSError, duckdb.IOException) as error:
        raise UserError(f"Cannot write the data set to {folder}: {error}. Choose another --data_path.") from error
    finally:
        with suppress(OSError):
            folder.rmdir()


def write_atomic(db: Database, table: str, columns: Sequence[str], file: Path) -> None:
    """Write tab-separated UTF-8. Text is verbatim, but text that holds a double quote is quoted as in CSV."""
    cells = ", ".join(f'{_cell(column)} AS "{column}:{_TYPES[column]}"' for column in columns)
    # DuckDB's own quoting would also enclose ids that hold a `#`.
    db.first(f"""
        COPY (SELECT {cells} FROM {table}) TO {literal(str(file.absolute()))}
        (FORMAT csv, DELIMITER '\t', QUOTE '', ESCAPE '', HEADER true, COMPRESSION none)""")


def _cell(column: str) -> str:
    if _TYPES[column] == "token":
        return (
            f"""CASE WHEN contains({column}, '"') THEN '"' || replace({column}, '"', '""') || '"' ELSE {column} END"""
        )
    number = f"{column}::DOUBLE"
    whole = f"TRY_CAST({number} AS BIGINT)"
    return f"CASE WHEN {number} = {whole} THEN {whole}::VARCHAR ELSE {number}::VARCHAR END"
