"""Results as text."""

import shlex
from collections.abc import Mapping
from typing import Any


def print_metrics(result: Any, more: Mapping[str, Any] | None = None) -> None:
    rows = {"valid": result.best_valid_result, "test": result.test_result, **(more or {})}
    rows = {name: row for name, row in rows.items() if row}
    metrics: list[str] = list(next(iter(rows.values()), {}))
    width = max(map(len, ["valid", *rows]))
    print(" " * width + "".join(f"  {metric:>9}" for metric in metrics))
    for name, row in rows.items():
        print(f"{name:{width}}" + "".join(f"  {row[metric]:>{max(9, len(metric))}.4f}" for metric in metrics))
    print()


def print_run(result: Any) -> None:
    print(f"\n{result.model} on {result.dataset}: {result.inference}, epoch {result.best_epoch}")
    rule, strangers = f"test, best plain rule: {result.best_rule}", "test, users with no history"
    print_metrics(result, {rule: result.best_rule_result, strangers: result.new_users_result})
    print(f"Checkpoint:  {result.checkpoint}")


def print_tuned(tuned: Any) -> None:
    print(f"\nBest of {len(tuned.trials)} trials: {tuned.best_params}")
    print_metrics(tuned)


def print_figures(figures: Mapping[str, float]) -> None:
    width = max(map(len, figures))
    for name, value in figures.items():
        print(f"{name:{width}}  {value:>10,}" if isinstance(value, int) else f"{name:{width}}  {value:10.4f}")


def print_next(*words: str) -> None:
    print(f"\nNext:\n  recbole-gencf {shlex.join(words)}")
