"""How long a tested model should go on learning from all rows: `python -m benchmarks.all_rows FILE MODEL ...`.

A tenth of the rows is put aside, and a run with the defaults gets the rest. Each final model is scored on that tenth.
"""

import argparse
import time
from pathlib import Path

import pandas as pd

from recbole_gencf.data.options import AUTO
from recbole_gencf.host.config import changed
from recbole_gencf.serving.model import TrainedModel
from recbole_gencf.training.export import contents_of
from recbole_gencf.training.fitting import Run, fit, on_all_rows
from recbole_gencf.training.isolation import isolated
from recbole_gencf.training.request import Request
from recbole_gencf.training.sources import GivenData
from recbole_gencf.training.splits import Splits


def from_the_start(tested: Run) -> Run:
    run = Run(changed(tested.config, merged_parts=3, epochs=tested.epochs), tested.splits)
    run.model.core.adopt_choices(tested.model.core)
    return run.train()


def measure(rows: pd.DataFrame, model: str, shares: list[float]) -> None:
    aside = rows.sample(frac=0.1, random_state=0)
    data = GivenData.read(rows.drop(aside.index), None, AUTO)
    config = Request.of("train", model=model, data=data, settings={"show_progress": False}).config()
    started = time.process_time()
    tested = fit(config, Splits(data))

    def report(name: str, run: Run) -> float:
        seconds = time.process_time() - started
        ndcg = TrainedModel(contents_of(run, tested.epochs)).evaluate(aside, topk=10)["ndcg@10"]
        print(f"{model}  {name:16}  NDCG@10 {ndcg:.4f}  {run.epochs:3} epochs  {seconds:5.1f} CPU s", flush=True)
        return time.process_time()

    started = report("tested weights", tested)
    for share in shares:
        started = report(f"share {share:g}", on_all_rows(tested, share))
    report("from the start", from_the_start(tested))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="a data set's NAME.inter; ratings of 4 or more are likes")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--shares", type=float, nargs="+", default=[0.2, 0.5])
    arguments = parser.parse_args()
    table = pd.read_csv(arguments.file, sep="\t").rename(columns=lambda cell: cell.partition(":")[0])
    likes = table[table["rating"] >= 4] if "rating" in table else table
    with isolated():
        for name in arguments.models:
            measure(likes[["user_id", "item_id"]], name, arguments.shares)
