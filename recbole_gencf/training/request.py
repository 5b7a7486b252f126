"""From what a user typed to a checked RecBole `Config`."""

from __future__ import annotations

import copy
import logging
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from recbole.config import Config

from recbole_gencf.data.downloads.sources import SOURCES
from recbole_gencf.errors import UserError, nearest, unknown
from recbole_gencf.host.config import literal_config
from recbole_gencf.host.names import REGISTERED, recbole_models
from recbole_gencf.models.base import HistoryRecommender
from recbole_gencf.settings.shipped import properties_folder, shipped
from recbole_gencf.settings.yaml_text import merged, read_yaml
from recbole_gencf.training.checks import check_values, known_keys

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    from_files: dict[str, Any] = field(default_factory=dict)  # an unknown key here is refused only as a near miss
    typed: dict[str, Any] = field(default_factory=dict)
    strict: bool = True  # false where the settings serve several models, and are checked against them all at once
    flags: Sequence[str] = ()  # the command's own options, which a mistyped key may have meant

    @classmethod
    def from_command_line(
        cls, model: str | None, dataset: str | None, files: str | None, settings: dict[str, Any], flags: Sequence[str]
    ) -> Request:
        names = [files] if files and Path(files).is_file() else shlex.split((files or "").replace(",", " "))
        presets = shipped("dataset") | shipped("variant")
        layers = [read_yaml(name if Path(name).is_file() else presets.get(name, name)) for name in names]
        named = {key: value for key, value in (("model", model), ("dataset", dataset)) if value is not None}
        return cls(merged(*layers), named | settings, flags=flags)

    def with_settings(self, **settings: Any) -> Request:
        return replace(self, typed=self.typed | settings)

    @property
    def given(self) -> dict[str, Any]:
        """The user's own settings, without presets and defaults."""
        return merged(self.from_files, self.typed)

    @property
    def dataset(self) -> str:
        if self.given.get("dataset") is None:
            raise UserError("Name a data set, such as --dataset=ml-100k.")
        return str(self.given["dataset"])

    def model(self) -> str:
        name, known = self.given.get("model"), [*REGISTERED, *recbole_models("general")]
        if name is None:
            raise UserError("Name a model, such as --model=FlowCF.")
        if name in recbole_models() and name not in known:
            raise UserError(f"{name} is not a general recommender. Run it with RecBole's own run_recbole.")
        if name not in known:
            raise unknown("model", str(name), known)
        return str(name)

    def config(self) -> Config:
        """Each layer overrides the one before: model defaults, commands.yaml, the preset, files, the command line."""
        model, preset_file = self.model(), shipped("dataset").get(self.dataset)
        base = merged(read_yaml(properties_folder() / "commands.yaml"), read_yaml(preset_file) if preset_file else {})
        for_model = (self.given.get("model_settings") or {}).get(self.given["model"], {})
        settings = copy.deepcopy(merged(base, for_model, self.from_files, self.typed))
        settings["model_settings"] = base["model_settings"]
        check_values(settings)
        config = literal_config(model, self.dataset, settings)
        self.check_keys([config], [*self.typed, *for_model])
        if issubclass(config.model_class, HistoryRecommender):
            config.model_class.core_class.Settings.read(config)
        _find_data(config, Path(settings.get("data_path") or "dataset"))
        return config

    def check_keys(self, configs: list[Config], typed: Iterable[str]) -> None:
        known = {key for config in configs for key in known_keys(config)}
        for key in (key.partition(".")[0] for key in typed):
            if key not in known:
                raise unknown(
                    f"{configs[0]['model']} setting" if len(configs) == 1 else "setting",
                    key,
                    sorted({*known, *self.flags}),
                )
        # A file may serve several models, and hold notes of its own.
        for key in self.from_files.keys() - known if self.strict else ():
            elsewhere = any(key in read_yaml(file) for file in shipped("model").values())
            if not elsewhere and (match := nearest(key, known, cutoff=0.85)):
                raise UserError(f"Unknown setting {key!r} in a config file. Did you mean {match!r}?")

    def announce(self) -> None:
        if self.dataset in shipped("dataset"):
            title = shipped("dataset")[self.dataset].read_text(encoding="utf-8").partition("\n")[0]
            log.info(f"Preset: {title.lstrip('# ')}")


def _find_data(config: Config, data_path: Path) -> None:
    """Point the settings at the data set's files. One that is neither there nor downloadable is refused."""
    name = config["dataset"]
    folder = (data_path / name).absolute()
    parts = [part for part in ("train", "valid", "test") if (folder / f"{name}.{part}.inter").is_file()]
    whole = (folder / f"{name}.inter").is_file()
    if whole or parts or name != "ml-100k":  # RecBole points ml-100k at its own copy
        config["data_path"] = str(folder)
    if not whole and not config["benchmark_filename"] and {"train", "test"} <= set(parts):
        config["benchmark_filename"] = parts
    if name not in ("ml-100k", *SOURCES) and not any(folder.glob("*.inter")):
        known = {*shipped("dataset"), *(file.parent.name for file in data_path.glob("*/*.inter"))}
        hint = (
            f"Did you mean {match!r}?" if (match := nearest(name, known)) else "Make one with `recbole-gencf import`."
        )
        raise UserError(f"There is no data set {name!r} in {data_path} (see --data_path). {hint}")
