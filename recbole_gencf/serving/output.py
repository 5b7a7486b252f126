"""Tables on a terminal, or streamed to a file."""

import csv
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from recbole_gencf.errors import UserError
from recbole_gencf.files import is_stream, staged
from recbole_gencf.safe_text import printable, spreadsheet_safe
from recbole_gencf.serving.ids import warn


def print_table(batches: Iterable[pd.DataFrame]) -> None:
    """The first batch sets the columns' widths."""
    layout = ""
    for batch in batches:
        cells = [_cells(batch[name]) for name in batch.columns]
        if not layout:
            layout = "  ".join(
                f"{{:{'>' if name in ('rank', 'score') else '<'}{max([len(name), *map(len, column)])}}}"
                for name, column in zip(batch.columns, cells, strict=True)
            )
            print(layout.format(*batch.columns).rstrip())
        for row in zip(*cells, strict=True):
            print(layout.format(*row).rstrip())


def _cells(column: pd.Series) -> list[str]:
    shape = "{:9.4f}" if column.name == "score" else "{}"
    return ["" if gap else printable(shape.format(value)) for value, gap in zip(column, column.isna(), strict=True)]


def check_ending(file: Path | None) -> None:
    if file is not None and file.suffix.lower() not in (".csv", ".parquet") and not is_stream(file):
        raise UserError(f"--output must end in .csv or .parquet, not {file.name!r}.")


def write_file(batches: Iterable[pd.DataFrame], file: Path) -> int:
    """Write Parquet if the file's ending says so, or else CSV, and return the number of rows."""
    with staged(file) as scratch:
        return (_write_parquet if file.suffix.lower() == ".parquet" else _write_csv)(batches, scratch)


def _write_parquet(batches: Iterable[pd.DataFrame], file: Path) -> int:
    tables = map(_as_arrow, batches)
    first, rows = next(tables), 0
    with file.open("wb") as stream, pq.ParquetWriter(stream, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            rows += len(table)
    return rows


def _as_arrow(batch: pd.DataFrame) -> pa.Table:
    """A Parquet column has one type, so ids of mixed types become text."""
    texts = {name: "string" for name in batch.columns if batch[name].dtype == object}
    table = pa.Table.from_pandas(batch.astype(texts), preserve_index=False).replace_schema_metadata()
    narrow = [field.with_type(pa.string()) if field.type == pa.large_string() else field for field in table.schema]
    return table.cast(pa.schema(narrow))


def _write_csv(batches: Iterable[pd.DataFrame], file: Path) -> int:
    rows, marked = 0, False
    with file.open("w", encoding="utf-8", newline="") as stream:
        for index, batch in enumerate(batches):
            safe = spreadsheet_safe(batch)
            options = {"header": index == 0, "index": False, "lineterminator": "\n"}
            text = safe.to_csv(**options)
            # Python's writer quotes only the line ending in use, and a bare CR would start a new row.
            stream.write(safe.to_csv(**options, quoting=csv.QUOTE_NONNUMERIC) if "\r" in text else text)
            rows, marked = rows + len(batch), marked or safe is not batch
    if marked:
        warn(
            "Text that starts with =, +, -, @ or ' was written with a ' before it, so that spreadsheets do not run it. "
            "Drop one leading ' to get it back, or write Parquet."
        )
    return rows
