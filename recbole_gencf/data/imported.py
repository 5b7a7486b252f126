"""The files that `import` keeps beside NAME.inter, which has one row for each user and liked item.

NAME.events has every like, repeats too. NAME.left_out has the rows that are not likes. NAME.import.json has the rule
that told them apart, and the checksum of each file that was written. A plain data set needs none of them.
"""

import json
import zlib
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd

from recbole_gencf.data.atomic import write_atomic
from recbole_gencf.data.likes import LikeRule
from recbole_gencf.errors import UserError
from recbole_gencf.files import copy_access, staged

SUFFIXES = ("inter", "events", "left_out", "item", "import.json")


def write_dataset(folder: Path, name: str, tables: Mapping[str, pd.DataFrame], rule: LikeRule) -> None:
    """Write NAME.SUFFIX for each table, and remove what only an earlier import wrote. NAME.inter appears last."""
    stale = [suffix for suffix in ("events", "left_out") if suffix not in tables and was_imported(folder, name, suffix)]
    checksums = {}
    with ExitStack() as outputs:
        for suffix, table in tables.items():
            scratch = outputs.enter_context(staged(folder / f"{name}.{suffix}"))
            scratch.touch()
            copy_access(folder / f"{name}.inter", scratch)  # they all hold the same users' rows
            write_atomic(table, scratch)
            checksums[suffix] = _checksum(scratch)
        record = folder / f"{name}.import.json"
        if len(tables) > 1 or rule != LikeRule() or record.exists():
            text = json.dumps({"likes": rule.as_dict(), "crc32": checksums}, indent=2)
            outputs.enter_context(staged(record)).write_text(text + "\n", encoding="utf-8")
    for suffix in stale:
        (folder / f"{name}.{suffix}").unlink()


def was_imported(folder: Path, name: str, suffix: str) -> bool:
    """Whether the file is there as `import` wrote it."""
    file, expected = Path(folder, f"{name}.{suffix}"), _record(folder, name)["crc32"].get(suffix)
    return expected is not None and file.is_file() and _checksum(file) == expected


def events_file(folder: Path, name: str) -> Path:
    """The atomic file that has every like, repeats included."""
    inter, events = Path(folder, f"{name}.inter"), Path(folder, f"{name}.events")
    if "events" not in _record(folder, name)["crc32"] or not events.is_file():
        return inter
    if not was_imported(folder, name, "inter"):
        raise UserError(f"{inter} has changed since {events} was written with its repeats. Import again, or delete it.")
    return events


def read_left_out(folder: Path, name: str) -> tuple[LikeRule, pd.DataFrame]:
    """The rule that `import` applied, and the user_id and item_id of each row that it left out."""
    record, file = _record(folder, name), Path(folder, f"{name}.left_out")
    rows = pd.DataFrame({"user_id": [], "item_id": []}, dtype=str)
    if "left_out" in record["crc32"] and file.is_file():
        try:
            read = pd.read_csv(file, sep="\t", usecols=[0, 1], dtype=str, na_filter=False)
        except ValueError as error:
            raise UserError(f"{file} is damaged ({error}). Import the data again.") from error
        rows = read.set_axis(rows.columns, axis="columns")
    return record["likes"], rows


def _record(folder: Path, name: str) -> dict[str, Any]:
    file = Path(folder, f"{name}.import.json")
    if not file.is_file():
        return {"likes": LikeRule(), "crc32": {}}
    try:
        record = json.loads(file.read_bytes())
        return {"likes": LikeRule.from_dict(record["likes"]), "crc32": dict(record["crc32"])}
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{file} is damaged. Delete it, and import the data again.") from error


def _checksum(file: Path) -> int:
    checksum = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
