"""An Excel workbook's sheet as tab-separated text, so that its header is found as in any other file."""

import csv
import os
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

import openpyxl

from recbole_gencf.data.importing.columns import named_roles
from recbole_gencf.data.importing.layout import TITLE_LINES
from recbole_gencf.data.limits import check_unpacked, whole_lines
from recbole_gencf.data.options import ReadOptions
from recbole_gencf.errors import UserError, unknown


def sheet_text(stream: IO[bytes], path: Path, options: ReadOptions) -> Iterator[str]:
    packed = os.fstat(stream.fileno()).st_size
    with tempfile.TemporaryFile("w+", encoding="utf-8") as text:
        writer, size = csv.writer(text, delimiter="\t", lineterminator="\n"), 0
        for row in _sheet(stream, path, options).values:
            size += writer.writerow(row)
            check_unpacked(size, packed, path)
        text.seek(0)
        yield from whole_lines(text, path)


def _sheet(stream: IO[bytes], path: Path, options: ReadOptions) -> Any:
    """The sheet that is asked for, or the only one that names a user and an item, or the only one with any cell."""
    sheets = {sheet.title: sheet for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets}
    if options.sheet is not None and options.sheet not in sheets:
        raise unknown("--sheet", options.sheet, sheets)
    tops = {}
    for name, sheet in sheets.items():
        sheet.reset_dimensions()  # some programs state them wrongly
        tops[name] = [[str(cell) for cell in row if cell is not None] for row in islice(sheet.values, TITLE_LINES)]
    named = [name for name, top in tops.items() if any({"user", "item"} <= named_roles(row, options) for row in top)]
    found = [options.sheet] if options.sheet else named or [name for name, top in tops.items() if any(top)]
    if len(found) > 1:
        raise UserError(f"{path} has the sheets {', '.join(map(repr, found))}. Choose one with --sheet.")
    return sheets[(found or list(sheets))[0]]
