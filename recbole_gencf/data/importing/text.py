"""Splitting delimited text, adjacency lists and JSON lines into columns of text. DuckDB does the parsing."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import IO

import duckdb
import pandas as pd

from recbole_gencf.data.importing.layout import SEPARATORS, Layout, without_end
from recbole_gencf.data.limits import MAX_LINE
from recbole_gencf.data.notes import Notes
from recbole_gencf.data.options import ReadOptions
from recbole_gencf.errors import UserError

_LAST_ROW = "\x04end\x04"
_PLAIN_CSV = f"auto_detect = false, header = false, max_line_size = {4 * MAX_LINE}, buffer_size = {8 * MAX_LINE}"


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """One for the process, since starting it takes longer than reading a small file. It keeps and downloads nothing."""
    off = ("autoinstall_known_extensions", "enable_external_file_cache")
    return duckdb.connect(config={"temp_directory": "", "threads": 1, **dict.fromkeys(off, False)})


def _query(sql: str, copy: IO[bytes]) -> pd.DataFrame:
    """Run `sql`, in which `$file` stands for the nameless file `copy`."""
    copy.flush()
    path = copy.name if isinstance(copy.name, str) else f"/dev/fd/{copy.name}"
    try:
        with _database().cursor() as connection:
            connection.execute("SET enable_progress_bar = false")
            return connection.sql(sql.replace("$file", _literal(path), 1)).to_arrow_table().to_pandas()
    except duckdb.OutOfMemoryException as error:
        raise MemoryError from error
    except RuntimeError as error:  # DuckDB wraps what a signal's handler raised, as on Ctrl-C
        raise error.__cause__ or error from None


@contextmanager
def _bad_lines(name: str, above: int, advice: str) -> Iterator[None]:
    try:
        yield
    except duckdb.InvalidInputException as error:
        line = re.search(r"(?:Line:|in line) (\d+)", str(error))
        where = f"line {int(line[1]) + above}" if line else "a line"
        raise UserError(f"Cannot split {where} of {name} into fields: {advice}.") from error


def json_names(copy: IO[bytes], name: str) -> list[str]:
    with _bad_lines(name, 0, "it is not a JSON object"):
        keys = "SELECT unnest(json_keys(json)) AS key FROM (FROM read_json_objects($file, format = 'auto') LIMIT 1000)"
        return _query(keys, copy)["key"].unique().tolist()


def read_json(copy: IO[bytes], name: str, keys: list[str]) -> pd.DataFrame:
    columns = ", ".join(f"{_literal(key)}: 'VARCHAR'" for key in keys)
    with _bad_lines(name, 0, "it is not a JSON object"):
        return _query(f"FROM read_json($file, format = 'auto', columns = {{{columns}}})", copy)


def read_lists(copy: IO[bytes], name: str, layout: Layout, notes: Notes) -> pd.DataFrame:
    margin = _literal(" \t" + (layout.separator if layout.separator in SEPARATORS else ""))
    between = _literal(r"\s+" if layout.separator == " " else rf"\s*\Q{layout.separator}\E\s*")
    lines = f"read_csv($file, columns = {{'line': 'VARCHAR'}}, {_PLAIN_CSV}, delim = '\x01', quote = '', escape = '')"
    lists = (
        f"SELECT regexp_split_to_array(trim(line, {margin}), {between}) AS cells FROM {lines} WHERE line[:2] <> '# '"
    )
    with _bad_lines(name, 0, "it holds a control character"):
        pairs = _query(
            f"SELECT cells[1] AS user, unnest(cells[2:] || if(len(cells) = 1, [NULL], [])) FROM ({lists})", copy
        )
    alone = pairs.iloc[:, 1].isna()
    notes.add_count((alone & (pairs["user"] != "")).sum(), "Skipped {} with no item.", "user")
    return pairs[~alone]


def read_delimited(
    copy: IO[bytes], name: str, layout: Layout, wanted: list[int], widest: int, options: ReadOptions, notes: Notes
) -> pd.DataFrame:
    """The columns at the positions `wanted`. `copy` starts at the first row, and rows have about `widest` fields."""
    separator, width, named = layout.separator, len(layout.names), len(without_end(layout.names))
    cells = [f"c{index}" for index in range(max(width, widest) + 2)]
    # DuckDB silently drops all that follows a quote which is never closed. A marked last row shows whether it did.
    copy.write(("\n" + separator.join([_LAST_ROW] * width) + "\n").encode())
    quote = _literal("" if options.quotes == "text" else '"')
    # Spreadsheets leave empty cells at the ends of rows. Text there, in a row longer than the header, was shifted.
    sql = f"""
        SELECT {", ".join(cells[index] for index in wanted)},
               CASE WHEN c{width} IS NOT NULL THEN nullif(trim(concat({", ".join(cells[named:])})), '') END AS surplus,
               CASE WHEN {" OR ".join(f"contains({cell}, chr(10))" for cell in cells[:width])}
                    THEN concat_ws({_literal(separator)}, {", ".join(cells)}) END AS spanning
        FROM read_csv($file, columns = {{{", ".join(f"{cell}: 'VARCHAR'" for cell in cells)}}}, {_PLAIN_CSV},
                      delim = {_literal(separator)}, quote = {quote}, escape = {quote}, nullstr = '\x04',
                      null_padding = true, parallel = false)"""
    advice = "it has too many, or a stray quote. Mend it, or see --separator, --quotes=text and --format=adjacency"
    with _bad_lines(name, layout.title_lines + layout.header_lines, advice):
        rows = _query(sql, copy)
    if rows.empty or rows.iloc[-1, 0] != _LAST_ROW:
        raise UserError("A stray quote opens a field that never ends. Mend it, or pass --quotes=text.")
    rows = rows.iloc[:-1]
    surplus, spanning = rows.pop("surplus").dropna(), rows.pop("spanning").dropna().tolist()
    inner = [line for row in spanning for line in row.split("\n")[1:]]
    swallowed = [line for line in inner if line.count(separator) == width - 1]
    if options.quotes == "auto" and 2 * len(swallowed) > len(inner):
        raise UserError(
            f"A field in quotes takes in lines that look like rows, such as {swallowed[0][:60]!r}. If the quotes are "
            "stray ones, pass --quotes=text. If it really is one field, pass --quotes=csv."
        )
    if len(surplus):
        row = ", ".join(f"{str(cell)[:40]!r}" for cell in rows.loc[surplus.index[0]].iloc[:2])
        raise UserError(
            f"The row of {row} has more than {width} fields: {surplus.iloc[0][:40]!r} is left over. "
            f"Put quotes around values that hold {separator!r}, or see --separator and --format."
        )
    return _without_headers(rows, layout.names, wanted, notes) if layout.header_lines else rows


def _without_headers(rows: pd.DataFrame, names: list[str], wanted: list[int], notes: Notes) -> pd.DataFrame:
    """Files that were joined end to end repeat their header."""
    words = [name for name in names if name and not name.isdecimal()]
    headers = rows[rows.iloc[:, 0].isin(words) & rows.iloc[:, 1].isin(words)]
    notes.add_count(len(headers), "Skipped {} repeating the header.")
    found = [[str(cell).strip() for cell in row] for row in headers.to_numpy()]
    if any(row != [names[index] for index in wanted] for row in found):
        raise UserError("The header comes again further down, with other columns. Give all rows the same columns.")
    return rows.drop(headers.index) if len(headers) else rows
