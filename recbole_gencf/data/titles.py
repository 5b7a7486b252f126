"""Items' titles, from a catalogue or from a column beside the events."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from recbole_gencf.data.ids import as_texts, checked_ids
from recbole_gencf.data.importing.columns import choose_title_columns
from recbole_gencf.data.importing.tables import open_table
from recbole_gencf.data.notes import Notes
from recbole_gencf.data.options import AUTO, ReadOptions


def read_titles(source: Any, options: ReadOptions = AUTO) -> dict[str, str]:
    """Each item's id as text -> its title.

    Args:
        source: a file or a DataFrame with an id and a title column, or a mapping or a Series from id to title.
        options: `item_col` and `title_col` name the columns, where their names are not the usual ones.
    """
    if isinstance(source, Mapping | pd.Series):
        source, options = pd.DataFrame(list(source.items()), columns=["item_id", "title"], dtype=object), AUTO
    with open_table(source, options) as raw:
        items, titles = raw.read(choose_title_columns(raw.names, raw.has_header, options)).values()
    return _most_common(_counts(checked_ids(items, raw.name, raw.notes, raw.is_file)[0], titles))


def titles_of_events(items: pd.Series, titles: pd.Series, options: ReadOptions, notes: Notes) -> dict[str, str]:
    """Each item's most common title, unless the column differs from event to event, as the titles of reviews do."""
    counts = _counts(items, titles)
    n_items = counts["item"].nunique()
    if not options.title_col and 2 * (len(counts) - n_items) > counts["rows"].sum() - n_items:
        notes.append("Took no titles, since that column differs between an item's rows. See --title_col.")
        return {}
    return _most_common(counts)


def _counts(items: pd.Series, titles: pd.Series) -> pd.DataFrame:
    """How many rows give each item each title."""
    pairs = pd.DataFrame({"item": items, "title": as_texts(titles)})
    counts = pairs.groupby(["item", "title"], sort=False).size().reset_index(name="rows")
    return counts[(counts["item"] != "") & (counts["title"] != "")]


def _most_common(counts: pd.DataFrame) -> dict[str, str]:
    best = counts.sort_values("rows", ascending=False, kind="stable").drop_duplicates("item").sort_index()
    on_one_line = best["title"].str.replace(r"[\t\r\n\x00]+", " ", regex=True)
    return dict(zip(best["item"].tolist(), on_one_line.tolist(), strict=True))
