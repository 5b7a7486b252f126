"""Where a run's rows come from: a data set's folder, or a table that a caller handed over."""

import logging
import math
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from recbole.config import Config

from recbole_gencf.data.downloads.download import SOURCES, download
from recbole_gencf.data.likes import LikeRule, first_events, split_likes
from recbole_gencf.data.options import ReadOptions
from recbole_gencf.errors import UserError, nearest
from recbole_gencf.host import distributed
from recbole_gencf.settings.rules import number, optional
from recbole_gencf.settings.shipped import shipped

log = logging.getLogger(__name__)

IN_MEMORY = "(in memory)"  # the data set's name in settings and results


@dataclass(frozen=True, eq=False)
class GivenData:
    """What `import` would have written to a data set's folder."""

    likes: pd.DataFrame  # every such event, with its ids as text
    left_out: pd.DataFrame
    rule: LikeRule
    user_ids: pd.Series  # from an id's text to the value that was given
    item_ids: pd.Series
    titles: dict[str, str]
    file: Path | None

    @classmethod
    def read(cls, source: Any, min_rating: float | None, options: ReadOptions) -> "GivenData":
        from recbole_gencf.data.interactions import read_interactions  # slow to import

        if isinstance(source, str) and source in shipped("dataset") and not Path(source).exists():
            raise UserError(f"There is no file {source}. For the preset, write dataset={source!r}.")
        events = read_interactions(source, options, optional(number(-math.inf))("min_rating", min_rating))
        likes, left_out, notes = split_likes(events.table, events.rule)
        log.info("\n".join([*events.notes, *notes]))
        file = Path(source) if isinstance(source, str | PathLike) else None
        return cls(likes, left_out, events.rule, events.user_ids, events.item_ids, events.titles, file)

    def rows(self, repeatable: bool) -> pd.DataFrame:
        return self.likes if repeatable else first_events(self.likes)


def locate(config: Config, data_path: Path, data: GivenData | None) -> None:
    """Point the settings at the data set's files. One that is neither there nor downloadable is refused."""
    if data is not None:
        config["data_path"] = IN_MEMORY
        return
    name = config["dataset"]
    if name == IN_MEMORY:
        raise UserError("These settings are of a run on data in memory. Give that data again, in Python.")
    folder = (data_path / name).absolute()
    parts = [part for part in ("train", "valid", "test") if (folder / f"{name}.{part}.inter").is_file()]
    whole = (folder / f"{name}.inter").is_file()
    if whole or parts or name != "ml-100k":  # RecBole points ml-100k at its own copy
        config["data_path"] = str(folder)
    if not whole and not config["benchmark_filename"] and {"train", "test"} <= set(parts):
        config["benchmark_filename"] = parts
    if name not in ("ml-100k", *SOURCES) and not any(folder.glob("*.inter")):
        known = {*shipped("dataset"), *(file.parent.name for file in data_path.glob("*/*.inter"))}
        match = nearest(name, known)
        hint = f"Did you mean {match!r}?" if match else "Make one with `recbole-gencf import`."
        raise UserError(f"There is no data set {name!r} in {data_path} (see --data_path). {hint}")


def download_if_missing(config: Config) -> None:
    name, folder = config["dataset"], Path(config["data_path"])
    parts = config["benchmark_filename"]
    files = [folder / f"{name}.{part}.inter" for part in parts] if parts else [folder / f"{name}.inter"]
    if name in SOURCES and config["local_rank"] == 0 and not any(file.is_file() for file in files):
        download(name, folder.parent)
    distributed.gather(None)
    for file in files:
        if not file.is_file():
            raise UserError(f"{file} is missing. A data set is NAME.inter, or NAME.train.inter and NAME.test.inter.")
