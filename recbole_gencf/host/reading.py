"""Reading atomic files: RecBole's `Dataset._load_feat`, on pandas' fast parser."""

import csv
from typing import Any

import numpy as np
import pandas as pd
from recbole.utils import FeatureType

from recbole_gencf.errors import UserError

_TYPES = [kind.value for kind in FeatureType]


def read_columns(
    file: str, wanted: dict[str, str], separator: str, encoding: str | None, verbatim: bool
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
        table = pd.read_csv(
            file,
            sep=separator,
            usecols=list(wanted),
            dtype={cell: np.float64 if cell in numbers else str for cell in wanted},
            encoding=encoding,
            engine="c" if len(separator) == 1 else "python",
            **options,
        ).rename(columns=wanted)
    except ValueError as error:
        raise UserError(f"Cannot read {file}: {error}. `recbole-gencf import` reads more forms of file.") from error
    for name in (name for cell, name in wanted.items() if verbatim and cell not in numbers):
        if table[name].str.startswith('"', na=False).any():
            quoted = table[name].str.fullmatch(r'"([^"]|"")+"', na=False)
            table[name] = table[name].mask(quoted, table[name].str[1:-1].str.replace('""', '"'))
    return table


def header_cells(file: str, separator: str, encoding: str | None) -> list[str]:
    with open(file, encoding=encoding or "utf-8", errors="replace") as stream:
        return stream.readline().lstrip("\ufeff").rstrip("\r\n").split(separator)


def load_feat(dataset: Any, file: str, source: Any) -> pd.DataFrame | None:
    config = dataset.config
    load, unload = dataset._get_load_and_unload_col(source)
    if load == set():
        return None
    wanted = {}
    for cell in header_cells(file, config["field_separator"], config["encoding"]):
        name, _, kind = cell.partition(":")
        if kind not in _TYPES:
            raise UserError(
                f"{file} is not an atomic file: its header has {cell[:60]!r} where a cell such as 'user_id:token' "
                "belongs. Convert it with `recbole-gencf import`."
            )
        if (load is not None and name not in load) or name in (unload or ()):
            continue
        wanted[cell] = name
        if source != "link":
            dataset.field2source[name], dataset.field2type[name] = source, FeatureType(kind)
            if not kind.endswith("seq"):
                dataset.field2seqlen[name] = 1
            if "float" in kind:
                dataset.field2bucketnum[name] = 2
    if not wanted:
        dataset.logger.warning(f"No column of {file} is in load_col.")
        return None
    table = read_columns(file, wanted, config["field_separator"], config["encoding"], bool(config["clean_data"]))
    for cell, name in wanted.items():
        if cell.endswith("seq"):
            convert, limit = float if "float" in cell.partition(":")[2] else str, (config["seq_len"] or {}).get(name)
            lists = (text.split(config["seq_separator"]) for text in table[name].fillna(""))
            table[name] = [np.array([convert(part) for part in parts if part])[:limit] for parts in lists]
            dataset.field2seqlen[name] = max(map(len, table[name]))
    return table
