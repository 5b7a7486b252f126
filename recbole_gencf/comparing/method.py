"""How a comparison was made, so that its report stands alone."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import recbole
from recbole.config import Config

from recbole_gencf.comparing.outcome import Outcome
from recbole_gencf.comparing.study import Entry, Study, StudySource
from recbole_gencf.comparing.tables import Table, as_typed, listed
from recbole_gencf.models.base import HistoryRecommender
from recbole_gencf.models.properties import model_defaults
from recbole_gencf.settings.model_names import short_name
from recbole_gencf.settings.options import OPTIONS, keys_affecting
from recbole_gencf.settings.shipped import properties_folder
from recbole_gencf.settings.yaml_text import merged, plain, read_yaml
from recbole_gencf.training.checks import reads_key
from recbole_gencf.training.pipeline import versions
from recbole_gencf.training.request import Request

_TRAINING = ["learner", "learning_rate", "weight_decay", "train_batch_size", "epochs", "eval_step", "stopping_step"]


def protocol_table(outcomes: list[Outcome]) -> Table:
    """A row for each way in which the data was filtered, split and scored. Most studies have one."""
    models: dict[tuple[str, ...], list[str]] = {}
    for each in (each for each in outcomes if each.done):
        protocol, _, sizes = each.protocol.partition("\n")
        rows = " / ".join(f"{count:,}" for count in each.done[0]["split_sizes"])
        models.setdefault((protocol, sizes, rows, _epoch_choice(each)), []).append(each.name)
    header = ["models", "protocol", "data", "training / validation / test rows, first seed", "epoch chosen"]
    return Table(header, [["all" if len(models) == 1 else "; ".join(names), *row] for row, names in models.items()])


def _epoch_choice(outcome: Outcome) -> str:
    config = outcome.config
    if outcome.done[0]["valid_score"] is None:
        return "the last, with no validation"
    sample = f" on at most {config['valid_users']:,} users" if config["valid_users"] else ""
    goes_on = config["refit"] == "auto" and issubclass(config.model_class, HistoryRecommender)
    refit = f", then trained {'further' if goes_on else 'again'} with the validation rows" * outcome.done[0]["refitted"]
    return f"by validation {config['valid_metric']}{sample}{refit}"


def settings_table(outcomes: list[Outcome]) -> Table:
    rows = []
    for each in outcomes:
        seeds = ", ".join(str(run["seed"]) for run in each.done)
        hardware = "; ".join(dict.fromkeys(run["hardware"] for run in each.done))
        settings = listed({key: each.config[key] for key in _model_keys(each.config)} | each.best_params)
        rows.append([each.name, each.config["model"], seeds, hardware, settings])
    libraries = ", ".join(f"{name} {version}" for name, version in versions().items())
    notes = ["~ is no value: the part is off, or the model works the value out.", f"Versions: {libraries}."]
    return Table(["model", "class", "seeds", "hardware", "settings"], rows, notes=notes)


def _model_keys(config: Config) -> list[str]:
    """The model's own settings, and those of training unless it fits itself as it is built. Rare ones count if set."""
    folder = Path(recbole.__file__).with_name("properties") / "model"
    files = [folder / f"{each.__name__}.yaml" for each in config.model_class.__mro__]
    defaults = merged(*(read_yaml(file) for file in files if file.is_file()), model_defaults(config.model_class))
    unlisted = [key for key in config.external_config_dict if reads_key(config.model_class, key)]
    own = [key for key in (*defaults, *unlisted) if key not in (*OPTIONS, "model", "dataset")]
    rare = [key for key in keys_affecting("training") if key in config.external_config_dict and key != "refit"]
    trains = config["MODEL_TYPE"].name != "TRADITIONAL"
    return list(dict.fromkeys([*own, *(_TRAINING + rare if trains else ())]))


def invocation(request: Request, study: Study, source: StudySource | None, **options: Any) -> str:
    """The command that repeats the comparison, or the call if it took something that only Python can give."""
    models = [entry.file or (None if entry.tuned else entry.model) for entry in study.entries]
    files = [_as_named(file) for file in request.inputs if not (request.data and file == request.data.file)]
    if request.data is not None or isinstance(source, Mapping) or any(isinstance(each, type | None) for each in models):
        return _call(request, study, {"study": source, "config_files": files or None, **options})
    flags = {"models": None if source else ",".join(map(str, models)), "study": source}
    flags |= {"config_files": shlex.join(files) or None, **options}
    flags |= {key: value if isinstance(value, str) else as_typed(value) for key, value in request.typed.items()}
    words = [f"--{key}={value}" for key, value in flags.items() if value is not None]
    return shlex.join(["recbole-gencf", "compare", *words, "--output=report"])


def _as_named(file: Path) -> str:
    return file.stem if file.is_relative_to(properties_folder()) else str(file)


def _call(request: Request, study: Study, options: dict[str, Any]) -> str:
    """A table, a class and a search's result stand by name: the caller holds them."""
    words, typed = [], dict(request.typed)
    if request.data is not None:
        words.append(repr(str(request.data.file)) if request.data.file else "data")
        del typed["dataset"]
    if options["study"] is None:
        words.append(f"models=[{', '.join(map(_in_python, study.entries))}]")
    given = {key: value for key, value in options.items() if value is not None} | typed
    words += [
        f"{key}={value!r}" if key.isidentifier() else f"**{ {key: value} }" for key, value in plain(given).items()
    ]
    return f"recbole_gencf.compare({', '.join(words)}, output='report')"


def _in_python(entry: Entry) -> str:
    if entry.tuned:
        return repr(str(entry.file)) if entry.file else f"tuned_{short_name(entry.model)}"
    return entry.model.__name__ if isinstance(entry.model, type) else repr(entry.model)
