"""What a user asked for, and the one place where it becomes a checked RecBole `Config`."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from recbole.config import Config

from recbole_gencf.errors import UserError, nearest
from recbole_gencf.host.config import literal_config
from recbole_gencf.models.base import HistoryRecommender
from recbole_gencf.models.properties import lineage, model_defaults
from recbole_gencf.settings.model_names import short_name
from recbole_gencf.settings.options import OPTIONS, command_defaults, keys_affecting
from recbole_gencf.settings.shipped import shipped
from recbole_gencf.settings.yaml_text import merged, plain, read_yaml
from recbole_gencf.training.checks import check_values, known_keys, reads_key, refuse_unknown
from recbole_gencf.training.model_choice import DEFAULT_MODEL, inherited_defaults, recbole_class, reference
from recbole_gencf.training.sources import IN_MEMORY, GivenData, locate

Layer = dict[str, Any]
ConfigFiles = str | os.PathLike | Sequence[str | os.PathLike] | None

# What the models of one comparison must share.
PROTOCOL = {"dataset", "data_path", *keys_affecting("rows", "split", "metrics")} - {"eval_batch_size"}
# RecBole works these out for each run. Given a local_rank, it would wait for other processes.
DERIVED = {
    "device",
    "local_rank",
    "single_spec",
    "world_size",
    "MODEL_TYPE",
    "valid_neg_sample_args",
    "test_neg_sample_args",
}


@dataclass(frozen=True)
class Request:
    command: str = "train"
    typed: Layer = field(default_factory=dict)  # from the command line or a call; an unknown key here is refused
    files: tuple[Layer, ...] = ()  # an unknown key here is refused only as a near miss
    data: GivenData | None = None  # in place of a data set's files
    titles: dict[str, str] | None = None  # in place of the data's own
    inputs: tuple[Path, ...] = ()  # the files that were read, which no output may replace
    stored: Layer | None = None  # a checkpoint's settings, in place of the defaults and the preset
    models: tuple[str, ...] = ()  # all that these settings serve, if they are several
    arguments: tuple[str, ...] = ()  # the command's own, which a mistyped key may have meant

    @classmethod
    def of(
        cls,
        command: str,
        *,
        model: str | type | None = None,
        dataset: str | None = None,
        config_files: ConfigFiles = None,
        data: GivenData | None = None,
        titles: Any = None,
        settings: Layer | None = None,
        arguments: Iterable[str] = (),
    ) -> Request:
        if data is not None and dataset not in (None, IN_MEMORY):
            raise UserError("Give either data or dataset, not both.")
        named = {"model": model, "dataset": dataset if data is None else IN_MEMORY}
        typed = {key: value for key, value in named.items() if value is not None} | plain(settings or {})
        for key in merged(typed):
            if key in OPTIONS and command not in OPTIONS[key].commands:
                raise UserError(f"{key} belongs to `{OPTIONS[key].commands[0]}`. Leave it out of `{command}`.")
        paths = _config_paths(config_files)
        inputs = (*paths, *(Path(file) for file in (data and data.file, titles) if isinstance(file, str | os.PathLike)))
        if titles is not None:
            from recbole_gencf.data.titles import read_titles  # slow to import

            titles = read_titles(titles)
        return cls(command, typed, tuple(map(read_yaml, paths)), data, titles, inputs, arguments=tuple(arguments))

    def with_settings(self, **settings: Any) -> Request:
        return replace(self, typed=self.typed | plain(settings))

    def among(self, models: Iterable[str | type]) -> Request:
        """The request of a comparison, where a config file that names one of `models` is that model's alone."""
        return replace(self, models=tuple(map(short_name, models)))

    @property
    def named_model(self) -> str | type | None:
        in_files = {str(file["model"]) for file in self.files if file.get("model")}
        if not self.typed.get("model") and len(in_files) > 1:
            raise UserError(
                f"The config files name the models {' and '.join(sorted(in_files))}. Choose one with --model."
            )
        return self.typed.get("model") or next(iter(in_files), None)

    @property
    def model(self) -> str | type:
        return self.named_model or (self.stored or {}).get("model") or DEFAULT_MODEL

    @property
    def model_class(self) -> Any:
        return recbole_class(self.model)

    @property
    def model_reference(self) -> str:
        """What `--model` takes for this model."""
        return reference(self.model)

    @property
    def given(self) -> Layer:
        """The user's own settings for this model, without presets and defaults."""
        return merged(*self._layers())

    def _layers(self) -> list[Layer]:
        """The files and what was typed. Another model's file says only how the data is read, split and scored."""
        named = {short_name(file["model"]) for file in self.files if file.get("model")}
        others = (named if len(named) > 1 else named & set(self.models)) - {short_name(self.model)}
        foreign = [file for file in self.files if short_name(file.get("model", "")) in others]
        protocols = [{key: file[key] for key in file if key.partition(".")[0] in PROTOCOL} for file in foreign]
        return [*protocols, *(file for file in self.files if file not in foreign), self.typed]

    def config(self) -> Config:
        """Later layers win: RecBole's and the model's defaults, the commands', the preset, files, what was typed."""
        model_class, given = self.model_class, self.given
        dataset = (self.stored or {}).get("dataset") if given.get("dataset") is None else str(given["dataset"])
        if dataset is None:
            raise UserError("Name a data set, such as --dataset=ml-100k. From Python, you may give data instead.")
        below = self.stored or merged(inherited_defaults(model_class), command_defaults(), _preset(dataset, self.data))
        own = {} if self.stored else _own_settings(model_class, below, given)
        settings = plain(merged(below, own, *self._layers())) | {"model": model_class.__name__, "dataset": dataset}
        check_values(settings, [*own, *given])
        settings = {key: value for key, value in settings.items() if key not in DERIVED}
        if not self.stored:
            settings["split_by"] = _split_by(settings)
        config = literal_config(model_class, dataset, settings)
        if not self.models:
            self.check_keys([config], self.typed)
        if issubclass(model_class, HistoryRecommender):
            model_class.core_class.Settings.read(config)
        locate(config, Path(settings.get("data_path") or "dataset"), self.data)
        return config

    def check_keys(self, configs: list[Config], keys: Iterable[str]) -> None:
        """Refuse those of `keys` that no model has, and the near misses in files and in `model_settings`."""
        refuse_unknown(configs, keys, self.arguments)
        by_model = self.given.get("model_settings") or {}
        for config in configs if by_model else ():
            refuse_unknown([config], [key for name in lineage(config.model_class) for key in by_model.get(name, {})])
        # A file may serve several models, and hold notes of its own.
        known = {key for config in configs for key in known_keys(config)}
        if strange := merged(*self.files).keys() - known - DERIVED - (self.stored or {}).keys():
            strange -= {key for file in shipped("model").values() for key in read_yaml(file)}
        for key in sorted(strange):
            match = nearest(key, known, cutoff=0.85)
            if match and not any(reads_key(config.model_class, key) for config in configs):
                raise UserError(f"Unknown setting {key!r} in a config file. Did you mean {match!r}?")


