"""Accuracy on the future of real shops, and the time from a file to a saved model.

    python -m benchmarks.shops FOLDER

FOLDER holds online_retail.csv and ta_feng.csv, which may be compressed. docs/next-week.md says where they come from.
The default model is fitted to the first 90% of the events, and its saved lists are scored on the rest.
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import recbole_gencf

COLUMNS = ["user_id", "item_id", "timestamp"]


def online_retail(file: Path) -> pd.DataFrame:
    rows = pd.read_csv(file, dtype={"CustomerID": str, "StockCode": str}, parse_dates=["InvoiceDate"])
    return rows.loc[rows["Quantity"] > 0, ["CustomerID", "StockCode", "InvoiceDate"]].dropna().set_axis(COLUMNS, axis=1)


def ta_feng(file: Path) -> pd.DataFrame:
    rows = pd.read_csv(file, dtype={"CUSTOMER_ID": str, "PRODUCT_ID": str}, parse_dates=["TRANSACTION_DT"])
    return rows[["CUSTOMER_ID", "PRODUCT_ID", "TRANSACTION_DT"]].set_axis(COLUMNS, axis=1)


SHOPS = {"online_retail": online_retail, "ta_feng": ta_feng}


def past_and_future(events: pd.DataFrame, share: float = 0.9) -> tuple[pd.DataFrame, pd.DataFrame]:
    early = events["timestamp"] <= events["timestamp"].quantile(share)
    return events[early], events[~early]


def wanted_items(past: pd.DataFrame, future: pd.DataFrame, repeatable: bool) -> pd.Series:
    """The set that each known user goes on to buy. Items that `past` lacks count too, though no list can hold them."""
    future = future[future["user_id"].isin(past["user_id"])].drop_duplicates(COLUMNS[:2])
    if not repeatable:
        future = future[~future.set_index(COLUMNS[:2]).index.isin(past.set_index(COLUMNS[:2]).index)]
    return future.groupby("user_id")["item_id"].agg(set)


def ndcg(lists: dict[str, list[str]], wanted: pd.Series) -> float:
    """NDCG@10, worked out here so that the figures rest on none of the package's own code."""
    gains = 1 / np.log2(np.arange(2, 12))
    found = [sum(gains[n] for n, item in enumerate(lists[user]) if item in items) for user, items in wanted.items()]
    return float(np.mean(found / gains.cumsum()[wanted.map(len).clip(upper=10) - 1]))


def rule_lists(past: pd.DataFrame, users: pd.Index, repeatable: bool) -> dict[str, dict[str, list[str]]]:
    """The lists of the plain rules, from every event."""
    ages = past["timestamp"].max() - past["timestamp"]
    trend = (0.5 ** (ages / ages.max() / 0.01)).groupby(past["item_id"]).sum()
    own = past[past["user_id"].isin(users)].groupby(COLUMNS[:2]).size().reset_index(name="count")
    own = own.assign(trend=own["item_id"].map(trend)).sort_values(["count", "trend"], ascending=False)
    own = own.groupby("user_id")["item_id"].agg(list)

    def filled(scores: pd.Series, own_first: bool = False) -> dict[str, list[str]]:
        ranking, lists = scores.sort_values(ascending=False).index.tolist(), {}
        for user, items in own.items():
            barred = set(items) if own_first or not repeatable else set()
            rest = [item for item in ranking[: len(barred) + 10] if item not in barred]
            lists[user] = (items * own_first + rest)[:10]
        return lists

    rules = {"Pop": filled(past["item_id"].value_counts()), "Trending": filled(trend)}
    return rules | ({"BuyAgain": filled(trend, own_first=True)} if repeatable else {})


def accuracy(events: pd.DataFrame, repeatable: bool) -> dict[str, float]:
    past, future = past_and_future(events)
    wanted = wanted_items(past, future, repeatable)
    figures = {name: ndcg(lists, wanted) for name, lists in rule_lists(past, wanted.index, repeatable).items()}
    with tempfile.TemporaryDirectory() as folder:
        recbole_gencf.fit(past, repeatable=repeatable, show_progress=False).save(Path(folder, "model"))
        lists = recbole_gencf.load(Path(folder, "model")).recommend(users=wanted.index.tolist(), k=10)
    return figures | {"model": ndcg(lists.groupby("user_id")["item_id"].agg(list).to_dict(), wanted)}


def seconds_to_model(file: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        recbole_gencf.fit(file, show_progress=False).save(Path(folder, "model"))
        return time.perf_counter() - started


def movielens(file: Path, trials: int = 12) -> dict[str, float]:
    """Ratings of 4 and over, split by time as by default. The baselines are tuned on the validation rows."""
    options = {"min_rating": 4, "show_progress": False}
    figures = {"model": recbole_gencf.fit(file, **options).result.test_result["ndcg@10"]}
    for name in ("EASE", "iALS", "Trending"):
        figures[name] = recbole_gencf.tune(file, name, max_evals=trials, **options).test_result["ndcg@10"]
    return figures


def show(name: str, figures: dict[str, float]) -> None:
    print(f"{name:30}", *(f"{key} {value:.4f} " for key, value in figures.items()), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--movielens", type=Path, help="the ratings.csv of ml-latest-small")
    parser.add_argument("--only", nargs="+", choices=["time", *SHOPS, "movielens"], help="run just these parts")
    arguments = parser.parse_args()
    logging.getLogger("recbole_gencf").setLevel(logging.ERROR)
    files = {name: next(arguments.folder.glob(f"{name}.csv*"), arguments.folder / f"{name}.csv") for name in SHOPS}
    parts = arguments.only or ["time", *SHOPS, "movielens"]
    if "time" in parts:
        print(f"ta_feng, from its file to a saved model: {seconds_to_model(files['ta_feng']):.0f} s", flush=True)
    for name in (name for name in SHOPS if name in parts):
        events = SHOPS[name](files[name])
        for repeatable in (False, True):
            show(f"{name}, {'all purchases' if repeatable else 'new items'}", accuracy(events, repeatable))
    if "movielens" in parts and arguments.movielens:
        show("ml-latest-small", movielens(arguments.movielens))


if __name__ == "__main__":
    main()
