"""Fetching, checking and converting a publisher's files."""

import sys
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import duckdb
import pandas as pd
import pooch

from recbole_gencf.data.atomic import dataset_folder, write_atomic
from recbole_gencf.data.database import Database, database
from recbole_gencf.data.downloads.sources import Remote, Titles
from recbole_gencf.data.importing.tables import load_rows
from recbole_gencf.errors import UserError
from recbole_gencf.files import staged


def fetch_dataset(remotes: Sequence[Remote], folder: Path) -> None:
    """Write all of a data set's atomic files, or none of them."""
    with dataset_folder(folder), database() as db, ExitStack() as outputs:

        def output(suffix: str) -> Path:
            return outputs.enter_context(staged(folder / f"{folder.name}.{suffix}"))

        for remote in remotes:
            file = folder / remote.filename
            by_hand = file.exists()
            try:
                file = file if by_hand else _retrieve(remote, db.scratch)
                columns = _load(db, remote, file)
            except (OSError, ValueError, duckdb.Error) as error:
                wanted = [other for other in remotes if other is remote or not (folder / other.filename).exists()]
                failure = f"Cannot use {file}" if by_hand else f"Could not download {remote.filename}"
                raise UserError(
                    f"{failure}: {' '.join(str(error).split()).rstrip('.')}. "
                    f"Fetch {' and '.join(other.url for other in wanted)} by hand, put "
                    f"{'it' if len(wanted) == 1 else 'them'} in the folder {folder.absolute()} and run again."
                ) from error
            write_atomic(db, "inter", columns, output(remote.suffix))
            if remote.titles:
                db.connection.register("titles", _read_titles(file, remote.titles))
                write_atomic(db, "titles", ["item_id", "title"], output("item"))


def _retrieve(remote: Remote, scratch: Path) -> Path:
    file = scratch / remote.filename
    print(f"Downloading {remote.url}", file=sys.stderr)
    pooch.HTTPDownloader(progressbar=True, chunk_size=1 << 16, timeout=30)(remote.url, str(file), None)
    return file


def _load(db: Database, remote: Remote, file: Path) -> list[str]:
    """Check the file, whether downloaded or supplied by hand, and read it into the table `inter`."""
    if remote.checksum:
        algorithm, expected = remote.checksum.split(":")
        if pooch.file_hash(str(file), algorithm) != expected:
            raise ValueError(f"its {algorithm} checksum is not the published {expected}")
    if remote.member:
        with zipfile.ZipFile(file) as archive:
            file = Path(archive.extract(remote.member, db.scratch))
    columns = load_rows(db, file, remote.options)
    rows = db.value(f"SELECT count({columns[-1]}) FROM inter")  # a row that was cut short lacks its last column
    if remote.rows not in (None, rows):
        raise ValueError(f"it has {rows:,} rows, not the published {remote.rows:,}")
    return columns


def _read_titles(file: Path, titles: Titles) -> pd.DataFrame:
    with zipfile.ZipFile(file) as archive, archive.open(titles.member) as stream:
        table = pd.read_csv(
            stream,
            sep=titles.separator,
            encoding=titles.encoding,
            skiprows=titles.header_rows,
            header=None,
            usecols=[0, 1],
            dtype=object,
            na_filter=False,
            engine="python",  # the only one that takes `::`
        )
    return table.set_axis(["item_id", "title"], axis="columns")
