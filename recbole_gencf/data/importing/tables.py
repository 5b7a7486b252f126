"""Any table that a user brings, as names and a way to read the columns that are wanted."""

import io
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from recbole_gencf.data.importing.columns import guess_names
from recbole_gencf.data.importing.layout import find_layout
from recbole_gencf.data.importing.unpack import ZIP, head, read_as, unpacked
from recbole_gencf.data.limits import MAX_COLUMNS, whole_lines
from recbole_gencf.data.notes import Notes
from recbole_gencf.data.options import ReadOptions
from recbole_gencf.errors import UserError

SAMPLE_ROWS = 1000


@dataclass
class RawTable:
    name: str  # of the source, for messages
    names: list[str]  # of the columns
    take: Callable[[list[int]], pd.DataFrame]  # the columns at some positions
    notes: Notes = field(default_factory=Notes)
    has_header: bool = True
    is_file: bool = True
    shape: tuple[int, int] | None = None  # of a matrix

    def read(self, wanted: list[int]) -> dict[int, pd.Series]:
        """Each of these positions -> its column."""
        wanted = list(dict.fromkeys(wanted))
        columns = self.take(wanted).reset_index(drop=True)
        return {index: columns.iloc[:, place].rename(self.names[index]) for place, index in enumerate(wanted)}


@contextmanager
def open_table(source: Any, options: ReadOptions) -> Iterator[RawTable]:
    if isinstance(source, io.BufferedIOBase):  # such as a file in a zip
        with tempfile.TemporaryFile() as copy:
            yield _text(_blocks(source, Path(getattr(source, "name", "")), options), copy, "The file", options)
        return
    if not isinstance(source, str | os.PathLike):
        yield _matrix(source) if hasattr(source, "tocsr") else _frame(source, options)
        return
    path = Path(source).expanduser()
    parts = _parts(path) if path.is_dir() else [path]
    with unpacked(parts[0]) as first, tempfile.TemporaryFile() as copy:
        if options.format == "parquet" or (options.format == "auto" and head(first).startswith(b"PAR1")):
            yield _parquet(path, first, sum(part.stat().st_size for part in parts) or first.seek(0, 2))
        else:
            blocks = chain(_blocks(first, path, options), _later_blocks(parts[1:], options))
            is_sheet = head(first).startswith(ZIP)
            table = _text(blocks, copy, str(path), options)
            table.notes[0] = "Format: an Excel sheet." if is_sheet else table.notes[0]
            yield table


def _frame(source: Any, options: ReadOptions) -> RawTable:
    table = source.to_pandas() if hasattr(source, "to_pandas") else source
    if not isinstance(table, pd.DataFrame):
        raise UserError(f"Give a DataFrame, a SciPy sparse matrix or a file's path, not a {type(source).__name__}.")
    if levels := [name for name in table.index.names if name is not None and name not in table.columns]:
        table = table.reset_index(levels)
    names, has_header = list(map(str, table.columns)), list(table.columns) != list(range(table.shape[1]))
    if not (has_header or {options.column("user"), options.column("item")} & set(names)):
        names = guess_names(table.head(SAMPLE_ROWS).astype(str).fillna("").to_numpy().tolist(), len(names), options)
    return RawTable("The table", names, lambda wanted: table.iloc[:, wanted], has_header=has_header, is_file=False)