def _config_paths(files: ConfigFiles) -> list[Path]:
    """Each is a file, or the name of a preset or a variant. One text may list several."""
    if isinstance(files, str) and not os.path.isfile(files):
        try:
            files = shlex.split(files.replace(",", " "))
        except ValueError:
            raise UserError(f"Cannot read {files}: there is no such file.") from None
    names = [files] if isinstance(files, str | os.PathLike) else files or []
    presets = shipped("dataset") | shipped("variant")
    return [Path(name if os.path.isfile(name) else presets.get(str(name), name)) for name in names]


def _preset(dataset: str, data: GivenData | None) -> Layer:
    if data is not None:
        return {"load_col": {"inter": list(data.likes.columns)}}
    file = shipped("dataset").get(dataset)
    return read_yaml(file) if file else {}


def _split_by(settings: Layer) -> str:
    """`auto` gives way to the split of a preset or of `eval_args`. Whether the data has times is seen later."""
    if settings["test_from"] is not None:
        if settings["split_by"] == "random":
            raise UserError("test_from cuts by time, and split_by=random does not. Leave one of them out.")
        return "time"
    has_split = settings["dataset"] in shipped("dataset") or (settings.get("eval_args") or {}).keys() - {"mode"}
    return "random" if settings["split_by"] == "auto" and has_split else settings["split_by"]


def _own_settings(model_class: type, below: Layer, given: Layer) -> Layer:
    """The keys that the user's `model_settings` give this model. Being the user's, they win over the preset."""
    by_model = OPTIONS["model_settings"].rule("model_settings", given.get("model_settings")) or {}
    keys = {key for name in lineage(model_class) for key in by_model.get(name, {})}
    if not keys:
        return {}
    defaults = model_defaults(model_class, merged(below, {"model_settings": by_model})["model_settings"])
    return merged({key: defaults[key] for key in sorted(keys)})
