"""The `compare` command's work: every entry of a study on the same splits, over several seeds."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from recbole.config import Config
from tqdm import tqdm

from recbole_gencf.comparing.report import write_report
from recbole_gencf.comparing.study import Entry, Study, read_study, study_of_models
from recbole_gencf.files import check_writable
from recbole_gencf.host.config import changed
from recbole_gencf.host.loaders import RankingLoader, SeenParts
from recbole_gencf.host.parts import subset
from recbole_gencf.models.base import HistoryRecommender
from recbole_gencf.training.records import failure, read_record, run_key, write_record
from recbole_gencf.training.request import Request
from recbole_gencf.training.run import Run, fit, to_test
from recbole_gencf.training.splits import Splits, data_key

THIRDS = ("popular", "medium", "personal")


def compare(
    request: Request, output: Path, models: list[str] | None = None, study: str | None = None, seeds: int = 5
) -> list[dict[str, Any]]:
    plan = read_study(study) if study else study_of_models(models or [])
    check_writable(output / "report.html")
    configs = _configs(request, plan)  # every entry is checked before any work
    request.announce()
    splits = Splits()
    splits.parts(configs[0])  # faults in the data end the command, rather than fail every run
    torch.optim.Adam([torch.zeros(1)])  # the first optimiser imports for a second, which is no model's cost
    jobs = [
        (entry, changed(config, seed=config["seed"] + index, show_progress=False))
        for index in range(seeds)
        for entry, config in sorted(zip(plan.entries, configs, strict=True), key=lambda pair: data_key(pair[1]))
        if index < (entry.seeds or seeds)
    ]
    runs = []
    for entry, config in (bar := tqdm(jobs, unit="run", disable=not configs[0]["show_progress"])):
        bar.set_description(f"{entry.name}, seed {config['seed']}")
        file = output / "runs" / f"{run_key(config, plan.by_popularity)}.json"
        record = read_record(file)
        if record is None or record["status"] != "ok":
            record = write_record(file, _run(config, splits, plan.by_popularity))
        if record["status"] != "ok":
            bar.write(f"{entry.name} failed: {record['error']}")
        runs.append(_describe(entry, config) | record)
    write_report(plan, configs[0], runs, output)
    return runs


def _configs(request: Request, study: Study) -> list[Config]:
    """A setting for all applies to the models that have it. An entry's own settings win, since they define it."""
    configs = []
    for entry in study.entries:
        shared = replace(request, from_files=study.settings | request.given, typed={"model": entry.model}, strict=False)
        configs.append(shared.with_settings(**entry.settings).config())
    request.check_keys(configs, [*request.typed, *study.settings])
    return configs


def _describe(entry: Entry, config: Config) -> dict[str, Any]:
    baseline = not issubclass(config.model_class, HistoryRecommender) if entry.baseline is None else entry.baseline

    return {"model": entry.name, "seed": config["seed"], "baseline": baseline, "data": data_key(config)}


def _run(config: Config, splits: Splits, by_popularity: bool) -> dict[str, Any]:
    try:
        chosen = fit(config, splits)
        tested = to_test(chosen, splits)
        started = time.perf_counter()
        metrics = tested.test() or {}
        costs = {"train_seconds": chosen.seconds, "test_seconds": time.perf_counter() - started}
        per_user = _per_user(tested)
        if by_popularity:
            metrics |= _by_popularity(tested, splits)
    except Exception as error:  # one bad run must not lose the rest
        return failure(error)
    return {
        "status": "ok",
        "inference": tested.inference,
        "best_epoch": chosen.epochs,
        "valid_score": chosen.valid_score,
        **{name: round(seconds, 3) for name, seconds in costs.items()},
        "metrics": metrics,
        "curve": chosen.trainer.curve,
        "per_user": per_user,
    }


def _per_user(run: Run) -> dict[str, float] | None:
    """Each test user's value of the selection metric, if it has one, from the evaluation just made."""
    name, _, k = run.trainer.valid_metric.partition("@")
    if name not in ("recall", "ndcg", "map", "hit", "mrr", "precision") or run.test_data is None:
        return None
    metric = run.trainer.evaluator.metric_class[name]
    hits, counts = metric.used_info(run.trainer.eval_collector.latest)
    values = metric.metric_info(hits, counts) if name in ("recall", "ndcg", "map") else metric.metric_info(hits)
    users = map(str, run.test_data.uid_list.tolist())
    return dict(zip(users, np.round(values[:, int(k) - 1].astype(float), 6).tolist(), strict=True))


def _by_popularity(run: Run, splits: Splits) -> dict[str, float]:
    """The selection metric on the test rows of each third of the items, from most to least often trained on."""
    train, valid, test = splits.parts(run.config)
    counts = train.inter_feat[train.iid_field].bincount(minlength=train.item_num)[1:]
    results = {}
    for third, items in zip(THIRDS, (counts.argsort(descending=True, stable=True) + 1).tensor_split(3), strict=True):
        part = subset(test, torch.isin(test.inter_feat[test.iid_field], items))
        loader = RankingLoader(run.config, part, SeenParts("test", [train, valid]))
        if result := run.trainer.evaluate(loader, load_best_model=False):
            results[f"{run.trainer.valid_metric} {third}"] = result[run.trainer.valid_metric]
    return results
