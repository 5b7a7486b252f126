"""One run of a comparison, and all that is kept of it."""

import inspect
import platform
import time
from typing import Any

import numpy as np
import torch
from recbole.config import Config
from recbole.evaluator.base_metric import TopkMetric
from recbole.evaluator.metrics import AveragePopularity, TailPercentage
from torch import Tensor

from recbole_gencf.host.loaders import RankingLoader, SeenParts
from recbole_gencf.host.parts import merge_first, subset
from recbole_gencf.training.fitting import Run, to_test
from recbole_gencf.training.splits import Splits
from recbole_gencf.tuning.records import Record, failure

THIRDS = ("popular", "medium", "personal")  # groups of items, from most to least often trained on
HISTORY = "history_length"


def measure(config: Config, splits: Splits, by_popularity: bool) -> Record:
    try:
        chosen = Run(config, splits)
        building = chosen.seconds  # which the trainer's own clock leaves out
        tested = to_test(chosen.train())
        training = chosen.seconds + (0 if tested is chosen else tested.seconds)
        started = time.perf_counter()
        metrics = tested.test() or {}
        costs = {"train_seconds": training, "test_seconds": time.perf_counter() - started}
        parts = splits.parts(config)
        trained = merge_first(parts, tested.config["merged_parts"] or 1)[0]
        details = _per_user(tested, trained) | _reach(tested, trained)
        if by_popularity:  # last, since it replaces the test's lists
            metrics |= _by_popularity(tested, parts)
    except Exception as error:  # one bad run must not lose the rest
        return failure(error)
    return {
        "status": "ok",
        "inference": tested.inference,
        "hardware": _hardware(config["device"]),
        "best_epoch": chosen.epochs,
        "refitted": tested is not chosen,
        "valid_score": chosen.valid_score,
        **{name: round(seconds, 3) for name, seconds in costs.items()},
        "metrics": metrics,
        "curve": [point | {"seconds": building + point["seconds"]} for point in chosen.trainer.curve],
        "split_sizes": list(map(len, parts)),
        **details,
    }


def _hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{platform.machine()} CPU, threads: {torch.get_num_threads()}"


def _per_user(run: Run, train: Any) -> Record:
    """For each test user's id, the metrics that are means over users, and the number of training rows."""
    columns: dict[str, np.ndarray] = {}
    for name, metric in run.trainer.evaluator.metric_class.items():
        if isinstance(metric, TopkMetric | AveragePopularity | TailPercentage):
            values = _at_each_cutoff(metric, run.trainer.eval_collector.latest)
            columns |= {f"{name}@{k}": values[:, k - 1] for k in run.config["topk"]}
    if not columns:
        return {"per_user_columns": [HISTORY], "per_user": {}}
    users = torch.as_tensor(run.test_data.uid_list)
    columns[HISTORY] = train.inter_feat[train.uid_field].bincount(minlength=train.user_num)[users].numpy()
    ids = train.id2token(train.uid_field, users.numpy()).tolist()
    rows = np.column_stack(list(columns.values())).astype(float).round(6).tolist()
    return {"per_user_columns": list(columns), "per_user": dict(zip(ids, rows, strict=True))}


def _at_each_cutoff(metric: Any, collected: Any) -> np.ndarray:
    """`[users, k]`: what RecBole's `calculate_metric` takes the mean of."""
    used = metric.used_info(collected)
    if isinstance(metric, TopkMetric):
        return metric.metric_info(*used[: len(inspect.signature(metric.metric_info).parameters)])
    return metric.metric_info(
        metric.get_pop(*used) if isinstance(metric, AveragePopularity) else metric.get_tail(*used)
    )


def _third_of_item(train: Any, equal_rows: bool) -> Tensor:
    """`[I + 1]` positions in `THIRDS`, whose groups hold as many items each, or as many training rows."""
    counts, items = (
        train.inter_feat[train.iid_field].bincount(minlength=train.item_num)[1:].sort(descending=True, stable=True)
    )
    sizes = counts if equal_rows else torch.ones_like(counts)
    thirds = torch.zeros(train.item_num, dtype=torch.int64)
    thirds[items + 1] = (3 * (sizes.cumsum(0) - sizes) // sizes.sum()).clamp(max=2)
    return thirds


def _reach(run: Run, train: Any) -> Record:
    """Of the test's lists: the share of all items that they hold, and of each third's test rows that they find."""
    latest = run.trainer.eval_collector.latest
    if run.config["eval_args"]["mode"]["test"] != "full" or not ("rec.items" in latest and "rec.topk" in latest):
        return {}
    k = int(run.trainer.valid_metric.partition("@")[2] or max(run.config["topk"]))
    items, hits = latest.get("rec.items")[:, :k], latest.get("rec.topk")[:, :k].bool()
    thirds = _third_of_item(train, equal_rows=True)  # by the count of items, two thirds would get almost no hits
    found = thirds[items[hits]].bincount(minlength=3).tolist()
    wanted = thirds[run.test_data.positives.items].bincount(minlength=3).tolist()
    shares = {third: found[index] / wanted[index] for index, third in enumerate(THIRDS) if wanted[index]}
    return {"reach": {"k": k, "coverage": len(items[items > 0].unique()) / (train.item_num - 1), "found": shares}}


def _by_popularity(run: Run, parts: list[Any]) -> dict[str, float]:
    """The selection metric on the test rows of each third of the items."""
    train, valid, test = *parts[:2], run.test_data.dataset  # the rows that are scored
    thirds, results = _third_of_item(train, equal_rows=False)[test.inter_feat[test.iid_field]], {}
    for index, third in enumerate(THIRDS):
        loader = RankingLoader(run.config, subset(test, thirds == index), SeenParts("test", [train, valid]))
        if result := run.trainer.evaluate(loader, load_best_model=False):
            results[f"{run.trainer.valid_metric} {third}"] = result[run.trainer.valid_metric]
    return results
