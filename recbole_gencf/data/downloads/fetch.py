"""Fetching, checking and converting a publisher's files."""

import os
import re
import sys
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pooch

from recbole_gencf.data.atomic import dataset_folder, write_together
from recbole_gencf.data.downloads.movielens import side_tables
from recbole_gencf.data.downloads.sources import Remote
from recbole_gencf.data.interactions import read_interactions
from recbole_gencf.errors import UserError
from recbole_gencf.files import staged

MIRROR = "RECBOLE_GENCF_MIRROR"
PAUSES = (1, 3, 9)  # seconds before each further attempt


def fetch_dataset(remotes: Sequence[Remote], folder: Path) -> None:
    """Write all of a data set's atomic files, or none of them. Each finished download stays in the folder."""
    tables: dict[str, pd.DataFrame] = {}
    with dataset_folder(folder):
        for remote in remotes:
            file = folder / remote.filename
            is_there = file.exists()
            try:
                tables |= _read(remote, file) if is_there else _retrieve(remote, file)
            except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
                wanted = [other for other in remotes if other is remote or not (folder / other.filename).exists()]
                failure = f"Cannot use {file}" if is_there else f"Could not download {remote.filename}"
                raise UserError(
                    f"{failure}: {_shown(error)}. Fetch {' and '.join(other.url for other in wanted)} by hand, put "
                    f"{'it' if len(wanted) == 1 else 'them'} in the folder {folder.absolute()} and run again. "
                    f"Or set {MIRROR} to the address of a folder that has {folder.name}/{remote.filename}."
                ) from error
        files = {folder / f"{folder.name}.{suffix}": table for suffix, table in tables.items()}
        write_together({file: table for file, table in files.items() if file.suffix == ".inter" or not file.exists()})


def _retrieve(remote: Remote, file: Path) -> dict[str, pd.DataFrame]:
    mirror = os.environ.get(MIRROR)
    if mirror and not re.match("https?://", mirror):
        raise ValueError(f"{MIRROR} does not start with https:// or http://")
    url = f"{mirror.rstrip('/')}/{file.parent.name}/{file.name}" if mirror else remote.url
    pauses = list(PAUSES)
    while True:
        print(f"Downloading {_shown(url)}", file=sys.stderr)
        try:
            with staged(file) as scratch:
                pooch.HTTPDownloader(progressbar=True, chunk_size=1 << 16, timeout=30)(url, str(scratch), None)
                return _read(remote, scratch)
        except (OSError, ValueError) as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            if not pauses or status in (401, 403, 404):
                raise
            print(f"That failed ({_shown(error)}). Trying again in {pauses[0]} s.", file=sys.stderr)
            time.sleep(pauses.pop(0))


def _read(remote: Remote, file: Path) -> dict[str, pd.DataFrame]:
    """Check the file, whether downloaded or supplied by hand, and return its tables by their atomic files' suffixes."""
    if remote.checksum:
        algorithm, expected = remote.checksum.split(":")
        if pooch.file_hash(str(file), algorithm) != expected:
            raise ValueError(f"its {algorithm} checksum is not the published {expected}")
    if remote.member:
        with zipfile.ZipFile(file) as archive, archive.open(remote.member) as member:
            return {remote.suffix: read_interactions(member, remote.options).table} | side_tables(archive)
    table = read_interactions(file, remote.options).table
    rows = table.iloc[:, -1].count()  # a row that was cut short lacks its last column
    if remote.rows not in (None, rows):
        raise ValueError(f"it has {rows:,} rows, not the published {remote.rows:,}")
    return {remote.suffix: table}


def _shown(message: object) -> str:
    """On one line, and without the password that a mirror's address may hold."""
    return re.sub(r"//[^/\s]*@", "//", " ".join(str(message).split()).rstrip("."))
