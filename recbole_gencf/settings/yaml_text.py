"""Settings as YAML, from files and from the command line. Nothing is evaluated as Python."""

import copy
import os
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from recbole_gencf.errors import UserError

# The limits hold for the document with every alias written out.
MAX_BYTES, MAX_VALUES, MAX_DEPTH = 1_000_000, 50_000, 30

_TEXT_KEYS = re.compile(r"model|dataset|gpu_id|.*(_path|_dir|_name|_num_interval|_FIELD|_separator)")


class _PastLimit(Exception):
    pass


class _Extent(NamedTuple):
    characters: int
    values: int
    depth: int


class _Loader(yaml.SafeLoader):
    """Reads `1e-3` as a number and `None` as nothing, as RecBole's users expect, and leaves dates as text."""

    def __init__(self, text: str | bytes) -> None:
        super().__init__(text)
        self.extents: dict[yaml.Node, _Extent] = {}  # of the finished nodes
        self.depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        is_alias = self.check_event(yaml.AliasEvent)
        self.depth += 1
        _check(_Extent(0, len(self.extents), self.depth))
        node: Any = super().compose_node(parent, index)
        self.depth -= 1
        if not is_alias:
            self.extents[node] = _check(self._extent(node))
        elif node not in self.extents:
            raise _PastLimit("refers to itself")
        return node

    def _extent(self, node: yaml.Node) -> _Extent:
        if isinstance(node, yaml.ScalarNode):
            return _Extent(len(node.value), 1, 1)
        is_mapping = isinstance(node, yaml.MappingNode)
        children = [child for pair in node.value for child in pair] if is_mapping else node.value
        characters, values, depths = zip((0, 1, 0), *(self.extents[child] for child in children), strict=True)
        return _Extent(sum(characters), sum(values), max(depths) + 1)


def _check(extent: _Extent) -> _Extent:
    if extent.characters > MAX_BYTES:
        raise _PastLimit(f"is larger than the limit of {MAX_BYTES:,} bytes")
    if extent.values > MAX_VALUES:
        raise _PastLimit(f"holds more than the limit of {MAX_VALUES:,} values")
    if extent.depth > MAX_DEPTH:
        raise _PastLimit(f"is nested deeper than the limit of {MAX_DEPTH} levels")
    return extent


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^[-+]?[\d.]*\d[eE][-+]?\d+$"), "-+.0123456789")
_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("^None$"), "N")
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


@lru_cache(maxsize=64)  # the same property files are read for every run and trial
def _parsed(text: str | bytes) -> Any:
    return yaml.load(text, _Loader)


def _load(text: str | bytes, source: object) -> Any:
    try:
        _check(_Extent(len(text), 0, 0))
        return copy.deepcopy(_parsed(text))
    except _PastLimit as limit:
        raise UserError(f"{source} {limit}.") from None


def read_yaml(file: str | Path) -> dict[str, Any]:
    try:
        with open(file, "rb") as stream:
            settings = _load(stream.read(MAX_BYTES + 1), file)
    except UserError:
        raise
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(settings, dict | None):
        raise UserError(f"{file} must hold lines of the form 'key: value'.")
    return {str(key): value for key, value in (settings or {}).items()}


def parse_value(key: str, text: str) -> Any:
    """The value of `--key=text`. What is not valid YAML, such as `[4,inf)`, stays text."""
    if _TEXT_KEYS.fullmatch(key) and text not in ("~", "None"):
        return text
    try:
        return _load(text, f"--{key}")
    except UserError:
        raise
    except (yaml.YAMLError, ValueError):
        return text


def plain(value: Any, depth: int = 0) -> Any:
    """A copy of a value from Python, as YAML would have given it: paths are text, and tuples and arrays are lists."""
    if depth > MAX_DEPTH:
        raise UserError(f"A setting is nested deeper than the limit of {MAX_DEPTH} levels.")
    if isinstance(value, Mapping):
        return {key: plain(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(each, depth + 1) for each in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value


def merged(*layers: dict[str, Any]) -> dict[str, Any]:
    """Later layers win. `a.b` is the key `b` of the mapping `a`.

    `eval_args` merges, so its mode leaves its split, and so does `model_settings`, for each model.
    """
    settings: dict[str, Any] = {}
    for key, value in (item for layer in layers for item in layer.items()):
        if str(key).count(".") > MAX_DEPTH:
            raise UserError(f"The key {key[:40]}... is nested deeper than the limit of {MAX_DEPTH} levels.")
        outer, _, inner = str(key).partition(".")
        before = settings[outer] if isinstance(settings.get(outer), dict) else {}
        if inner:
            value = merged({} if outer == "split" else before, {inner: value})  # a split is of one kind
        elif key == "eval_args" and isinstance(value, dict):
            value = merged(before, value)
        elif key == "model_settings" and isinstance(value, dict):
            value = before | {
                name: merged(before[name], own) if isinstance(before.get(name), dict) and isinstance(own, dict) else own
                for name, own in value.items()
            }
        settings[outer] = value
    return settings
