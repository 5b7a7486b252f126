"""Settings as YAML, from files and from the command line. Nothing is evaluated as Python."""

import re
from pathlib import Path
from typing import Any

import yaml

from recbole_gencf.errors import UserError

_TEXT_KEYS = re.compile(r"model|dataset|gpu_id|.*(_path|_dir|_name|_num_interval|_FIELD|_separator)")


class _Loader(yaml.SafeLoader):
    """Reads `1e-3` as a number and `None` as nothing, as RecBole's users expect, and leaves dates as text."""


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^[-+]?[\d.]*\d[eE][-+]?\d+$"), "-+.0123456789")
_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("^None$"), "N")
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def read_yaml(file: str | Path) -> dict[str, Any]:
    try:
        settings = yaml.load(Path(file).read_bytes(), _Loader)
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
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError):
        return text


def merged(*layers: dict[str, Any]) -> dict[str, Any]:
    """Later layers win. `a.b` is the key `b` of the mapping `a`; `eval_args` merges, so its mode leaves its split."""
    settings: dict[str, Any] = {}
    for key, value in (item for layer in layers for item in layer.items()):
        outer, _, inner = key.partition(".")
        if inner or (key == "eval_args" and isinstance(value, dict)):
            before = settings[outer] if isinstance(settings.get(outer), dict) else {}
            value = merged(before, {inner: value} if inner else value)
        settings[outer] = value
    return settings
