"""Time MaskCF beside ALS and StageCF, and a whole GuidedMaskCF run beside the released GuidedStageCF's.

python -m benchmarks.maskcf --data_path=dataset --released=A_CHECKOUT_OF_0.1.1
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import chain
from pathlib import Path

from recbole_gencf.training.fitting import Run
from recbole_gencf.training.request import Request
from recbole_gencf.training.splits import Splits

ROOT = Path(__file__).parent.parent
ALS = {"factors": 256, "iterations": 15}
ALS_GRID = [(30, 10), (60, 20), (100, 40)]  # regularization and alpha


def validated(model, dataset, data_path, splits, **settings):
    """A trained `Run`, and the seconds that it took to build the model. ALS is fitted as it is built."""
    settings |= {"data_path": str(data_path), "show_progress": False}
    run = Run(Request.of("train", model=model, dataset=dataset, settings=settings).config(), splits)
    building = run.seconds
    return run.train(), building


def network(model, *data):
    """The best validation recall, the seconds to the end, and each epoch's recall and seconds, with validation's."""
    run, building = validated(model, *data)
    return run.valid_score, run.seconds, [(point["score"], building + point["seconds"]) for point in run.trainer.curve]


def seconds_to_reach(recall, curve):
    return next((seconds for score, seconds in curve if score >= recall), float("nan"))


def networks(dataset, options):
    if not {"als", "stagecf"} & {*options.parts}:
        return
    data = dataset, options.data_path, Splits()
    recall, whole, curve = network("MaskCF", *data)
    yield f"MaskCF, {len(curve)} epochs", recall, whole, None
    if "als" in options.parts:
        tried = []
        for regularization, alpha in ALS_GRID:
            run, fitting = validated("iALS", *data, **ALS, regularization=regularization, alpha=alpha)
            tried.append((run.valid_score, fitting, f"ALS, regularization {regularization}, alpha {alpha}"))
        target, fitting, name = max(tried)
        yield name, target, fitting, None
        reached = seconds_to_reach(target, curve)
        yield "MaskCF, until it reaches ALS", target, reached, reached / fitting
    if "stagecf" in options.parts:
        target, seconds, _ = network("StageCF", *data)
        yield "StageCF", target, seconds, None
        yield "MaskCF, to its end", recall, whole, whole / seconds


def whole_run(checkout, model, dataset, data_path):
    """The test's figures, the seconds and the saved model's megabytes, for `train --refit` in a process of its own."""
    with tempfile.TemporaryDirectory() as scratch:
        words = [f"--model={model}", f"--dataset={dataset}", f"--data_path={data_path}", "--refit=True"]
        words += ["--show_progress=False", "--model_dir=model", "--result_file=result.json"]
        env, start = os.environ | {"PYTHONPATH": str(checkout)}, time.perf_counter()
        command = [sys.executable, "-m", "recbole_gencf", "train", *words]
        subprocess.run(command, cwd=scratch, env=env, stdout=subprocess.DEVNULL, check=True)
        seconds = time.perf_counter() - start
        test = json.loads(Path(scratch, "result.json").read_bytes())["test_result"]
        size = sum(file.stat().st_size for file in Path(scratch, "model").iterdir()) / 1e6
    return f"test Recall@20 {test['recall@20']:.4f}, NDCG@20 {test['ndcg@20']:.4f}, {size:.0f} MB", seconds


def guided(dataset, options):
    if "guided" not in options.parts:
        return
    figures, ours = whole_run(ROOT, "GuidedMaskCF", dataset, options.data_path)
    yield f"GuidedMaskCF: {figures}", None, ours, None
    if options.released:
        figures, theirs = whole_run(options.released, "GuidedStageCF", dataset, options.data_path)
        yield f"released GuidedStageCF: {figures}", None, theirs, None
        yield "GuidedMaskCF", None, ours, ours / theirs


def main():
    def absolute(text):
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_path", type=absolute, default="dataset")
    parser.add_argument("--datasets", nargs="+", default=["gowalla", "yelp2018"])
    parser.add_argument("--parts", nargs="+", choices=(parts := ["als", "stagecf", "guided"]), default=parts)
    parser.add_argument("--released", type=absolute, help="a checkout of 0.1.1, for its GuidedStageCF")
    options = parser.parse_args()
    print("| data set | what | validation Recall@20 | seconds | share of the baseline's |\n" + "| --- " * 5 + "|")
    for dataset in options.datasets:
        for what, *figures in chain(networks(dataset, options), guided(dataset, options)):
            cells = [
                "" if x is None else format(x, form) for x, form in zip(figures, (".4f", ".1f", ".0%"), strict=True)
            ]
            print(f"| {dataset} | {what} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
