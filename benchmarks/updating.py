"""Compare `update` with a fresh `fit`, in accuracy and time, and print a Markdown table.

    python -m benchmarks.updating --retail=online_retail.csv --data_path=dataset --models_dir=trained

The last `--share` of the known rows are the new ones. They come in one update, and then again in ten.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import recbole_gencf
from recbole_gencf.data.downloads.download import download


def retail(options):
    """The last tenth of the purchases is the test. For validation, the tenth before it stands in."""
    names = {"CustomerID": "user_id", "StockCode": "item_id", "InvoiceDate": "timestamp"}
    rows = pd.read_csv(options.retail, dtype={"CustomerID": "Int64", "StockCode": str}, parse_dates=["InvoiceDate"])
    rows = rows[rows["CustomerID"].notna() & (rows["Quantity"] > 0)].rename(columns=names)[list(names.values())]
    rows = rows.sort_values("timestamp", kind="stable")
    cut, end = (len(rows) * tenths // 10 for tenths in ((8, 9) if options.validation else (9, 10)))
    return rows[:cut], rows[cut:end]


def gowalla(options):
    """LightGCN's split, less a tenth of its training rows for validation.

    The rows have no times and come user by user, so the last ones are those of new users.
    """
    if not (options.data_path / "gowalla").exists():
        download("gowalla", options.data_path)
    train, test = (
        pd.read_csv(
            options.data_path / f"gowalla/gowalla.{part}.inter", sep="\t", header=0, names=["user_id", "item_id"]
        )
        for part in ("train", "test")
    )
    held = np.random.default_rng(0).random(len(train)) < 0.1
    return train[~held], train[held] if options.validation else test


DATA = {"retail": retail, "gowalla": gowalla}


def lines(dataset, name, options):
    """For each way to a model: its name, the model, and the seconds that it took."""
    clock = time.process_time if options.cpu else time.perf_counter
    known, _ = DATA[dataset](options)
    cut = round(len(known) * (1 - options.share))

    def timed(call, *arguments, **settings):
        start = clock()
        return call(*arguments, **settings), clock() - start

    def fitted(n_rows):
        folder = options.models_dir / f"{dataset}-{name}-{n_rows}-rows"
        if not folder.exists():
            model, seconds = timed(recbole_gencf.fit, known[:n_rows], name, show_progress=False)
            model.save(folder)
            (folder / "seconds.txt").write_text(str(seconds))
        return recbole_gencf.load(folder), float((folder / "seconds.txt").read_text())

    old = model = fitted(cut)[0]
    yield "fresh fit", *fitted(len(known))
    yield "one update", *timed(old.update, known[cut:])
    seconds = []
    for part in np.array_split(np.arange(cut, len(known)), options.updates) if options.updates else ():
        model, took = timed(model.update, known.iloc[part])
        seconds.append(took)
    if seconds:
        yield f"{options.updates} updates, each", model, np.mean(seconds)


def main(words=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--datasets", nargs="+", choices=DATA, default=list(DATA))
    parser.add_argument("--models", nargs="+", default=["GuidedMaskCF"])
    parser.add_argument("--retail", default="online_retail.csv", help="UCI's Online Retail, saved as CSV")
    parser.add_argument("--data_path", type=Path, default=Path("dataset"))
    parser.add_argument("--models_dir", type=Path, required=True, help="where fits and their times are kept")
    parser.add_argument("--share", type=float, default=0.05, help="of the rows that are new")
    parser.add_argument("--updates", type=int, default=10, help="the length of the chain; 0 leaves it out")
    parser.add_argument("--validation", action="store_true", help="measure on validation rows, to choose settings")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for one thread on a busy machine")
    options = parser.parse_args(words)
    print(f"| data set | model | way | NDCG@10 | of a fit's | Recall@20 | seconds | of a fit's |\n|{' --- |' * 8}")
    for dataset in options.datasets:
        held_out = DATA[dataset](options)[1]
        for name in options.models:
            fit = None
            for way, model, seconds in lines(dataset, name, options):
                figures = model.evaluate(held_out, metrics=["NDCG", "Recall"])
                ndcg, recall = figures["ndcg@10"], figures["recall@20"]
                fit = fit or (ndcg, seconds)
                cells = f"{ndcg:.4f} | {ndcg / fit[0]:.1%} | {recall:.4f} | {seconds:.1f} | {seconds / fit[1]:.0%}"
                print(f"| {dataset} | {name} | {way} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
