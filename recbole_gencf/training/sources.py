"""Where a run's rows come from: a data set's folder, or a table that a caller handed over."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from recbole.config import Config

from recbole_gencf.data.downloads.download import SOURCES, download
from recbole_gencf.errors import UserError, nearest
from recbole_gencf.host import distributed
from recbole_gencf.settings.shipped import shipped

IN_MEMORY = "(in memory)"  # the data set's name in settings and results


@dataclass(frozen=True)
class GivenData:
    events: pd.DataFrame
    files: tuple[Path, ...] = ()


def locate(config: Config, data_path: Path, data: GivenData | None) -> None:
    """Point the settings at the data set's files. One that is neither there nor downloadable is refused."""
    if data is not None:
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
