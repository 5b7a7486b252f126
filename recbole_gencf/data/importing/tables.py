"""Any table that a user brings, as names and a way to read the columns that are wanted."""

import csv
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

from recbole_gencf.data.importing.columns import find_id_columns, guess_names, named_roles  # noqa: F401
from recbole_gencf.data.importing.layout import find_layout
from recbole_gencf.data.importing.unpack import head, unpacked
from recbole_gencf.data.limits import MAX_COLUMNS, check_unpacked, whole_lines
from recbole_gencf.data.notes import Notes
from recbole_gencf.data.options import AUTO, ReadOptions
from recbole_gencf.errors import UserError, unknown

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

    def read(self, chosen: dict[str, int]) -> dict[str, pd.Series]:
        columns = self.take(list(chosen.values())).reset_index(drop=True)
        return {role: columns.iloc[:, i].rename(self.names[chosen[role]]) for i, role in enumerate(chosen)}

    def is_guess(self, role: str, options: ReadOptions) -> bool:
        """Whether neither the user nor a usual name says which column has this role."""
        return not options.column(role) and not (self.has_header and role in named_roles(self.names, options))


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
            yield _parquet(path, first)
        else:
            blocks = chain(_blocks(first, path, options), _later_blocks(parts[1:], options))
            yield _text(blocks, copy, str(path), options)


def _frame(source: Any, options: ReadOptions) -> RawTable:
    table = source.to_pandas() if hasattr(source, "to_pandas") else source
    if not isinstance(table, pd.DataFrame):
        raise UserError(f"Give a DataFrame, a SciPy sparse matrix or a file's path, not a {type(source).__name__}.")
    if levels := [name for name in table.index.names if name is not None and name not in table.columns]:
        table = table.reset_index(levels)
    names, has_header = list(map(str, table.columns)), list(table.columns) != list(range(table.shape[1]))
    if not (has_header or options.column("user") or options.column("item")):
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
    files = sorted(file for file in folder.rglob("[!._]*") if file.is_file())
    if not files or (folder / "_delta_log").exists() or not all(re.search(r"part|\.parquet$", f.name) for f in files):
        raise UserError(f"{folder} is a folder, but not one of Parquet files or of part-* files. Name a file.")
    return files


def _parquet(path: Path, stream: IO[bytes]) -> RawTable:
    import pyarrow.dataset as ds

    def take(wanted: list[int]) -> pd.DataFrame:
        columns, size = [names[index] for index in wanted], 0
        for part in (fragment.metadata for fragment in fragments):
            size += 4 * part.num_rows * len(columns)
            size += sum(part.row_group(index).total_byte_size for index in range(part.num_row_groups))
        check_unpacked(size, sum(file.stat().st_size for file in (_parts(path) if path.is_dir() else [path])), path)
        with _damaged(path, "Parquet", pa.ArrowException, OSError):
            table = source.to_table(columns=columns).replace_schema_metadata()
            return table.to_pandas(integer_object_nulls=True)

    def opened(format: Any) -> Any:
        if path.is_dir():
            return ds.dataset(path, format=format, partitioning="hive")
        return format.make_fragment(pa.PythonFile(stream, mode="r"))

    with _damaged(path, "Parquet", pa.ArrowException, OSError):
        source = opened(ds.ParquetFileFormat())
        names = (source.schema if path.is_dir() else source.physical_schema).names
        source = opened(ds.ParquetFileFormat(dictionary_columns=names))  # a long text in every row is then held once
        fragments = list(source.get_fragments()) if path.is_dir() else [source]
    return RawTable(str(path), names, take, Notes(["Format: Parquet."]))


@contextmanager
def _damaged(path: Path, kind: str, *errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (UserError, MemoryError):
        raise
    except errors as error:
        raise UserError(f"Cannot read {path} as {kind}: {' '.join(str(error).split())}") from error


def _blocks(stream: IO[bytes], path: Path, options: ReadOptions) -> Iterator[str]:
    """A file's text. A byte outside the encoding becomes `\\xNN`, so that distinct ids stay distinct."""
    if head(stream).startswith(b"PK\x03\x04"):
        with _damaged(path, "an Excel workbook", Exception):  # openpyxl has no error class of its own
            yield from _sheet(stream, path, options)
        return
    encoding = options.encoding or json.detect_encoding(head(stream))
    with (
        _damaged(path, f"text in --encoding={encoding}", LookupError, UnicodeError),
        io.TextIOWrapper(stream, encoding, errors="backslashreplace") as text,
    ):
        yield from (block.replace("\ufeff", "") for block in whole_lines(text, path))


def _later_blocks(parts: list[Path], options: ReadOptions) -> Iterator[str]:
    for part in parts:
        with unpacked(part) as stream:
            yield from _blocks(stream, part, options)


def _sheet(stream: IO[bytes], path: Path, options: ReadOptions) -> Iterator[str]:
    """A sheet as tab-separated text, so that titles and headers are found as in any other file."""
    import openpyxl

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
    for block in chain((first + "\n" * (first.count("\n") < above)).split("\n", above)[above:], blocks):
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


def read_histories(file: Path, options: ReadOptions = AUTO) -> pd.DataFrame:
    from recbole_gencf.data.ids import as_texts
    from recbole_gencf.data.importing.columns import choose_columns

    with open_table(file, options) as raw:
        columns = raw.read(choose_columns(raw.names, options, ("user", "item")))
    table = pd.DataFrame({f"{role}_id": as_texts(column) for role, column in columns.items()})
    return table[(table != "").all(axis=1)]
