"""An Excel workbook's sheet as tab-separated text, so that its header is found as in any other file."""

import csv
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import openpyxl

from recbole_gencf.data.limits import check_unpacked, whole_lines
from recbole_gencf.data.options import ReadOptions
from recbole_gencf.errors import UserError, unknown


def sheet_text(stream: IO[bytes], path: Path, options: ReadOptions) -> Iterator[str]:
    sheets = {sheet.title: sheet for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets}
    for sheet in sheets.values():
        sheet.reset_dimensions()  # some programs state them wrongly
    filled = [name for name, sheet in sheets.items() if next(sheet.values, None) is not None] or list(sheets)[:1]
    if options.sheet is None and len(filled) > 1:
        raise UserError(f"{path} has the sheets {', '.join(map(repr, filled))}. Choose one with --sheet.")
    if options.sheet is not None and options.sheet not in sheets:
        raise unknown("--sheet", options.sheet, sheets)
    with tempfile.TemporaryFile("w+", encoding="utf-8") as text:
        writer, size, packed = (
            csv.writer(text, delimiter="\t", lineterminator="\n"),
            0,
            os.fstat(stream.fileno()).st_size,
        )
        for row in sheets[options.sheet or filled[0]].values:
            size += writer.writerow(row)
            check_unpacked(size, packed, path)
        text.seek(0)
        yield from whole_lines(text, path)
