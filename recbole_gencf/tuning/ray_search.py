"""The same search on Ray Tune, which runs trials side by side and prunes weak ones with ASHA."""

import json
import os
import pickle
import tempfile
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

from recbole_gencf.errors import UserError, needs_extra
from recbole_gencf.models.properties import model_defaults
from recbole_gencf.training.request import Request
from recbole_gencf.tuning.space import Space, settings_of
from recbole_gencf.tuning.trials import Trials, run_trial

# Ray reads these as it is imported. Outside a cluster it takes the loopback address for its own.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ.setdefault("RAY_CHDIR_TO_TRIAL_DIR", "0")
os.environ.setdefault("TUNE_DISABLE_AUTO_CALLBACK_LOGGERS", "1")


def _trial(point: dict[str, Any], request: Request, space: Space, pickled_splits: bytes) -> None:
    """Runs in a worker. Unpickling the arguments imports the plugin there."""
    from ray import tune

    warnings.filterwarnings("ignore", module=r"recbole\.")
    request.config()  # the data refers to the model's class, which this imports
    splits = pickle.loads(pickled_splits)
    best: list[float] = []

    def report(epoch: int, score: float) -> None:
        best[:] = [min([*best, point["sign"] * float(score)])]
        tune.report({"loss": best[0], "epoch": epoch + 1})

    _, outcome = run_trial(request, settings_of(space, point["draw"]), splits, report)
    # As text, since Ray flattens mappings.
    tune.report({"loss": best[0] if best else float("inf"), "epoch": 0, "outcome": json.dumps(outcome)})


def search_on_ray(trials: Trials, address: str | None) -> None:
    config = trials.config
    if address is None:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    with needs_extra("ray"):
        ray, tune = import_module("ray"), import_module("ray.tune")

    class Proposals(tune.search.Searcher):  # type: ignore[name-defined]
        """Hands our search's points to Ray, and records each trial as it ends."""

        def __init__(self) -> None:
            super().__init__(metric="loss", mode="min")
            self.waiting = list(trials.pending)
            self.started: dict[str, tuple[int, dict[str, float]]] = {}

        def suggest(self, trial_id: str) -> Any:
            if not self.waiting:
                return self.FINISHED
            number = self.waiting.pop(0)
            self.started[trial_id] = number, trials.propose(number)
            return {"draw": self.started[trial_id][1], "sign": trials.sign}

        def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
            if error or not result:
                outcome = {"status": "failed", "error": "The trial's worker died."}
            elif "outcome" in result:
                outcome = json.loads(result["outcome"])
            else:
                score = trials.sign * result["loss"]
                outcome = {"status": "pruned", "best_valid_score": score, "last_epoch": result["epoch"]}
            trials.record(*self.started.pop(trial_id), outcome)

        def save(self, checkpoint_path: str) -> None:
            """The trials' own files are the search's whole state."""

    if not trials.pending:
        return
    local = {"address": "local", "include_dashboard": False, "_node_ip_address": "127.0.0.1"}
    try:
        ray.init(**({"address": address} if address else local), log_to_driver=False, logging_level="error")
    except ConnectionError as error:
        raise UserError(f"Cannot reach Ray at {address}: {error}") from error
    # Workers get the prepared data through Ray's object store, and only check that the files are there.
    # They get the model's defaults too, since a worker knows of no YAML file that a notebook registered.
    defaults = {key: config[key] for key in model_defaults(config.model_class) if key != "train_neg_sample_args"}
    request = trials.request.with_settings(**defaults, data_path=str(Path(config["data_path"]).parent))
    splits = ray.cloudpickle.dumps(trials.splits)
    trainable = tune.with_parameters(_trial, request=request, space=trials.search.space, pickled_splits=splits)
    resources = {"cpu": 1, "gpu": int(config["device"].type == "cuda")}
    # The last report is at epoch 0, so it is never pruned.
    asha = tune.schedulers.ASHAScheduler("epoch", max_t=10**9, grace_period=max(1, min(10, config["epochs"] // 4)))
    try:
        with tempfile.TemporaryDirectory() as scratch:
            tune.Tuner(
                tune.with_resources(trainable, resources),
                tune_config=tune.TuneConfig(
                    metric="loss",
                    mode="min",
                    search_alg=Proposals(),
                    scheduler=asha,
                    num_samples=len(trials.pending),
                    reuse_actors=True,
                ),
                run_config=tune.RunConfig(storage_path=scratch, verbose=int(config["show_progress"])),
            ).fit()
    finally:
        ray.shutdown()
    if trials.pending:  # Ray catches Ctrl-C, and returns
        raise KeyboardInterrupt
