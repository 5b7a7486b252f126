"""How a text file is laid out: its separator, its header, and the line where its rows begin."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb

from recbole_gencf.data.database import Database, path_literal
from recbole_gencf.data.importing.columns import guess_names, named_roles
from recbole_gencf.data.options import ReadOptions
from recbole_gencf.errors import UserError

SAMPLE_LINES = 1000
TITLE_LINES = 30  # how far down a header may be
SEPARATORS = ("\t", ",", ";", "|", "::", " ")
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class Layout:
    separator: str
    start: int  # lines above the header, or above the first row
    names: list[str]  # empty for adjacency lists
    has_header: bool = False


def find_layout(db: Database, text: Path, options: ReadOptions) -> Layout:
    with text.open(encoding="utf-8") as stream:
        lines = [line.rstrip("\n") for line in islice(stream, SAMPLE_LINES)]
    if not any(line.strip() for line in lines):
        raise UserError("The file is empty.")
    if "".join(lines[:2]).count("\0") > 2:
        raise UserError("The file is not UTF-8 text. If it is UTF-16, pass --encoding=utf-16; or save it as CSV.")
    if re.match(r'\s*(\[\s*)?\{\s*"|\[\s*$', lines[0]):
        raise UserError("The file is JSON. Save it as CSV or Parquet.")
    given = _SPELLED.get(options.separator, options.separator) if options.separator else None
    if given and (len(given.encode()) > 4 or set(given) & set('"\r\n')):
        raise UserError(f"--separator must be 'tab', 'space' or up to four characters, not {given!r}.")
    if options.format == "adjacency":
        return Layout(given or " ", 0, [])

    # DuckDB's sniffer takes titles for headers and text ids for names, so a row of known names comes first.
    if options.header != "no":
        for separator in [given] if given else SEPARATORS:
            for start, line in enumerate(lines[:TITLE_LINES]):
                cells = _split(line, separator, options)
                roles = named_roles(cells, options)
                if len(roles) > 1 and roles & {"user", "item"} and _separates(separator, lines[start:]):
                    return Layout(separator, start, cells, has_header=True)
    return _unnamed_layout(lines, given or _sniff_separator(db, lines), options)


def _split(line: str, separator: str, options: ReadOptions) -> list[str]:
    """One line's cells, without the empty ones at its end."""
    quoting: Any = csv.QUOTE_MINIMAL if options.quotes == "csv" else csv.QUOTE_NONE
    # The csv module takes separators of one character, and no NUL or huge field.
    line = line[:100_000].replace("\0", "").replace(separator, "\x1f")
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter="\x1f", quoting=quoting), [])]
    while cells and not cells[-1]:
        cells.pop()
    return [cell.replace("\x1f", separator) for cell in cells]


def _separates(separator: str, lines: list[str]) -> bool:
    """Whether the separator is in a good share of the lines. Titles and quoted line breaks account for the rest."""
    filled = [line for line in lines if line.strip()]
    return 3 * sum(separator in line.strip() for line in filled) > len(filled)


def _sniff_separator(db: Database, lines: list[str]) -> str:
    if _separates("::", lines):  # DuckDB tries neither this nor spaces
        return "::"
    sample = db.scratch / "sample.csv"
    filled = [line for line in lines if line.strip()]
    sample.write_text("\n".join(filled[min(len(filled) // 2, TITLE_LINES) :]) + "\n", encoding="utf-8")
    try:
        sniffed = db.value(f"SELECT Delimiter FROM sniff_csv({path_literal(sample)}, ignore_errors = true)")
    except duckdb.Error as error:
        raise UserError("Cannot tell what separates the fields. Say it with --separator.") from error
    return sniffed if _separates(sniffed, lines) else " "


def _unnamed_layout(lines: list[str], separator: str, options: ReadOptions) -> Layout:
    """The layout of a file that has no header, or one with unusual names."""
    rows = [_split(line, separator, options) for line in lines]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        raise UserError("Found only one column, and need a user and an item. Say what separates them with --separator.")
    width = max(widths, key=lambda width: (widths[width], width))
    start = next(index for index, row in enumerate(rows) if len(row) == width)
    if separator == " " and options.format == "auto" and _is_adjacency(lines, options):
        return Layout(separator, 0, [])
    if options.header == "yes" or (options.header == "auto" and _is_header(rows[start], rows[start + 1 :], options)):
        return Layout(separator, start, rows[start], has_header=True)
    # A short row that holds numbers is data with an empty cell, not a title.
    start = next(index for index, row in enumerate(rows) if index == start or _has_digits(row[:2]))
    return Layout(separator, start, guess_names(rows[start:], max(widths), options))


def _has_digits(ids: list[str]) -> bool:
    return len(ids) == 2 and all(re.fullmatch(r"\S*\d\S*", cell) for cell in ids)


def _is_adjacency(lines: list[str], options: ReadOptions) -> bool:
    """Adjacency lists give each user one line, and their lines differ in length."""
    rows = [line.split() for line in lines if line.strip()]
    widths = {len(row) for row in rows}
    if options.header == "yes" or options.user_col or max(widths) < 3:
        return False
    if len({row[0] for row in rows}) < len(rows) and len(widths) < 4:
        return False
    if len(widths) == 1 or not any(_has_digits(row[:2]) for row in rows):
        raise UserError(
            f"A line such as {' '.join(rows[0][:6])!r} could be a table's row or a user's list of items. "
            "Pass --format=table or --format=adjacency."
        )
    return True


def _is_header(first: list[str], below: list[list[str]], options: ReadOptions) -> bool:
    if named_roles(first, options):
        return True
    columns = [[row[index] for row in below if index < len(row) and row[index]] for index in range(len(first))]
    if any(cell[:1].isdigit() or cell in column for cell, column in zip(first, columns, strict=True)):
        return False
    if any(column and all(cell[0].isdigit() for cell in column) for column in columns):
        return True  # a word above numbers
    if _has_digits(first[:2]):
        return False
    raise UserError(
        f"Cannot tell whether the row {', '.join(map(repr, first[:6]))} names the columns. "
        "Pass --header=no, or --user_col and --item_col with their names."
    )
