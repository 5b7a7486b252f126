"""The `train` command's work, in one process or as one of several."""

import json
import platform
from importlib import import_module
from pathlib import Path
from typing import Any

from recbole.config import Config

from recbole_gencf.host import distributed
from recbole_gencf.training.export import can_export, export
from recbole_gencf.training.fitting import fit, fit_again, to_test
from recbole_gencf.training.splits import Splits
from recbole_gencf.version import __version__


def train(config: Config, resume: Path | None = None) -> dict[str, Any]:
    splits = Splits()
    chosen = fit(config, splits, saved=True, resume=resume)
    tested = final = to_test(chosen, splits)
    test_result = tested.test()
    if config["train_on_all"] is True:
        final = fit_again(chosen, splits, 3)
    if final is not chosen:
        final.trainer.write_checkpoint()
    checkpoint = Path(final.trainer.saved_model_file).absolute()
    model_dir = None
    if can_export(final.model) and distributed.rank() == 0:
        model_dir = Path(config["model_dir"] or checkpoint.with_suffix("")).absolute()
        export(final.config, final.model, splits.parts(config), model_dir, config["save_histories"])
    return {
        "model": config["model"],
        "dataset": config["dataset"],
        "inference": tested.inference,
        "best_epoch": chosen.epochs,
        "best_valid_score": chosen.valid_score,
        "valid_score_bigger": config["valid_metric_bigger"],
        "best_valid_result": chosen.valid_result,
        "test_result": test_result,
        "train_seconds": round(chosen.seconds, 2),
        "checkpoint": str(checkpoint),
        "model_dir": model_dir and str(model_dir),
        "settings": plain_settings(config),
        "versions": versions(),
    }


def plain_settings(config: Config) -> dict[str, Any]:
    return json.loads(json.dumps(config.final_config_dict, default=str))


def versions() -> dict[str, str]:
    libraries = {
        name: str(import_module(name).__version__) for name in ("recbole", "torch", "numpy", "scipy", "pandas")
    }
    return {"recbole-gencf": __version__, "python": platform.python_version(), **libraries}
