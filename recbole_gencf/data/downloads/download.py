"""Public data sets, fetched from their publishers. The libraries load only when one is needed."""

from pathlib import Path

from recbole_gencf.data.downloads.sources import SOURCES
from recbole_gencf.errors import unknown

__all__ = ["SOURCES", "download"]


def download(name: str, data_path: Path) -> Path:
    """Write the atomic files of `name` to `data_path/name`, and return that folder.

    A publisher's file that is already in the folder is used in place of a download, and is never changed.
    """
    if name not in SOURCES:
        raise unknown("data set", name, SOURCES)
    from recbole_gencf.data.downloads.fetch import fetch_dataset

    folder = Path(data_path, name)
    fetch_dataset(SOURCES[name], folder)
    return folder
