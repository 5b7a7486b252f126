"""Time MaskCF beside ALS and StageCF, and a whole GuidedMaskCF run beside the released GuidedStageCF's.

python -m benchmarks.maskcf --data_path=dataset --released=A_CHECKOUT_OF_0.1.1

Each run has one thread. The released run takes as long as all the others, so it goes on beside them, on a second core.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from recbole_gencf.training.fitting import Run
from recbole_gencf.training.request import Request
from recbole_gencf.training.splits import Splits

ROOT = Path(__file__).parent.parent
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
ALS = {"factors": 256, "iterations": 15}
ALS_GRID = [(30, 10), (60, 20), (100, 40)]  # regularization and alpha


def validated(model, dataset, data_path, splits, **settings):
    """A trained `Run`, and the seconds that it took to build the model. ALS is fitted as it is built."""
    settings |= {"data_path": str(data_path), "show_progress": False, "use_gpu": False}
    run = Run(Request.of("train", model=model, dataset=dataset, settings=settings).config(), splits)
    building = run.seconds
    return run.train(), building


def networks(dataset, options):
    """MaskCF's seconds include its validation after each epoch. ALS's include none."""
    data = dataset, options.data_path, Splits()
    ours, building = validated("MaskCF", *data)
    test = ours.test()["recall@20"]
    yield f"MaskCF, {len(ours.trainer.curve)} epochs: test Recall@20 {test:.4f}", ours.valid_score, ours.seconds, None
    if "als" in options.parts:
        tried = []
        for regularization, alpha in ALS_GRID:
            run, fitting = validated("iALS", *data, **ALS, regularization=regularization, alpha=alpha)
            tried.append((run.valid_score, fitting, f"ALS, regularization {regularization}, alpha {alpha}"))
        target, fitting, name = max(tried)
        yield name, target, fitting, None
        seconds = (building + point["seconds"] for point in ours.trainer.curve if point["score"] >= target)
        reached = next(seconds, float("nan"))
        yield "MaskCF, until it reaches ALS", target, reached, reached / fitting
    if "stagecf" in options.parts:
        theirs = validated("StageCF", *data)[0]
        yield "StageCF", theirs.valid_score, theirs.seconds, None
        yield "MaskCF, to its end", ours.valid_score, ours.seconds, ours.seconds / theirs.seconds


def whole_run(checkout, model, dataset, data_path):
    """A line of figures and the seconds, for `train --refit` in a process of its own."""
    with tempfile.TemporaryDirectory() as scratch:
        words = [f"--model={model}", f"--dataset={dataset}", f"--data_path={data_path}", "--refit=True"]
        words += ["--show_progress=False", "--use_gpu=False", "--model_dir=model", "--result_file=result.json"]
        env, start = os.environ | {"PYTHONPATH": str(checkout)}, time.perf_counter()
        command = [sys.executable, "-m", "recbole_gencf", "train", *words]
        subprocess.run(command, cwd=scratch, env=env, stdout=subprocess.DEVNULL, check=True)
        seconds = time.perf_counter() - start
        test = json.loads(Path(scratch, "result.json").read_bytes())["test_result"]
        size = sum(file.stat().st_size for file in Path(scratch, "model").iterdir()) / 1e6
    return f"{model}: test Recall@20 {test['recall@20']:.4f}, NDCG@20 {test['ndcg@20']:.4f}, {size:.0f} MB", seconds


def measurements(dataset, options):
    guided, data = "guided" in options.parts, (dataset, options.data_path)
    with ThreadPoolExecutor() as pool:
        released = guided and options.released and pool.submit(whole_run, options.released, "GuidedStageCF", *data)
        if guided:
            figures, ours = whole_run(ROOT, "GuidedMaskCF", *data)
            yield figures, None, ours, None
        if {"als", "stagecf"} & {*options.parts}:
            yield from networks(dataset, options)
        if released:
            figures, theirs = released.result()
            yield f"released {figures}", None, theirs, None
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
    os.environ.update(ONE_THREAD)  # for the processes, and for libraries that are not loaded yet
    torch.set_num_threads(1)
    threadpool_limits(1)
    print("| data set | what | validation Recall@20 | seconds | share of the baseline's |\n" + "| --- " * 5 + "|")
    for dataset in options.datasets:
        for what, *figures in measurements(dataset, options):
            cells = [
                "" if x is None else format(x, form) for x, form in zip(figures, (".4f", ".1f", ".0%"), strict=True)
            ]
            print(f"| {dataset} | {what} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
