"""Going back to a checkpoint: its settings, and which of them may change."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from recbole.config import Config

from recbole_gencf.errors import UserError
from recbole_gencf.host.checkpoints import read_checkpoint, stored_config
from recbole_gencf.settings.model_names import names_a_class, short_name
from recbole_gencf.settings.options import OPTIONS
from recbole_gencf.settings.yaml_text import plain
from recbole_gencf.training.model_choice import recbole_class
from recbole_gencf.training.request import DERIVED, Request
from recbole_gencf.training.sources import IN_MEMORY


def with_checkpoint(request: Request, file: Path) -> Request:
    """The request, on top of the checkpoint's settings."""
    if not file.is_file():
        raise UserError(f"There is no checkpoint {file}.")
    if named := request.named_model:
        recbole_class(named)  # a checkpoint finds only the classes that the user has named
    config = stored_config(read_checkpoint(file), request.given.get("data_path"), needs_data=False)
    if names_a_class(config["model"]):
        raise UserError(f"{file} names code as its model, which no checkpoint of ours does.")
    if named and short_name(named) != config["model"]:
        raise UserError(f"{file} holds {config['model']}, not {short_name(named)}.")
    if request.data is not None and config["dataset"] != IN_MEMORY:
        raise UserError(f"{file} was trained on the data set {config['dataset']!r}. Give no data with it.")
    # RecBole's own entry points know none of these, and learn from the training rows alone.
    delivery = {key: OPTIONS[key].default for key in ("nproc", "save_histories")} | {"train_on_all": False}
    stored = {key: value for key, value in config.final_config_dict.items() if key not in (*DERIVED, "worker")}
    stored["data_path"] = str(Path(config["data_path"]).parent)
    if config["train_neg_sample_args"]["distribution"] == "none":  # RecBole writes this form, and reads only None
        stored["train_neg_sample_args"] = None
    return replace(request, stored=delivery | stored, inputs=(*request.inputs, file))


def check_changes(request: Request, config: Config, may_change: Callable[[str], bool]) -> None:
    """Refuse the user's settings that differ from the checkpoint's, unless they may."""
    stored = request.stored or {}
    for key in request.given:
        if not may_change(key) and plain(config[key]) != plain(stored.get(key)):
            raise UserError(f"The checkpoint was trained with {key}={stored.get(key)}. Leave it so, or train anew.")


def earlier_checkpoint(request: Request, file: Path, kind: Literal["first", "tested"]) -> Path:
    """That of the best validated epoch or of the tested weights, given one that the run wrote after it."""
    name = (request.stored or {}).get(f"{kind}_checkpoint")
    if name in (None, file.name) or not file.with_name(Path(name).name).is_file():
        raise UserError(
            f"{file} has learned from held-out rows. Use its run's {kind} checkpoint{f', {name}' if name else ''}."
        )
    return file.with_name(Path(name).name)
