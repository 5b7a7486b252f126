"""Writing RecBole's atomic files."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_gencf.errors import UserError
from recbole_gencf.files import staged

_BATCH_ROWS = 100_000


@contextmanager
def dataset_folder(folder: Path) -> Iterator[None]:
    """Make the folder before the slow work, so that a bad path shows at once, and remove it if it stays empty."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write the data set to {folder}: {error}. Choose another --data_path.") from error
    try:
        yield
    finally:
        with suppress(OSError):
            folder.rmdir()


def write_together(tables: Mapping[Path, pd.DataFrame]) -> None:
    """Write atomic files. None appears until all are written, and the first appears last."""
    with ExitStack() as outputs:
        for file, table in tables.items():
            write_atomic(table, outputs.enter_context(staged(file)))


def write_atomic(table: pd.DataFrame, file: Path) -> None:
    """Write tab-separated UTF-8. Text is verbatim, but text that holds a double quote is quoted as in CSV.

    A column is a `float` or a `token`, unless its name gives a type, as `genre:token_seq` does.
    """
    kinds = {name: "float" if pd.api.types.is_float_dtype(table[name]) else "token" for name in table}
    with file.open("wb") as stream:
        stream.write(("\t".join(name if ":" in name else f"{name}:{kinds[name]}" for name in table) + "\n").encode())
        # CSV writers quote more than RecBole's readers unquote, so the lines are joined here.
        for batch in pa.Table.from_pandas(table, preserve_index=False).to_batches(_BATCH_ROWS):
            lines = pc.binary_join_element_wise(*map(_cells, batch.columns), "\t", null_handling="replace")
            stream.write(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer())
            stream.write(b"\n")


def _cells(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.int64())  # whole numbers are written in full, and sooner
        return column.cast(pa.string())
    text = column.cast(pa.string())
    has_quote = pc.match_substring(text, '"')
    if not pc.any(has_quote).as_py():
        return text
    return pc.if_else(has_quote, pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', ""), text)
