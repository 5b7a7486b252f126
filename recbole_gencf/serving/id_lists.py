"""Lists of ids on the command line: `a,b`, or `@FILE` with one id a line."""

import csv
import re
from pathlib import Path
from typing import Any

from recbole_gencf.data.ids import as_text
from recbole_gencf.data.limits import MAX_ID, whole_lines
from recbole_gencf.errors import UserError


def listed_ids(text: str | None, known: list[Any], encoding: str | None = None) -> list[str] | None:
    """An id that holds a comma needs CSV quotes. `@bob` is an id if it is a `known` one and there is no such file."""
    if text is None:
        return None
    names, file = set(map(as_text, known)), named_file(text)
    ids = [each.strip() for each in next(csv.reader([text.replace("\n", ",")], skipinitialspace=True))]
    if file is not None and (file.exists() or ids[0] not in names):
        lines = enumerate(map(str.strip, _lines(file, encoding)), 1)
        ids = [line if line in names else _cell(line, names, f"Line {number} of {file}") for number, line in lines]
        if ids[0] not in names and re.fullmatch(r"(user|item)[ _]?(id)?", ids[0], re.IGNORECASE):
            del ids[0]  # a header
    return [each for each in ids if each]


def named_file(text: str | None) -> Path | None:
    return Path(text[1:]).expanduser() if text and text.startswith("@") else None


def _lines(file: Path, encoding: str | None) -> list[str]:
    try:
        with file.open(encoding=encoding or "utf-8") as stream:
            return "".join(whole_lines(stream, file)).replace("\ufeff", "").split("\n")
    except OSError as error:
        raise UserError(f"Cannot read the list of ids in {file}: {error.strerror}.") from error
    except (UnicodeError, LookupError) as error:
        raise UserError(f"{file} is not {encoding or 'UTF-8'} text. Save it as UTF-8, with one id a line.") from error


def _cell(line: str, names: set[str], place: str) -> str:
    """The id in a line that a spreadsheet may have quoted or padded. An id that went unnoticed would not be denied."""
    if "\0" in line or len(line) > MAX_ID:
        raise UserError(f"{place} is not an id. Save the file as UTF-8, with one id a line.")
    cell = line.strip(",;\t ")
    if len(cell) > 1 and cell[0] == cell[-1] == '"':
        cell = cell[1:-1].replace('""', '"').strip()
    for spelling in (cell, cell.removeprefix("'"), cell.removesuffix(".0")):
        if spelling in names:
            return spelling
    if names.intersection(part.strip('" ') for part in re.split(r"[,;\t|]", cell)):
        raise UserError(f"{place} has several cells: {line[:60]!r}. Give one id a line.")
    return cell
