"""The `tune` command's work: trials on validation data, and one test for the winner."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from tqdm import tqdm

from recbole_gencf.errors import UserError
from recbole_gencf.files import check_writable, staged
from recbole_gencf.training.records import failure, read_record, run_key, write_record
from recbole_gencf.training.request import Request
from recbole_gencf.training.run import Run, fit, to_test
from recbole_gencf.training.splits import Splits
from recbole_gencf.tuning.search import Draw, Search
from recbole_gencf.tuning.space import read_space, settings_of

Record = dict[str, Any]


@dataclass
class Tuning:
    """A search and its finished trials, by number."""

    request: Request
    search: Search
    folder: Path
    sign: int  # turns a validation score into a loss
    trials: dict[int, Record] = field(default_factory=dict)

    def file(self, number: int) -> Path:
        return self.folder / f"{number:04}.json"

    def propose(self, number: int) -> Draw:
        done = [trial for _, trial in sorted(self.trials.items()) if trial["status"] != "failed"]
        return self.search.propose(number, [(trial["draw"], self.sign * trial["best_valid_score"]) for trial in done])

    def record(self, number: int, draw: Draw, outcome: Record) -> None:
        trial = {"params": settings_of(self.search.space, draw), "draw": draw, **outcome}
        self.trials[number] = write_record(self.file(number), trial)

    @property
    def pending(self) -> list[int]:
        return [number for number in range(self.search.size) if number not in self.trials]

    @property
    def best(self) -> Record | None:
        finished = [trial for _, trial in sorted(self.trials.items()) if trial["status"] == "ok"]
        return min(finished, key=lambda trial: self.sign * trial["best_valid_score"], default=None)


def run_trial(
    request: Request, params: dict[str, Any], splits: Splits, on_validation: Callable[[int, float], None] | None = None
) -> tuple[Run | None, Record]:
    try:
        config = request.with_settings(**params, show_progress=False).config()
        run = fit(config, splits, on_validation=on_validation)
    except Exception as error:  # one bad point must not end the search
        return None, failure(error)
    scores = {"best_valid_score": run.valid_score, "best_valid_result": run.valid_result}
    return run, {"status": "ok", **scores, "best_epoch": run.epochs, "seconds": round(run.seconds, 3)}


def tune(
    request: Request,
    params_file: str | None = None,
    tool: str = "hyperopt",
    algo: str | None = None,
    max_evals: int | None = None,
    output: Path | None = None,
    ray_address: str | None = None,
) -> Record:
    config, splits = request.config(), Splits()
    space = read_space(params_file or config["model"])
    request.check_keys([config], space)  # a mistyped key would fail every trial; a bad value fails only its own
    search = Search(space, algo, max_evals, config["seed"])
    request.announce()
    if not len(splits.parts(config)[1]) or config["eval_step"] == 0:
        raise UserError("Tuning needs validation rows, and an eval_step of 1 or more.")
    key = run_key(config, list(space.items()), search.algo, tool)
    folder = output or Path(config["checkpoint_dir"], f"tune-{config['model']}-{config['dataset']}-{key[:8]}")
    check_writable(folder / "best.yaml")
    tuning = Tuning(request, search, folder / f"trials-{key}", -1 if config["valid_metric_bigger"] else 1)
    tuning.trials = {number: trial for number in range(search.size) if (trial := read_record(tuning.file(number)))}

    winner = None
    try:
        if tool == "ray":
            from recbole_gencf.tuning.ray_search import search_on_ray

            search_on_ray(tuning, config, splits, ray_address)
        else:
            winner = _search_here(tuning, splits, config["show_progress"])
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"{len(tuning.trials)} trials are kept; the same command goes on from them.") from None
    best = tuning.best
    if best is None:
        for number in tuning.trials:  # the cause is likely outside the space, so the next search tries them again
            tuning.file(number).unlink()
        raise UserError(f"No trial succeeded. The first: {tuning.trials[0].get('error', 'it was pruned')}")
    chosen = request.with_settings(**best["params"])
    with staged(folder / "best.yaml") as scratch:
        scratch.write_text(yaml.safe_dump(_settings_to_repeat(chosen), default_flow_style=None), encoding="utf-8")
    return {
        "best_params": best["params"],
        "best_valid_score": best["best_valid_score"],
        "best_valid_result": best["best_valid_result"],
        "test_result": _test_once(chosen, winner, splits, tuning.folder),
        "best_config": str((folder / "best.yaml").absolute()),
        "trials": [{k: v for k, v in trial.items() if k != "draw"} for _, trial in sorted(tuning.trials.items())],
    }


def _search_here(tuning: Tuning, splits: Splits, show_progress: bool) -> Run | None:
    """Run the pending trials, and return the winner's model if it is among them."""
    winner, size = None, tuning.search.size
    with tqdm(desc="Tuning", total=size, initial=len(tuning.trials), unit="trial", disable=not show_progress) as bar:
        for number in tuning.pending:
            draw = tuning.propose(number)
            run, outcome = run_trial(tuning.request, settings_of(tuning.search.space, draw), splits)
            tuning.record(number, draw, outcome)
            if tuning.best is tuning.trials[number]:
                winner = run
                bar.set_postfix_str(f"best {outcome['best_valid_score']:.4f}", refresh=False)
            elif run is None and show_progress:
                bar.write(f"Trial {tuning.trials[number]['params']} failed: {outcome['error']}")
            bar.update()
    return winner


def _test_once(chosen: Request, winner: Run | None, splits: Splits, folder: Path) -> dict[str, float] | None:
    config = chosen.config()
    file = folder / f"test-{run_key(config)}.json"
    stored = read_record(file) or write_record(file, {"test": to_test(winner or fit(config, splits), splits).test()})
    return stored["test"]


def _settings_to_repeat(chosen: Request) -> dict[str, Any]:
    """Everything that `train` was told, the preset included, so that the file also serves RecBole's entry points."""
    config = chosen.config()
    settings = config.external_config_dict | {key: config[key] for key in ("seed", "benchmark_filename")}
    if "data_path" in settings:
        settings["data_path"] = str(Path(settings["data_path"]).absolute())
    return {key: value for key, value in settings.items() if value is not None or key in chosen.given}
