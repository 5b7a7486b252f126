"""Opening RecBole's checkpoints: whole, without running their code, and with their data."""

import os
import pickle
import tarfile
import zipfile
from logging import getLogger
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import recbole.data
import torch
from recbole.config import Config
from recbole.utils import ModelType, init_logger, init_seed

from recbole_gencf.core.migrations import migrate_settings
from recbole_gencf.data.limits import check_unpacked
from recbole_gencf.errors import UserError
from recbole_gencf.host.caches import without_caches
from recbole_gencf.host.config import DATA_VERSION_KEY, uses_own_parts
from recbole_gencf.host.distributed import as_single, choose_device
from recbole_gencf.host.names import is_ours
from recbole_gencf.host.unpickling import TRUST, ProjectUnpickler, Refused, TrustingUnpickler
from recbole_gencf.models.base import interaction_rows
from recbole_gencf.models.provenance import Provenance

_WRITTEN: set[tuple[int, ...]] = set()  # the fingerprints of the checkpoints that this process wrote


def _fingerprint(file: str | Path | int) -> tuple[int, ...]:
    status = os.stat(file)
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def note_as_written(file: str | Path) -> None:
    """A run may put anything in its checkpoint, and gets it back for as long as the file is untouched."""
    _WRITTEN.add(_fingerprint(file))


def _is_trusted(file: str | Path | int) -> bool:
    return os.environ.get(TRUST) == "1" or _fingerprint(file) in _WRITTEN


def read_checkpoint(file: str | Path, map_location: Any = "cpu") -> Any:
    """What the file holds, in today's format. A file from elsewhere can neither run code nor import a module."""
    with open(file, "rb") as stream:
        trusted = _is_trusted(stream.fileno())
        unpickler = TrustingUnpickler if trusted else ProjectUnpickler
        module = SimpleNamespace(__name__="pickle", Unpickler=unpickler, load=lambda part, **_: unpickler(part).load())
        try:
            _check_archive(stream, file)
            # Not `torch.load`, which projects replace to get RecBole running.
            checkpoint = torch.serialization.load(stream, map_location, module, weights_only=False)
        except (UserError, MemoryError, ImportError, torch.cuda.OutOfMemoryError):
            raise
        except Exception as error:  # a broken pickle can raise anything
            raise UserError(f"{file} is damaged, or is not a RecBole checkpoint: {error}") from error
    if isinstance(checkpoint, dict) and isinstance(checkpoint.get("config"), Config):
        _check_settings(checkpoint["config"], file, trusted)
        _migrate(checkpoint)
    return checkpoint


def _check_archive(stream: IO[bytes], file: str | Path) -> None:
    """torch reads past wrong checksums, and hands TorchScript programs and tar files to other readers."""
    start = stream.read(2)
    stream.seek(0)
    if start == b"PK":
        with zipfile.ZipFile(stream) as archive:
            members = archive.infolist()
            if any(member.filename.lower().endswith("constants.pkl") for member in members):
                raise UserError(f"{file} is a TorchScript program, not a RecBole checkpoint.")
            check_unpacked(sum(member.file_size for member in members), os.path.getsize(file), file)
            if any(member.CRC for member in members) and archive.testzip():  # torch can be told to write none
                raise zipfile.BadZipFile("a checksum is wrong.")
    elif not start.startswith(pickle.PROTO) or tarfile.is_tarfile(stream):  # a bare pickle is from torch before 1.6
        raise zipfile.BadZipFile("it does not begin as one.")
    stream.seek(0)


def _check_settings(config: Config, file: str | Path, trusted: bool) -> None:
    if not all(isinstance(vars(config).get(f"{kind}_config_dict"), dict) for kind in ("final", "external")):
        raise UserError(f"{file} is not a RecBole checkpoint: it holds no settings.")
    if trusted:
        return
    model_class = vars(config).get("model_class")
    if not (isinstance(model_class, type) and isinstance(getattr(model_class, "type", None), ModelType)):
        raise Refused("a model class that is not a RecBole model")
    names = {each.__name__ for each in model_class.__mro__}
    if "KD_DAGFM" in names and not str(config["teacher"]).isidentifier():  # that model passes it to `eval`
        raise Refused(f"the teacher {config['teacher']!r:.60}")


