"""Reading atomic files: RecBole's `Dataset._load_feat`, on pandas' fast parser and within limits."""

import csv
import io
from typing import IO, Any

import numpy as np
import pandas as pd
from recbole.utils import FeatureType

from recbole_gencf.data.limits import whole_lines
from recbole_gencf.errors import UserError

_TYPES = [kind.value for kind in FeatureType]


class _CheckedLines(io.RawIOBase):
    """A text file as UTF-8, for pandas. Its lines are within the limit, and are added to `digest` as they pass."""

    def __init__(self, text: IO[str], digest: Any) -> None:
        self._blocks, self._digest, self._block = whole_lines(text, text.name), digest, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._block.readinto(buffer):
            return count
        self._block = io.BytesIO(next(self._blocks, "").encode())
        if self._digest is not None:
            self._digest.update(self._block.getvalue())
        return self._block.readinto(buffer)


def header_cells(file: str, separator: str, encoding: str | None) -> list[str]:
    with open(file, encoding=encoding or "utf-8", errors="replace") as text:
        return next(whole_lines(text, file), "").partition("\n")[0].lstrip("\ufeff").split(separator)


def read_columns(
    file: str, wanted: dict[str, str], separator: str, encoding: str | None, verbatim: bool, digest: Any = None
) -> pd.DataFrame:
    """Read the columns `wanted`, which maps a header's `name:type` cells to names.

    With `verbatim`, ids such as `NA` stay ids and a quote is text, unless it encloses a field as in CSV.
    """
    numbers = [cell for cell in wanted if cell.endswith(":float")]
    options: dict[str, Any] = {}
    if verbatim:
        missing = {cell: ["", "NA", "N/A", "nan", "NaN", "null"] if cell in numbers else [""] for cell in wanted}
        options = {"quoting": csv.QUOTE_NONE, "keep_default_na": False, "na_values": missing, "index_col": False}
    try:
        with open(file, encoding=encoding or "utf-8") as text:
            table = pd.read_csv(
                io.BufferedReader(_CheckedLines(text, digest)),
                sep=separator,
                usecols=list(wanted),
                dtype={cell: np.float64 if cell in numbers else str for cell in wanted},
                engine="c" if len(separator) == 1 else "python",
                **options,
            ).rename(columns=wanted)
    except UserError:
        raise
    except ValueError as error:
        raise UserError(f"Cannot read {file}: {error}. `recbole-gencf import` reads more forms of file.") from error
    for name in (name for cell, name in wanted.items() if verbatim and cell not in numbers):
        if table[name].str.startswith('"', na=False).any():
            quoted = table[name].str.fullmatch(r'"([^"]|"")+"', na=False)
            table[name] = table[name].mask(quoted, table[name].str[1:-1].str.replace('""', '"'))
    return table


def load_file(dataset: Any, file: str, source: Any, digest: Any) -> pd.DataFrame | None:
    config = dataset.config
    if dataset._get_load_and_unload_col(source)[0] == set():
        return None
    cells = header_cells(file, config["field_separator"], config["encoding"])
    if cells == [""]:
        raise UserError(f"{file} is empty, or its first line is.")
    for cell in cells:
        if cell.partition(":")[2] not in _TYPES:
            raise UserError(
                f"{file} is not an atomic file: its header has {cell[:60]!r} where a cell such as 'user_id:token' "
                "belongs. Convert it with `recbole-gencf import`."
            )
    wanted = _declare_fields(dataset, cells, source)
    if not wanted:
        dataset.logger.warning(f"No column of {file} is in load_col.")
        return None
    table = read_columns(file, wanted, config["field_separator"], config["encoding"], config["clean_data"], digest)
    for cell, name in wanted.items():
        if cell.endswith("seq"):
            convert, limit = float if "float" in cell.partition(":")[2] else str, (config["seq_len"] or {}).get(name)
            lists = (text.split(config["seq_separator"]) for text in table[name].fillna(""))
            table[name] = [np.array([convert(part) for part in parts if part])[:limit] for parts in lists]
            dataset.field2seqlen[name] = max(map(len, table[name]), default=0)
    return table


def load_table(dataset: Any, table: pd.DataFrame, source: Any, digest: Any) -> pd.DataFrame:
    """What `load_file` would give for a file of the table's user_id, item_id, rating and timestamp."""
    cells = {
        "user_id": f"{dataset.uid_field}:token",
        "item_id": f"{dataset.iid_field}:token",
        "rating": f"{dataset.config['RATING_FIELD']}:float",
        "timestamp": f"{dataset.time_field}:float",
    }
    wanted = _declare_fields(dataset, [cells[column] for column in cells if column in table], source)
    names = {column: wanted[cell] for column, cell in cells.items() if cell in wanted}
    table = table[list(names)].rename(columns=names).reset_index(drop=True)
    digest.update(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
    return table


def _declare_fields(dataset: Any, cells: list[str], source: Any) -> dict[str, str]:
    """Enter the `name:type` cells that `load_col` asks for among the data set's fields, and give their names."""
    load, unload = dataset._get_load_and_unload_col(source)
    wanted = {}
    for cell in cells:
        name, _, kind = cell.partition(":")
        if (load is None or name in load) and name not in (unload or ()):
            wanted[cell] = name
            dataset.field2source[name], dataset.field2type[name] = source, FeatureType(kind)
            if not kind.endswith("seq"):
                dataset.field2seqlen[name] = 1
            if "float" in kind:
                dataset.field2bucketnum[name] = 2
    return wanted
