"""A user's file to a data set that RecBole can train on."""

import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from recbole_gencf.data.atomic import dataset_folder
from recbole_gencf.data.downloads.sources import SOURCES
from recbole_gencf.data.ids import ESCAPED_BYTE
from recbole_gencf.data.imported import SUFFIXES, was_imported, write_dataset
from recbole_gencf.data.interactions import read_interactions
from recbole_gencf.data.likes import first_events, split_likes
from recbole_gencf.data.notes import Notes, counted
from recbole_gencf.data.options import AUTO, ReadOptions
from recbole_gencf.data.titles import read_titles
from recbole_gencf.errors import UserError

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
        command = ["recbole-gencf", "train", f"--dataset={shlex.quote(self.dataset)}"]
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
    titles: Path | None = None,
    overwrite: bool = False,
    options: ReadOptions = AUTO,
) -> ImportReport:
    """Write `data_path/dataset/dataset.inter`, with one row for each user and liked item, in the file's order."""
    if not re.fullmatch(r"\w([\w .+-]*\w)?", dataset):
        raise UserError(f"--dataset must be a plain folder name (letters, digits, '-', '_'), not {dataset!r}.")
    folder = Path(data_path, dataset)
    with dataset_folder(folder):
        _check_target(folder, file, titles, overwrite)
        catalogue = (
            read_titles(titles, ReadOptions(title_col=options.title_col, encoding=options.encoding)) if titles else {}
        )
        events = read_interactions(file, replace(options, title_col="none") if titles else options, min_rating)
        likes, left_out, said = split_likes(events.table, events.rule)
        inter, notes = first_events(likes), Notes([*events.notes, *said])
        notes.add_count(len(likes) - len(inter), "Merged {} repeating a user and item; --repeatable=True keeps them.")
        tables = {"inter": inter, "events": likes if len(likes) > len(inter) else likes[:0], "left_out": left_out}
        is_ours = not (folder / f"{dataset}.item").exists() or was_imported(folder, dataset, "item")
        if titles or (events.titles and is_ours):
            tables["item"] = _items(inter["item_id"].unique().tolist(), catalogue or events.titles, notes)
        write_dataset(folder, dataset, {suffix: table for suffix, table in tables.items() if len(table)}, events.rule)
    written = {f"{dataset}.{suffix}" for suffix in tables}
    others = [path.name for path in sorted(folder.glob(f"{dataset}.*")) if path.suffix in (".inter", ".item", ".user")]
    if others := [name for name in others if name not in written]:
        notes.append(f"Left in place: {', '.join(others)}. Training may read them; remove any that are stale.")
    if dataset == "ml-100k" or dataset in SOURCES:
        notes.append(
            f"{dataset!r} is also a preset's name, so training applies that paper's filters and split. "
            "Import under another --dataset to avoid them."
        )
    users, items = inter["user_id"].nunique(), inter["item_id"].nunique()
    return ImportReport(dataset, Path(data_path), folder / f"{dataset}.inter", users, items, len(inter), tuple(notes))


def _check_target(folder: Path, file: Path, titles: Path | None, overwrite: bool) -> None:
    for output in (folder / f"{folder.name}.{suffix}" for suffix in SUFFIXES):
        if output.exists() and any(
            given and Path(given).exists() and output.samefile(given) for given in (file, titles)
        ):
            raise UserError(f"The import would replace its own input, {output}. Choose another --dataset.")
    replaced = ["inter", "*.inter", "events", "left_out", *(["item"] if titles else [])]
    if not overwrite and any(any(folder.glob(f"{folder.name}.{suffix}")) for suffix in replaced):
        raise UserError(f"The data set {folder} exists. Pass --overwrite, or choose another --dataset.")


def _items(items: list[str], titles: dict[str, str], notes: Notes) -> pd.DataFrame:
    """Every item has a row, since RecBole drops the events of items that a loaded NAME.item lacks."""
    table = pd.DataFrame({"item_id": items, "title": [titles.get(item) for item in items]})
    if not (found := table["title"].count()):
        raise UserError(f"No item has a title: the items' ids are like {items[0]!r}, the titles' {list(titles)[:3]}.")
    notes.append(
        f"Titles: {found:,} of {counted(len(items), 'item')} have one, such as {table['title'].dropna().iloc[0]!r}."
    )
    escaped = table["title"].str.contains(ESCAPED_BYTE, na=False).sum()
    notes.add_count(escaped, r"Kept bytes that are not valid text as \xNN in {}. See --encoding.", "title")
    return table
