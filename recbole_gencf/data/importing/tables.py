"""The one reader of users' tables: text, adjacency lists and Parquet."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from recbole_gencf.data.database import Database, database, literal, path_literal
from recbole_gencf.data.importing.columns import choose_columns, find_id_columns
from recbole_gencf.data.importing.layout import SEPARATORS, Layout, find_layout
from recbole_gencf.data.importing.unpack import copy_as_text, unpacked
from recbole_gencf.data.options import AUTO, ReadOptions
from recbole_gencf.errors import UserError

__all__ = ["find_id_columns", "load_rows", "read_histories"]

FIELDS = {"user": "user_id", "item": "item_id", "rating": "rating", "time": "timestamp"}
_LAST_ROW = "\x04end\x04"


def read_histories(file: Path, options: ReadOptions = AUTO) -> pd.DataFrame:
    """The file's rows in order, as the text columns user_id and item_id. Rows that lack either are left out."""
    with database() as db:
        load_rows(db, Path(file), options, roles=("user", "item"))
        return db.connection.execute("SELECT user_id, item_id FROM inter").df()


def load_rows(db: Database, file: Path, options: ReadOptions, roles: Sequence[str] = tuple(FIELDS)) -> list[str]:
    """Fill the table `inter` with the file's rows, in order and as text. Returns the `FIELDS` that it has."""
    text = db.scratch / "text.csv"
    with unpacked(file) as stream:
        is_parquet = options.format == "parquet" or (options.format == "auto" and stream.peek(4)[:4] == b"PAR1")
        if is_parquet:
            found = _load_parquet(db, stream, options, roles)
        else:
            copy_as_text(stream, options.encoding, text)
    if not is_parquet:
        layout = find_layout(db, text, options)
        try:
            found = _load_table(db, text, layout, options, roles) if layout.names else _load_lists(db, text, layout)
        except duckdb.InvalidInputException as error:
            line = re.search(r"Line: (\d+)", str(error))
            raise UserError(
                f"Cannot split {f'line {line[1]}' if line else 'a line'} of {file} into fields: it has too many, or a "
                "stray quote. Mend it, or see --separator, --quotes=text and --format=adjacency."
            ) from error
    _check_ids(db, file)
    return [FIELDS[role] for role in found]


def _load_parquet(db: Database, stream: IO[bytes], options: ReadOptions, roles: Sequence[str]) -> list[str]:
    try:
        parquet = pq.ParquetFile(stream)
        names = parquet.schema_arrow.names
        chosen = choose_columns(names, options, roles)
        table = parquet.read([names[index] for index in chosen.values()])
        columns = {role: _as_text(table[names[index]], names[index]) for role, index in chosen.items()}
    except pa.ArrowException as error:
        raise UserError(f"Cannot read the Parquet file: {error}") from error
    db.notes.append("Format: Parquet.")
    _note_columns(db, chosen, names)
    db.connection.register("source", pa.table({FIELDS[role]: column for role, column in columns.items()}))
    cells = ", ".join(f"nullif({FIELDS[role]}, '') AS {FIELDS[role]}" for role in chosen)
    db.first(f"CREATE OR REPLACE TABLE inter AS SELECT {cells} FROM source")
    db.connection.unregister("source")
    return list(chosen)


def _as_text(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type):
        raise UserError(f"The column {name!r} holds lists or records. Save the table with one user and item a row.")
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp(column.type.unit))  # in UTC
    if pa.types.is_floating(column.type):
        # One gap makes pandas store whole ids as floats; they are still the ids 1 and 2, not 1.0 and 2.0.
        with suppress(pa.ArrowInvalid):
            column = pa.chunked_array([pa.array(column.to_numpy(), from_pandas=True)]).cast(pa.int64())
    if pa.types.is_boolean(column.type):
        column = column.cast(pa.int8())
    return column.cast(pa.string())


def _load_lists(db: Database, text: Path, layout: Layout) -> list[str]:
    margin = literal(" \t" + (layout.separator if layout.separator in SEPARATORS else ""))
    between = r"\s+" if layout.separator == " " else rf"\s*\Q{layout.separator}\E\s*"
    db.first(f"""
        CREATE OR REPLACE TABLE lists AS
        SELECT regexp_split_to_array(trim(line, {margin}), {literal(between)}) AS cells
        FROM read_csv({path_literal(text)}, columns = {{'line': 'VARCHAR'}}, auto_detect = false, header = false,
                      delim = {literal(chr(1))}, quote = '', escape = '')
        WHERE NOT starts_with(line, '# ')""")
    db.first("""
        CREATE OR REPLACE TABLE inter AS
        SELECT cells[1] AS user_id, nullif(unnest(cells[2:]), '') AS item_id FROM lists""")
    db.notes.append("Format: adjacency lists, each line a user and then that user's items.")
    alone = db.value("SELECT count(*) FROM lists WHERE len(cells) = 1 AND cells[1] <> ''")
    db.note_count(alone, "Skipped {} with no item.", "user")
    return ["user", "item"]