def _matrix(matrix: Any) -> RawTable:
    """Ids are row and column numbers, and values are ratings. A zero is no event, and a negative value no like."""
    if matrix.ndim != 2:
        raise UserError(f"A matrix of users by items has two dimensions, not {matrix.ndim}.")
    rows = matrix.tocsr(copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    cells = rows.tocoo()
    table = pd.DataFrame({"user": cells.row.astype(np.int64), "item": cells.col.astype(np.int64), "rating": cells.data})
    if (cells.data < 0).any():
        table["label"] = cells.data > 0
    return RawTable("The matrix", list(table), lambda wanted: table.iloc[:, wanted], is_file=False, shape=matrix.shape)


def _parts(folder: Path) -> list[Path]:
    """The files of one table, as Spark, Dask and pyarrow write them."""
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    files = [file for file in files if not any(part[0] in "._" for part in file.relative_to(folder).parts)]
    is_table = all(re.search(r"\bpart(?![a-z])|\.parquet$", file.name) for file in files)
    if not (files and is_table) or (folder / "_delta_log").exists():  # a Delta table keeps deleted rows' files
        raise UserError(f"{folder} is a folder, but not one of Parquet files or of part-* files. Name a file.")
    return files


def _parquet(path: Path, stream: IO[bytes], packed: int) -> RawTable:
    from recbole_gencf.data.importing.parquet import open_parquet, read_parquet

    def take(wanted: list[int]) -> pd.DataFrame:
        with read_as("Parquet", path, pa.ArrowException, OSError):
            return read_parquet(path, stream, [names[index] for index in wanted], packed)

    with read_as("Parquet", path, pa.ArrowException, OSError):
        names = open_parquet(path, stream).schema.names
    return RawTable(str(path), names, take, Notes(["Format: Parquet."]))


def _blocks(stream: Any, path: Path, options: ReadOptions) -> Iterator[str]:
    """A file's text. A byte outside the encoding becomes `\\xNN`, so that distinct ids stay distinct."""
    if head(stream).startswith(ZIP):
        from recbole_gencf.data.importing.excel import sheet_text

        with read_as("an Excel workbook", path, Exception):  # openpyxl has no error class of its own
            yield from sheet_text(stream, path, options)
        return
    encoding = options.encoding or json.detect_encoding(head(stream))
    with (
        read_as(f"text in --encoding={encoding}", path, LookupError, UnicodeError),
        io.TextIOWrapper(stream, encoding, errors="backslashreplace") as text,
    ):
        yield from (block.replace("\ufeff", "").removesuffix("\n") + "\n" for block in whole_lines(text, path))


def _later_blocks(parts: list[Path], options: ReadOptions) -> Iterator[str]:
    for part in parts:
        with unpacked(part) as stream:
            yield from _blocks(stream, part, options)


def _text(blocks: Iterator[str], copy: IO[bytes], name: str, options: ReadOptions) -> RawTable:
    from recbole_gencf.data.importing import text  # DuckDB is slow to load

    first = next(blocks, "")
    lines, notes = first.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS], Notes()
    if not first.strip():
        raise UserError(f"{name} is empty.")
    if first[:1000].count("\0") > 2:
        raise UserError(f"{name} is not text, or not in this encoding. See --encoding, or save it as CSV.")
    is_json = options.format == "auto" and re.match(r"""\s*(\[\s*)?\{\s*["']""", first)
    layout = None if is_json else find_layout(lines, options)
    above = layout.title_lines + layout.header_lines if layout else 0
    for block in chain(first.split("\n", above)[above:], blocks):
        copy.write(block.encode(errors="backslashreplace"))

    if layout is None:
        keys = text.json_names(copy, name)
        notes.append("Format: JSON.")
        return RawTable(name, keys, lambda wanted: text.read_json(copy, name, [keys[i] for i in wanted]), notes)
    if not layout.names:
        notes.append("Format: adjacency lists, each line a user and then that user's items.")
        return RawTable(name, ["user", "item"], lambda _: text.read_lists(copy, name, layout, notes), notes)
    widest = max(line.count(layout.separator) for line in lines[layout.title_lines : above + 1])
    if max(len(layout.names), 0 if '"' in first else widest) > MAX_COLUMNS:
        raise UserError(f"{name} has more than the limit of {MAX_COLUMNS:,} columns. Give one user and item a row.")
    notes.append(
        f"Format: fields separated by {layout.separator!r}, with {'a' if layout.header_lines else 'no'} header."
    )
    notes.add_count(layout.title_lines, "Skipped {} above the table.", "line")

    def take(wanted: list[int]) -> pd.DataFrame:
        return text.read_delimited(copy, name, layout, wanted, min(widest, MAX_COLUMNS), options, notes)

    return RawTable(name, layout.names, take, notes, has_header=layout.header_lines > 0)
