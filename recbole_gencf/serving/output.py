"""Recommendations on a terminal, or streamed to a file."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from recbole_gencf.errors import UserError
from recbole_gencf.files import check_writable, staged
from recbole_gencf.safe_text import printable, spreadsheet_safe

_SCHEMA = pa.schema({"user_id": pa.string(), "rank": pa.int64(), "item_id": pa.string(), "score": pa.float32()})


def print_table(batches: Iterable[pd.DataFrame], titles: dict[str, str]) -> None:
    widths: list[int] = []
    for batch in batches:
        users, items = batch["user_id"].map(printable), batch["item_id"].map(printable)
        if not widths:
            widths = [max([7, *map(len, column)]) for column in (users, items)]
            print(f"{'user_id':{widths[0]}}  rank  {'item_id':{widths[1]}}  {'score':>9}{'  title' if titles else ''}")
        for user, rank, item, score, key in zip(
            users, batch["rank"], items, batch["score"], batch["item_id"], strict=True
        ):
            title = printable(titles.get(key, ""))
            print(f"{user:{widths[0]}}  {rank:4}  {item:{widths[1]}}  {score:9.4f}  {title}".rstrip())


def write_file(batches: Iterable[pd.DataFrame], file: Path) -> int:
    """Write CSV or Parquet, by the file's ending, and return the number of rows."""
    if file.suffix.lower() not in (".csv", ".parquet"):
        raise UserError(f"--output must end in .csv or .parquet, not {file.name!r}.")
    check_writable(file)
    rows = 0
    with staged(file) as scratch:
        if file.suffix.lower() == ".parquet":
            with pq.ParquetWriter(scratch, _SCHEMA) as writer:
                for batch in batches:
                    writer.write_table(pa.Table.from_pandas(batch, _SCHEMA, preserve_index=False))
                    rows += len(batch)
        else:
            with scratch.open("w", encoding="utf-8", newline="") as stream:
                for index, batch in enumerate(batches):
                    spreadsheet_safe(batch).to_csv(stream, header=index == 0, index=False, lineterminator="\n")
                    rows += len(batch)
    return rows