def _load_table(db: Database, text: Path, layout: Layout, options: ReadOptions, roles: Sequence[str]) -> list[str]:
    chosen = choose_columns(layout.names, options, roles)
    db.notes.append(
        f"Format: fields separated by {layout.separator!r}, with {'a' if layout.has_header else 'no'} header."
    )
    _note_columns(db, chosen, layout.names, layout.has_header)
    db.note_count(layout.start, "Skipped {} above the table.", "line")

    # Spare columns take the empty cells that spreadsheets leave at the ends of rows. Text there means shifted fields.
    width = len(layout.names)
    with text.open(encoding="utf-8") as stream:
        skipped = [stream.readline() for _ in range(layout.start + layout.has_header)]
        spare = range(width, max(width, *(line.count(layout.separator) for line in [*skipped, stream.readline()])) + 2)
    columns = ", ".join(f"'c{index}': 'VARCHAR'" for index in range(spare.stop))
    # DuckDB silently drops all that follows a quote which is never closed. A marked last row shows whether it did.
    with text.open("a", encoding="utf-8", newline="") as ending:
        ending.write("\n" + layout.separator.join([_LAST_ROW] * width) + "\n")
    quote = literal('"' if options.quotes == "csv" else "")
    cells = ", ".join(f"nullif(trim(c{index}), '') AS {FIELDS[role]}" for role, index in chosen.items())
    user, item = f"c{chosen['user']}", f"c{chosen['item']}"
    db.first(f"""
        CREATE OR REPLACE TABLE inter AS
        SELECT {cells}, {user} <> user_id OR {item} <> item_id AS trimmed,
               nullif(trim(concat({", ".join(f"c{index}" for index in spare)})), '') AS surplus
        FROM read_csv({path_literal(text)}, columns = {{{columns}}}, auto_detect = false, header = false,
                      skip = {len(skipped)}, delim = {literal(layout.separator)}, quote = {quote}, escape = {quote},
                      null_padding = true, parallel = false)""")
    if not db.value(f"DELETE FROM inter WHERE user_id = '{_LAST_ROW}' AND item_id = '{_LAST_ROW}'"):
        raise UserError("A stray quote opens a field that never ends. Mend it, or pass --quotes=text.")
    if row := db.first("SELECT user_id, item_id, surplus FROM inter WHERE surplus IS NOT NULL LIMIT 1"):
        raise UserError(
            f"The row of user {row[0]!r} and item {row[1]!r} has more than {width} fields: {row[2][:40]!r} is left "
            f"over. Put quotes around values that hold {layout.separator!r}, or see --separator and --format."
        )
    db.note_count(db.value("SELECT count(*) FROM inter WHERE trimmed"), "Removed the spaces around ids in {}.")
    if layout.has_header:  # files joined end to end
        user, item = (literal(layout.names[chosen[role]].replace("\0", "")) for role in ("user", "item"))
        repeats = db.value(f"DELETE FROM inter WHERE user_id = {user} AND item_id = {item}")
        db.note_count(repeats, "Skipped {} repeating the header.")
    return list(chosen)


def _note_columns(db: Database, chosen: dict[str, int], names: Sequence[str], has_header: bool = True) -> None:
    labels = [repr(name) if name and has_header else f"column {index + 1}" for index, name in enumerate(names)]
    parts = [f"{role} = {labels[index]}" for role, index in chosen.items()]
    unused = [label for index, label in enumerate(labels) if index not in chosen.values()]
    db.notes.append(f"Columns: {', '.join(parts)}{'; not used: ' + ', '.join(unused) if unused else ''}.")


def _check_ids(db: Database, file: Path) -> None:
    incomplete = db.value("DELETE FROM inter WHERE user_id IS NULL OR item_id IS NULL")
    db.note_count(incomplete, "Skipped {} with no user or no item.")
    if not db.value("SELECT count(*) FROM inter"):
        raise UserError(f"{file} has no row with both a user and an item.")
    for column in ("user_id", "item_id"):
        if row := db.first(rf"SELECT {column} FROM inter WHERE regexp_matches({column}, '[\t\r\n\x00]') LIMIT 1"):
            raise UserError(
                f"The id {row[0][:60]!r} holds a tab, a line break or a NUL, which an atomic file cannot store. "
                "Mend it or, if a stray quote is the cause, pass --quotes=text."
            )
    count, example = db.first(r"""
        SELECT count(*), min(id) FROM (SELECT user_id AS id FROM inter UNION ALL SELECT item_id FROM inter)
        WHERE contains(id, '\x') AND regexp_matches(id, '\\x[89a-f][0-9a-f]')""")
    advice = f"as in {example}. To read them as letters, pass the file's encoding, such as --encoding=cp1252."
    db.note_count(count, "Kept bytes that are not valid text as \\xNN in {}, " + advice, "id")
