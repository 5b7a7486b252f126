"""From a comparison's runs to its table: means, spreads, paired tests and published figures."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from recbole.config import Config
from recbole.evaluator import smaller_metrics
from scipy import stats

from recbole_gencf.comparing.study import Study
from recbole_gencf.settings.shipped import properties_folder, shipped
from recbole_gencf.settings.yaml_text import read_yaml

Runs = list[dict[str, Any]]
_COSTS = ("train_seconds", "test_seconds")


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    best: set[tuple[int, int]]  # the (row, column) cells to stress
    notes: list[str]


def successes(study: Study, runs: Runs) -> dict[str, Runs]:
    return {e.name: [run for run in runs if run["model"] == e.name and run["status"] == "ok"] for e in study.entries}


def paired_p_value(runs: Runs, others: Runs) -> float | None:
    """A two-sided paired t-test over users. A user's values are averaged over the splits that both models had."""
    by_data = {run["data"]: run["per_user"] for run in others}
    pairs = [(run["per_user"], by_data[run["data"]]) for run in runs if run["per_user"] and by_data.get(run["data"])]
    differences: dict[str, list[float]] = {}
    for ours, theirs in pairs:
        for user in ours.keys() & theirs.keys():
            differences.setdefault(user, []).append(ours[user] - theirs[user])
    means = np.array([np.mean(values) for values in differences.values()])
    if len(means) < 2:
        return None
    return float(stats.ttest_1samp(means, 0).pvalue) if means.std() > 0 else float(not means.any())


def _spread(values: list[float]) -> str:
    if not values:
        return ""
    return f"{np.mean(values):.4f}" + (f" ± {np.std(values, ddof=1):.4f}" if len(values) > 1 else "")


def _p_text(p: float | None) -> str:
    return "" if p is None else "<0.0001" if p < 0.0001 else f"{p:.2g}"


def _published(config: Config) -> dict[str, Any]:
    """Figures for this data set, if it is run under its preset's protocol."""
    figures = read_yaml(properties_folder() / "published.yaml").get(config["dataset"])
    if figures is None or config["natural_noise"] or config["random_noise"]:
        return {}
    protocol = read_yaml(shipped("dataset")[config["dataset"]])
    same = all(config[key] == value for key, value in protocol.items() if "interval" in key or "filename" in key)
    split = config["eval_args"]["split"] == {"RS": [0.8, 0.1, 0.1]} and config["eval_args"]["order"] == "RO"
    return figures if same and split and config["eval_args"]["mode"]["test"] == "full" else {}


def summarise(study: Study, config: Config, runs: Runs) -> Table:
    done, chief = successes(study, runs), config["valid_metric"].lower()
    metrics = list(dict.fromkeys(metric for group in done.values() for run in group for metric in run["metrics"]))
    values = {
        name: {metric: [run["metrics"][metric] for run in group if metric in run["metrics"]] for metric in metrics}
        for name, group in done.items()
    }
    sign = 1 if config["valid_metric_bigger"] else -1
    scored = [name for name in done if values[name].get(chief)]
    baselines = [name for name in scored if done[name][0]["baseline"]] or scored[:1]
    published = _published(config)
    figures = {name: published.get("models", {}).get(name, {}).get(chief) for name in done}
    shows_published = any(figures.values())

    rows = []
    for name, group in done.items():
        # In a study of noise, each model meets the best baseline that had the same noise.
        rivals = [other for other in baselines if {run["data"] for run in done[other]} & {run["data"] for run in group}]
        rival = max(rivals, key=lambda other: sign * float(np.mean(values[other][chief])), default=None)
        p = None if rival is None or rival == name else paired_p_value(group, done[rival])
        failed = sum(run["model"] == name and run["status"] != "ok" for run in runs)
        rows.append(
            [
                name,
                f"{len(group)}" + (f" ({failed} failed)" if failed else ""),
                *(_spread(values[name][metric]) for metric in metrics),
                "reference" if rival == name else _p_text(p),
                *([f"{figures[name]:.4f}" if figures[name] else ""] if shows_published else []),
                *(f"{np.mean([run[key] for run in group]):.3g}" if group else "" for key in _COSTS),
                group[0]["inference"] if group else "",
            ]
        )
    best = set()
    for column, metric in enumerate(metrics, 2):
        means = {row: np.mean(each[metric]) for row, each in enumerate(values.values()) if each[metric]}
        lower_wins = metric.partition("@")[0] in smaller_metrics
        best.add(((min if lower_wins else max)(means, key=means.__getitem__), column))
    header = ["model", "seeds", *metrics, "p", *([f"published {chief}"] if shows_published else [])]
    notes = [
        "Test figures, as the mean ± standard deviation over seeds. Each seed draws its own split, the same for all.",
        f"p: a two-sided paired t-test over users of {chief}, against the reference (the best baseline, or else the "
        "first row), on the seeds that both have. It is not corrected for multiple comparisons.",
        *([f"Published: {published['source']}"] if shows_published else []),
        *(f"{run['model']}, seed {run['seed']}, failed: {run['error']}" for run in runs if run["status"] != "ok"),
    ]
    return Table([*header, "train s", "test s", "inference"], rows, best, notes)
