"""Opening RecBole's checkpoints without running the code that a pickle can carry."""

import os
import pickle
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import recbole
import torch
import yaml
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.utils import get_model, init_logger, init_seed

from recbole_gencf.errors import UserError
from recbole_gencf.host.distributed import as_single, choose_device
from recbole_gencf.host.names import REGISTERED, recbole_models

TRUST = "RECBOLE_GENCF_TRUST_CHECKPOINTS"

_DATA = re.compile(  # what builds tensors, arrays and plain values, and does nothing else
    r"collections\.OrderedDict|builtins\.(set|frozenset|slice|range|complex)"
    r"|torch\.(Size|device|b?float\d+|u?int\d+|bool)|torch\.serialization\._get_layout"
    r"|torch\._utils\._rebuild_(tensor_v[23]|parameter|sparse_tensor)"
    r"|numpy\.(ndarray|dtype|matrix)|numpy\._?core\.multiarray\.(_reconstruct|scalar)"
    r"|scipy\.sparse\._?(csr|csc|coo|lil)\.(csr|csc|coo|lil)_(matrix|array)"
    r"|recbole\.utils\.enum_type\.(ModelType|InputType|EvaluatorType)"
)


class _StoredConfig:
    """Receives a `Config`'s attributes. The real class could be called by the pickle, and it evaluates strings."""


@dataclass(frozen=True)
class _StoredClass:
    """A class's name. The pickle cannot call it."""

    name: str


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        path = f"{module}.{name}"
        if _DATA.fullmatch(path):
            return super().find_class(module, name)
        if path == "recbole.config.configurator.Config":
            return _StoredConfig
        recbole_model = module.startswith("recbole.model.") and name in recbole_models()
        if recbole_model or name in REGISTERED or path == "yaml.loader.FullLoader":
            return _StoredClass(name)
        raise UserError(
            f"The checkpoint refers to {path}, which could run code. If that is your model's class, call "
            f"recbole_gencf.register on it first. Otherwise, if you trust the file, set {TRUST}=1."
        )


def read_checkpoint(file: str | Path, map_location: Any = "cpu") -> Any:
    if os.environ.get(TRUST) == "1":
        return torch.load(file, map_location=map_location, weights_only=False)
    try:
        with zipfile.ZipFile(file) as archive:
            # torch.load hands an archive with this member to TorchScript, past any unpickler.
            if any(name.lower().endswith("constants.pkl") for name in archive.namelist()):
                raise UserError(f"{file} is a TorchScript program, not a RecBole checkpoint.")
        safe_pickle = SimpleNamespace(__name__="pickle", Unpickler=_Unpickler, load=lambda f, **_: _Unpickler(f).load())
        checkpoint = torch.load(file, map_location=map_location, weights_only=False, pickle_module=safe_pickle)
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, EOFError, TypeError) as error:
        raise UserError(f"{file} is damaged, or is not a RecBole checkpoint: {error}") from error
    if isinstance(checkpoint, dict) and isinstance(checkpoint.get("config"), _StoredConfig):
        stored, config = vars(checkpoint["config"]), Config.__new__(Config)
        model_class = get_model(stored["model_class"].name)
        vars(config).update(stored, model_class=model_class, yaml_loader=yaml.FullLoader)
        checkpoint["config"] = config
    return checkpoint


def stored_config(checkpoint: Any, data_path: str | Path | None = None, needs_data: bool = True) -> Config:
    """A checkpoint's settings, fitted to this machine. `data_path` is the folder that holds the data set's folder."""
    if not isinstance(checkpoint, dict) or "config" not in checkpoint:
        raise UserError("The file is not a RecBole checkpoint: it holds no settings.")
    config = as_single(checkpoint["config"])
    config["device"] = choose_device(config)
    if data_path is not None:
        config["data_path"] = os.path.abspath(os.path.join(data_path, config["dataset"]))
    elif not os.path.isdir(config["data_path"]):  # the project, or RecBole with its ml-100k, may have moved
        config["data_path"] = _moved_data_path(config)
    if needs_data and not os.path.isdir(config["data_path"]):
        raise UserError(f"The checkpoint's data set is not at {config['data_path']}. Give its place with data_path.")
    return config


def _moved_data_path(config: Config) -> str:
    places = [
        config.external_config_dict.get("data_path", "dataset"),
        Path(recbole.__file__).parent / "dataset_example",
    ]
    found = [os.path.abspath(folder) for place in places if (folder := Path(place, config["dataset"])).is_dir()]
    return found[0] if found else config["data_path"]


def load_weights(model: Any, checkpoint: dict[str, Any]) -> None:
    # Our models check here that the data is the checkpoint's, which must come before any complaint about shapes.
    model.load_other_parameter(checkpoint.get("other_parameter"))
    model.load_state_dict(checkpoint["state_dict"])


def restore(file: str | Path, data_path: str | Path | None = None, log: bool = True) -> tuple[Any, ...]:
    """RecBole's `load_data_and_model`: (config, model, dataset, train_data, valid_data, test_data)."""
    checkpoint = read_checkpoint(file)
    config = stored_config(checkpoint, data_path)
    init_seed(config["seed"], config["reproducibility"])
    if log:
        init_logger(config)
    dataset = create_dataset(config)
    train_data, valid_data, test_data = data_preparation(config, dataset)
    init_seed(config["seed"], config["reproducibility"])
    model = config.model_class(config, train_data.dataset).to(config["device"])
    load_weights(model, checkpoint)
    return config, model, dataset, train_data, valid_data, test_data
