"""How a text file is laid out: its separator, its header, and the line where its rows begin."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from recbole_gencf.data.importing.columns import guess_names, named_roles
from recbole_gencf.data.options import ReadOptions
from recbole_gencf.errors import UserError

TITLE_LINES = 30  # how far down a header may be
SEPARATORS = ("\t", "::", ";", ",", "|", " ")
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # empty for adjacency lists
    title_lines: int = 0
    header_lines: int = 0


def find_layout(lines: list[str], options: ReadOptions) -> Layout:
    """Work out the layout from a file's first lines."""
    given = _SPELLED.get(options.separator, options.separator) if options.separator else None
    if given and (len(given.encode()) > 4 or set(given) & set('"\r\n')):
        raise UserError(f"--separator must be 'tab', 'space' or up to four characters, not {given!r}.")
    if options.format == "adjacency":
        return Layout(given or " ", [])
    # Sniffers take titles for headers and text ids for names, so a row of known names comes first.
    for separator in [] if options.header == "no" else [given] if given else SEPARATORS:
        for start in range(min(len(lines), TITLE_LINES)):
            cells, length = _record(lines[start : start + 5], separator, options)
            roles = named_roles(cells, options)
            if len(roles) > 1 and roles & {"user", "item"} and _separates(separator, lines[start:]):
                return Layout(separator, cells, start, length)
    return _unnamed_layout(lines, given or _usual_separator(lines, options), options)


def _record(lines: list[str], separator: str, options: ReadOptions) -> tuple[list[str], int]:
    """The first row's cells, and how many lines it takes."""
    quoting: Any = csv.QUOTE_NONE if options.quotes == "text" else csv.QUOTE_MINIMAL
    # The csv module takes separators of one character, and no NUL or huge field.
    tamed = (line[:25_000].replace("\0", "").replace(separator, "\x1f") for line in lines)
    reader = csv.reader(tamed, delimiter="\x1f", quoting=quoting)
    return [cell.replace("\x1f", separator).strip() for cell in next(reader)], reader.line_num


def without_end(cells: list[str]) -> list[str]:
    """A row without the empty cells at its end."""
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]


def _rows(lines: list[str], separator: str, options: ReadOptions) -> list[list[str]]:
    """Each line by itself. A quote that it leaves open is passed over, lest it hide the cells after it."""
    closed = (line.replace('"', "") if line.count('"') % 2 else line for line in lines)
    return [without_end(_record([line], separator, options)[0]) for line in closed]


def _separates(separator: str, lines: list[str]) -> bool:
    """Whether the separator is in a good share of the lines. Titles and quoted line breaks account for the rest."""
    filled = [line for line in lines if line.strip()]
    return 3 * sum(separator in line.strip() for line in filled) > len(filled)


def _usual_separator(lines: list[str], options: ReadOptions) -> str:
    """A tab or `::` if they occur, or else the mark that splits most lines alike, and into most fields."""

    def regularity(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in _rows(lines, separator, options) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    found = [separator for separator in SEPARATORS[:-1] if _separates(separator, lines)] or [" "]
    return found[0] if found[0] in SEPARATORS[:2] else max(found, key=regularity)


def _unnamed_layout(lines: list[str], separator: str, options: ReadOptions) -> Layout:
    """The layout of a file that has no header, or one with unusual names."""
    rows = _rows(lines, separator, options)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        raise UserError("Found only one column, and need a user and an item. Say what separates them with --separator.")
    width = max(widths, key=lambda width: (widths[width], width))
    start = next(index for index, row in enumerate(rows) if len(row) >= width)
    if separator == " " and options.format == "auto" and _is_adjacency(lines, options):
        return Layout(separator, [])
    if options.header == "yes" or (options.header == "auto" and _is_header(rows[start], rows[start + 1 :], options)):
        return Layout(separator, _record([lines[start]], separator, options)[0], start, header_lines=1)
    # A short row that holds numbers, or an id of the rows below, is data with an empty cell and not a title.
    ids = {cell for row in rows[start:] for cell in row[:2]}
    short = [at for at, row in enumerate(rows[:start]) if _has_digits(row[:2]) or (row[1:] and ids & set(row[:2]))]
    start = min([start, *short])
    return Layout(separator, guess_names(rows[start:], max(widths), options), start)


def _has_digits(ids: list[str]) -> bool:
    return len(ids) == 2 and all(re.fullmatch(r"\S*\d\S*", cell) for cell in ids)


def _is_adjacency(lines: list[str], options: ReadOptions) -> bool:
    """Adjacency lists give each user one line, and their lines differ in length."""
    rows = [line.split() for line in lines if line.strip()]
    widths = {len(row) for row in rows}
    if options.header == "yes" or str(options.user_col).isdecimal() or max(widths) < 3:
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
    if named_roles(first, options) or "id" in map(str.lower, first):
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
        "Pass --header=no, or --user_col and --item_col with their names, or give the file a header with item_id."
    )
