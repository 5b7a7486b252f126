"""A comparison as tables of numbers: by run, by user, and by model with paired tests."""

import numpy as np
import pandas as pd
from scipy import stats

from recbole_gencf.comparing.measure import HISTORY
from recbole_gencf.comparing.outcome import COSTS, Outcome, chief_metric, metrics_of

_TEST = ["difference", "difference_low", "difference_high", "p_uncorrected"]


def by_run(outcomes: list[Outcome]) -> pd.DataFrame:
    rest = ["valid_score", "best_epoch", *COSTS, "inference", "error"]
    rows = [{"model": each.name} | run | run.get("metrics", {}) for each in outcomes for run in each.runs]
    table = pd.DataFrame(rows, columns=["model", "seed", "status", *metrics_of(outcomes), *rest])
    return table.sort_values("seed", kind="stable", ignore_index=True)


def by_user(outcomes: list[Outcome]) -> pd.DataFrame:
    tables = {(each.name, run["seed"]): run["per_user"] for each in outcomes for run in each.done}
    return pd.concat(tables, names=["model", "seed", "user_id"]).drop(columns=HISTORY).reset_index()


def by_model(outcomes: list[Outcome], reference: str | None) -> pd.DataFrame:
    metric, rows = chief_metric(outcomes), []
    for each in outcomes:
        row = {"model": each.name, "seeds": len(each.done), "failed": len(each.runs) - len(each.done)}
        for name in metrics_of(outcomes):
            row |= {name: each.mean(name), f"{name} std": pd.Series(each.values(name), dtype=float).std()}
        rival = _reference_for(each, outcomes, reference)
        test = paired_test(each, rival, metric) if rival and rival is not each else [np.nan] * len(_TEST)
        row |= {cost: each.mean(cost) for cost in COSTS} | {"trials": each.trials, "best_params": each.best_params}
        row["reference"] = rival and rival.name
        rows.append(row | dict(zip(_TEST, test, strict=True)))
    table = pd.DataFrame(rows).set_index("model")
    return table.assign(p=holm(table["p_uncorrected"]))


def _reference_for(outcome: Outcome, outcomes: list[Outcome], named: str | None) -> Outcome | None:
    """The named one, or the best baseline, among those with the same splits: in a study of noise, the same noise."""
    metric, splits = chief_metric(outcomes), {run["split"] for run in outcome.done}
    rivals = [each for each in outcomes if each.values(metric) and splits & {run["split"] for run in each.done}]
    if named is not None:
        return next((each for each in rivals if each.name == named), None)
    sign = 1 if outcomes[0].config["valid_metric_bigger"] else -1
    baselines = [each for each in rivals if each.baseline] or rivals[:1]
    return max(baselines, key=lambda each: sign * each.mean(metric), default=None)


def paired_test(ours: Outcome, theirs: Outcome, metric: str) -> list[float]:
    """The mean difference over users, its 95% confidence interval, and the p-value of a two-sided t-test.

    Each user counts once, with the mean of their differences on the splits that both models had.
    """
    mine, other = (
        {run["split"]: run["per_user"][metric] for run in each.done if metric in run["per_user"]}
        for each in (ours, theirs)
    )
    differences = [mine[split] - other[split] for split in mine if split in other]
    means = pd.concat(differences).groupby(level=0).mean().dropna() if differences else pd.Series()
    if len(means) < 2:
        return [np.nan] * len(_TEST)
    if means.nunique() == 1:
        return [*[means.mean()] * 3, float(means.mean() == 0)]
    test = stats.ttest_1samp(means, 0)
    return [means.mean(), *test.confidence_interval(0.95), test.pvalue]


def holm(p_values: pd.Series) -> pd.Series:
    """Holm's correction for the number of tests. Gaps are no tests, and stay gaps."""
    ordered = p_values.dropna().sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1).reindex(p_values.index)
