"""MovieLens's films and users, in the columns of RecBole's own copies, which its context-aware models read."""

import zipfile

import pandas as pd


def side_tables(archive: zipfile.ZipFile) -> dict[str, pd.DataFrame]:
    """The tables of NAME.item and, for ML-1M, of NAME.user."""
    if "ml-20m/movies.csv" in archive.namelist():
        with archive.open("ml-20m/movies.csv") as stream:
            return {"item": _films(pd.read_csv(stream, dtype=str, na_filter=False))}
    users = _read_dat(archive, "ml-1m/users.dat").set_axis(
        ["user_id", "gender", "age", "occupation", "zip_code"], axis=1
    )
    films = _films(_read_dat(archive, "ml-1m/movies.dat"))
    return {"item": films, "user": users[["user_id", "age", "gender", "occupation", "zip_code"]]}


def _read_dat(archive: zipfile.ZipFile, member: str) -> pd.DataFrame:
    with archive.open(member) as stream:
        return pd.read_csv(
            stream, sep="::", engine="python", header=None, encoding="latin-1", dtype=str, na_filter=False
        )


def _films(films: pd.DataFrame) -> pd.DataFrame:
    ids, titles, genres = (films[column] for column in films)
    parts = titles.str.strip().str.extract(r"^(.*?)(?:\s*\((\d{4})[^()]*\)+)?$")
    genres = genres.replace("(no genres listed)", "").str.replace("|", " ")
    return pd.DataFrame(
        {"item_id": ids, "movie_title:token_seq": parts[0], "release_year": parts[1], "genre:token_seq": genres}
    )
