"""A search's trials: running them on validation rows, and keeping them."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from recbole.config import Config
from tqdm import tqdm

from recbole_gencf.errors import UserError
from recbole_gencf.training.fitting import Run, fit
from recbole_gencf.training.protocol import check_split
from recbole_gencf.training.request import Request
from recbole_gencf.training.splits import Splits
from recbole_gencf.tuning.records import Record, failure, read_record, run_key, write_record
from recbole_gencf.tuning.search import Search
from recbole_gencf.tuning.space import Draw, settings_of

log = logging.getLogger(__name__)


def validates(config: Config, splits: Splits) -> bool:
    return len(splits.parts(config)[1]) > 0 and config["eval_step"] > 0


def run_trial(
    request: Request, params: dict[str, Any], splits: Splits, on_validation: Callable[[int, float], None] | None = None
) -> tuple[Run | None, Record]:
    try:
        config = request.with_settings(**params | {"show_progress": False}).config()
        run = fit(config, splits, on_validation=on_validation)
        if run.valid_score is None:
            raise UserError("The trial was never validated.")
    except Exception as error:  # one bad point must not end the search
        return None, failure(error)
    scores = {"best_valid_score": run.valid_score, "best_valid_result": run.valid_result}
    return run, {"status": "ok", **scores, "best_epoch": run.epochs, "seconds": round(run.seconds, 3)}


class Trials:
    """The trials of one search, by number. `code` is the model's `code_digest`."""

    def __init__(self, request: Request, search: Search, splits: Splits, code: str, tool: str = "hyperopt") -> None:
        self.request, self.search, self.splits, self.config = request, search, splits, request.config()
        request.check_keys([self.config], search.space)  # a mistyped key would fail every trial
        check_split(self.config, splits.parts(self.config))
        if not validates(self.config, splits):
            raise UserError("Tuning needs validation rows, and an eval_step of 1 or more.")
        space = [(key, each.kind, each.values) for key, each in search.space.items()]
        data = splits.dataset(self.config).digest
        self.key = run_key(self.config, code, data, space, search.algo, search.defaults_first, tool)
        self.sign = -1 if self.config["valid_metric_bigger"] else 1  # turns a validation score into a loss
        self.folder: Path | None = None
        self.records: dict[int, Record] = {}
        self.pending = list(range(search.size))

    def keep_in(self, output: Path) -> None:
        """Keep trials under `output`, and take up those that are there. Failed ones stay pending."""
        self.folder = output / f"trials-{self.key}"
        self.records = {number: trial for number in self.pending if (trial := read_record(self.file(f"{number:04}")))}
        self.pending = sorted(self.pending - self.scored.keys())
        if failed := len(self.records) - len(self.scored):
            log.info(f"Trying again the trials that failed last time: {failed}.")

    def file(self, name: str) -> Path | None:
        return self.folder and self.folder / f"{name}.json"

    @property
    def scored(self) -> dict[int, Record]:
        return {number: trial for number, trial in sorted(self.records.items()) if trial["status"] != "failed"}

    def propose(self, number: int) -> Draw:
        if number in self.records:
            return self.records[number]["draw"]
        losses = [(trial["draw"], self.sign * trial["best_valid_score"]) for trial in self.scored.values()]
        return self.search.propose(number, losses)

    def record(self, number: int, draw: Draw, outcome: Record) -> None:
        trial = {"params": settings_of(self.search.space, draw), "draw": draw, **outcome}
        self.records[number] = write_record(self.file(f"{number:04}"), trial)
        self.pending.remove(number)
        if trial["status"] == "failed":
            log.warning(f"The trial {trial['params']} failed: {trial['error']}")

    @property
    def best(self) -> Record | None:
        finished = [trial for trial in self.scored.values() if trial["status"] == "ok"]
        return min(finished, key=lambda trial: self.sign * trial["best_valid_score"], default=None)

    @property
    def winner(self) -> Record:
        if self.best is None:
            raise UserError(f"No trial succeeded. The first: {self.records[0].get('error', 'it was pruned')}")
        return self.best

    @property
    def best_params(self) -> dict[str, Any]:
        return settings_of(self.search.space, self.winner["draw"])

    def run_here(self) -> Run | None:
        """Run the pending trials in this process, and return the winner's model if it is among them."""
        winner, size = None, self.search.size
        title, hidden = f"Tuning {self.config['model']}", not self.config["show_progress"]
        with tqdm(desc=title, total=size, initial=size - len(self.pending), unit="trial", disable=hidden) as bar:
            for number in list(self.pending):
                draw = self.propose(number)
                run, outcome = run_trial(self.request, settings_of(self.search.space, draw), self.splits)
                self.record(number, draw, outcome)
                if self.best is self.records[number]:
                    winner = run
                    bar.set_postfix_str(f"best {outcome['best_valid_score']:.4f}", refresh=False)
                bar.update()
        return winner
