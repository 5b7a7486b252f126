"""How a comparison was made, so that its report stands alone."""

import shlex
from collections.abc import Mapping
from typing import Any

import yaml
from recbole.config import Config

from recbole_gencf.comparing.outcome import Outcome
from recbole_gencf.comparing.study import Study, StudySource
from recbole_gencf.comparing.tables import Table
from recbole_gencf.models.properties import model_defaults
from recbole_gencf.settings.options import OPTIONS
from recbole_gencf.training.pipeline import versions
from recbole_gencf.training.request import Request

_TRAINING = ["learner", "learning_rate", "weight_decay", "train_batch_size", "epochs", "eval_step", "stopping_step"]


def protocol_table(outcomes: list[Outcome]) -> Table:
    """A row for each way in which the data was filtered, split and scored. Most studies have one."""
    models: dict[tuple[str, ...], list[str]] = {}
    for each in (each for each in outcomes if each.done):
        protocol, _, sizes = each.protocol.partition("\n")
        chosen = f"by validation {each.config['valid_metric']}"
        chosen += ", then trained again with the validation rows" * bool(each.config["refit"])
        rows = " / ".join(f"{count:,}" for count in each.done[0]["split_sizes"])
        models.setdefault((protocol, sizes, rows, chosen), []).append(each.name)
    header = ["models", "protocol", "data", "training / validation / test rows, first seed", "epoch chosen"]
    return Table(header, [["all" if len(models) == 1 else "; ".join(names), *row] for row, names in models.items()])


def settings_table(outcomes: list[Outcome]) -> Table:
    rows = []
    for each in outcomes:
        seeds = ", ".join(str(run["seed"]) for run in each.done)
        settings = ", ".join(f"{key}={_as_typed(each.config[key])}" for key in _model_keys(each.config))
        rows.append([each.name, each.config["model"], seeds, str(each.config["device"]), settings])
    libraries = ", ".join(f"{name} {version}" for name, version in versions().items())
    return Table(["model", "class", "seeds", "device", "settings"], rows, notes=[f"Versions: {libraries}."])


def _model_keys(config: Config) -> list[str]:
    """The model's own settings, and those of training unless it fits itself as it is built."""
    own = [
        key for key in (*config.parameters.get("Model", ()), *model_defaults(config.model_class)) if key not in OPTIONS
    ]
    trains = config["MODEL_TYPE"].name != "TRADITIONAL"
    return list(dict.fromkeys([*own, *(_TRAINING if trains else ())]))


def _as_typed(value: Any) -> str:
    return yaml.dump(value, default_flow_style=True, width=10**6).removesuffix("...\n").strip()


def command_line(request: Request, study: Study, source: StudySource | None, **options: Any) -> str | None:
    """The command that repeats the comparison. None if it took something that only Python can give."""
    models = [entry.file or (None if entry.tuned else entry.model) for entry in study.entries]
    if request.data is not None or isinstance(source, Mapping) or any(isinstance(each, type | None) for each in models):
        return None
    flags = {"models": None if source else ",".join(map(str, models)), "study": source}
    flags |= {"config_files": shlex.join(map(str, request.inputs)) or None, **options}
    flags |= {key: value if isinstance(value, str) else _as_typed(value) for key, value in request.typed.items()}
    words = [f"--{key}={value}" for key, value in flags.items() if value is not None]
    return shlex.join(["recbole-gencf", "compare", *words, "--output=report"])
