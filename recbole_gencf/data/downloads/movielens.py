"""MovieLens's films and users, in the columns of RecBole's own copies, which its context-aware models read."""

import re
import zipfile
from typing import Any

import pandas as pd

_DAT: dict[str, Any] = {"sep": "::", "engine": "python", "header": None, "encoding": "latin-1"}


def side_tables(archive: zipfile.ZipFile) -> dict[str, pd.DataFrame]:
    """The tables of NAME.item and, where the publisher has users, of NAME.user."""
    tables: dict[str, pd.DataFrame] = {}
    for member in archive.namelist():
        if found := re.search(r"/(movies|users)\.(dat|csv)$", member):
            with archive.open(member) as stream:
                table = pd.read_csv(stream, dtype=str, na_filter=False, **(_DAT if found[2] == "dat" else {}))
            tables |= {"item": _films(table)} if found[1] == "movies" else {"user": _users(table)}
    return tables


def _users(users: pd.DataFrame) -> pd.DataFrame:
    return users[[0, 2, 1, 3, 4]].set_axis(["user_id", "age", "gender", "occupation", "zip_code"], axis="columns")


def _films(films: pd.DataFrame) -> pd.DataFrame:
    ids, titles, genres = (films[column] for column in films)
    parts = titles.str.strip().str.extract(r"^(.*?)(?:\s*\((\d{4})[^()]*\)+)?$")
    genres = genres.replace("(no genres listed)", "").str.replace("|", " ")
    return pd.DataFrame(
        {"item_id": ids, "movie_title:token_seq": parts[0], "release_year": parts[1], "genre:token_seq": genres}
    )