def _migrate(checkpoint: dict[str, Any]) -> None:
    """Bring the settings of format 1 up to date. The models rename their own weights as they load them."""
    config = checkpoint["config"]
    by_our_commands = "best_valid_result" in checkpoint and "clean_data" in config
    if uses_own_parts(config) or not (is_ours(config) or by_our_commands):
        return
    stored = config.final_config_dict
    migrated = migrate_settings(config.model_class.core_class, stored) if is_ours(config) else stored
    added = {key: migrated[key] for key in migrated.keys() - stored.keys()} | {DATA_VERSION_KEY: 1}
    stored.update(added)
    config.external_config_dict.update(added)


def stored_config(checkpoint: Any, data_path: str | Path | None = None, needs_data: bool = True) -> Config:
    """A checkpoint's settings, as our commands use them. `data_path` is the folder that holds the data set's folder."""
    config = _on_this_machine(checkpoint, data_path)
    if not uses_own_parts(config):
        config[DATA_VERSION_KEY], config["clean_data"] = 1, False  # which gives stock RecBole's split
    if needs_data:
        _require_data(config)
    return without_caches(config)


def _on_this_machine(checkpoint: Any, data_path: str | Path | None) -> Config:
    if not isinstance(checkpoint, dict) or not isinstance(checkpoint.get("config"), Config):
        raise UserError("The file is not a RecBole checkpoint: it holds no settings.")
    config = as_single(checkpoint["config"])
    if uses_own_parts(config) or not torch.cuda.is_available():
        config["device"] = choose_device(config)
    if data_path is not None:
        config["data_path"] = os.path.abspath(os.path.join(data_path, config["dataset"]))
    elif not os.path.isdir(config["data_path"]):  # the project, or RecBole with its ml-100k, may have moved
        first = config.external_config_dict.get("data_path", "dataset")
        folders = [Path(each, config["dataset"]) for each in (first, Path(recbole.__file__).parent / "dataset_example")]
        config["data_path"] = next((os.path.abspath(each) for each in folders if each.is_dir()), config["data_path"])
    return config


def _require_data(config: Config) -> None:
    if not os.path.isdir(config["data_path"]):
        raise UserError(f"The checkpoint's data set is not at {config['data_path']}. Give its place with data_path.")


def load_weights(model: Any, checkpoint: dict[str, Any]) -> None:
    """The data must be the checkpoint's, which is checked before any complaint about shapes."""
    if "provenance" in checkpoint and isinstance(getattr(model, "provenance", None), Provenance):
        model.provenance.check(checkpoint["provenance"])
    model.load_other_parameter(checkpoint.get("other_parameter"))  # where our own models check it, under any trainer
    model.load_state_dict(checkpoint["state_dict"])


def restore(model_file: str | Path, data_path: str | Path | None = None, log: bool = True) -> tuple[Any, ...]:
    """RecBole's `load_data_and_model`: (config, model, dataset, train_data, valid_data, test_data)."""
    checkpoint = read_checkpoint(model_file)
    config = _on_this_machine(checkpoint, data_path)
    trusted = _is_trusted(model_file)
    if not (trusted and (config["save_dataset"] or config["dataset_save_path"])):
        _require_data(config)
    if not trusted:
        if config["save_dataloaders"] and not uses_own_parts(config):
            getLogger(__name__).warning(f"The split is made again from the seed. {TRUST}=1 reads the saved loaders.")
        config = without_caches(config)
    init_seed(config["seed"], config["reproducibility"])
    if log:
        init_logger(config)
        getLogger().info(config)
    dataset = recbole.data.create_dataset(config)
    train_data, valid_data, test_data = recbole.data.data_preparation(config, dataset)
    init_seed(config["seed"], config["reproducibility"])
    model = config.model_class(config, train_data.dataset).to(config["device"])
    if "provenance" in checkpoint:
        model.provenance = Provenance.of(train_data.dataset, interaction_rows(train_data.dataset))
    load_weights(model, checkpoint)
    return config, model, dataset, train_data, valid_data, test_data
