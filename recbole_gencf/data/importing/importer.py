"""A user's file to a data set that RecBole can train on."""

import math
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from recbole_gencf.data.atomic import dataset_folder, write_atomic
from recbole_gencf.data.database import Database, counted, database
from recbole_gencf.data.downloads.sources import SOURCES
from recbole_gencf.data.importing.tables import load_rows
from recbole_gencf.data.importing.values import rating_sql, time_sql
from recbole_gencf.data.options import AUTO, ReadOptions
from recbole_gencf.errors import UserError
from recbole_gencf.files import staged

DEFAULT_DATA_PATH = Path("dataset")


@dataclass(frozen=True)
class ImportReport:
    """What an import wrote and decided. Its text is what the command prints."""

    dataset: str
    data_path: Path
    path: Path
    users: int
    items: int
    rows: int
    notes: tuple[str, ...]

    def __str__(self) -> str:
        command = ["recbole-gencf", "train", "--model=FlowCF", f"--dataset={shlex.quote(self.dataset)}"]
        if self.data_path != DEFAULT_DATA_PATH:
            command.append(f"--data_path={shlex.quote(str(self.data_path))}")
        counts = f"{counted(self.users, 'user')}, {counted(self.items, 'item')}, {counted(self.rows, 'interaction')}"
        return "\n".join([*self.notes, f"Wrote {self.path}: {counts}.", "", "Next:", "  " + " ".join(command)])


def import_file(
    file: Path,
    dataset: str,
    data_path: Path = DEFAULT_DATA_PATH,
    *,
    min_rating: float | None = None,
    overwrite: bool = False,
    options: ReadOptions = AUTO,
) -> ImportReport:
    """Write `data_path/dataset/dataset.inter`, with one row for each user and item, in the file's order."""
    if not re.fullmatch(r"\w([\w .+-]*\w)?", dataset):
        raise UserError(f"--dataset must be a plain folder name (letters, digits, '-', '_'), not {dataset!r}.")
    if min_rating is not None and not math.isfinite(min_rating):
        raise UserError(f"--min_rating must be a number, not {min_rating}.")
    target = Path(data_path, dataset, f"{dataset}.inter")
    with dataset_folder(target.parent), database() as db:
        existing = sorted(target.parent.glob(f"{dataset}.*"))
        if not overwrite and any(path.suffix == ".inter" for path in existing):
            raise UserError(f"The data set {target.parent} exists. Pass --overwrite, or choose another --dataset.")
        columns = _read_numbers(db, load_rows(db, Path(file), options), options)
        if min_rating is not None and "rating" not in columns:
            raise UserError("--min_rating needs ratings, and no rating column was found. Name it with --rating_col.")
        _merge_repeats(db, "timestamp" in columns)
        _keep_positives(db, "rating" in columns, min_rating)
        users, items, rows = db.first("SELECT count(DISTINCT user_id), count(DISTINCT item_id), count(*) FROM inter")
        with staged(target) as scratch:
            write_atomic(db, "inter", columns, scratch)
    if others := [path.name for path in existing if path != target and path.suffix in (".inter", ".item", ".user")]:
        db.notes.append(f"Left in place: {', '.join(others)}. Training may read them; remove any that are stale.")
    if dataset == "ml-100k" or dataset in SOURCES:
        db.notes.append(
            f"{dataset!r} is also a preset's name, so training applies that paper's filters and split. "
            "Import under another --dataset to avoid them."
        )
    return ImportReport(dataset, Path(data_path), target, users, items, rows, tuple(db.notes))


def _read_numbers(db: Database, columns: list[str], options: ReadOptions) -> list[str]:
    """Turn ratings and times into numbers, and return the columns that hold anything."""
    for column, to_sql in (("rating", rating_sql), ("timestamp", time_sql)):
        if column in columns and not db.value(f"SELECT count({column}) FROM inter"):
            db.notes.append(f"Left out the {column} column, which is empty.")
            columns = [other for other in columns if other != column]
        elif column in columns:
            db.first(f"ALTER TABLE inter ALTER {column} TYPE DOUBLE USING {to_sql(db, options)}")
    return columns


def _merge_repeats(db: Database, has_times: bool) -> None:
    # Ranking every row is slow. Hashes first narrow the field to the pairs that may repeat.
    merged = db.value(f"""
        DELETE FROM inter WHERE rowid IN (
            SELECT rowid FROM inter
            WHERE hash(user_id, item_id) IN (
                SELECT hash(user_id, item_id) AS pair FROM inter GROUP BY pair HAVING count(*) > 1)
            QUALIFY row_number() OVER (
                PARTITION BY user_id, item_id ORDER BY {"timestamp DESC NULLS LAST," if has_times else ""} rowid DESC
            ) > 1)""")
    kept = "latest" if has_times else "last"
    db.note_count(merged, f"Merged {{}} repeating a user and item; the {kept} row of each pair is kept.")


def _keep_positives(db: Database, has_ratings: bool, min_rating: float | None) -> None:
    low, high = db.first("SELECT min(rating), max(rating) FROM inter") if has_ratings else (None, None)
    if min_rating is not None:
        if high is None or high < min_rating:
            raise UserError(f"No rating reaches --min_rating={min_rating:g}: the highest is {high}.")
        dropped = db.value(f"DELETE FROM inter WHERE rating IS NULL OR rating < '{float(min_rating)}'::DOUBLE")
        db.notes.append(
            f"Ratings of {min_rating:g} or more count as positives; skipped {counted(dropped, 'other row')}."
        )
    elif low != high:
        db.notes.append(
            f"Every row counts as a positive, low ratings too (they run from {low:g} to {high:g}). "
            "Pass --min_rating to keep only the high ones."
        )
    else:
        db.notes.append("Every row counts as a positive.")
