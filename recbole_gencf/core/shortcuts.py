"""Faster ways to a definition's loss and scores, and the rule for when one steps aside."""

import inspect
import logging
import re
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from torch import nn

log = logging.getLogger(__name__)

Role = Literal["training", "scoring"]


@dataclass(frozen=True)
class Shortcuts:
    """Those of one shipped definition."""

    definition: type
    loss: Callable[..., Any]  # (model, histories) to the loss
    scorer: Callable[..., Any]  # a frozen model to its Scorer
    calls: tuple[str, ...]  # the parts that the loss runs as they are, once a user has replaced them
    sources: tuple[ModuleType, ...]  # the code that they were tested equal to
    checksum: str  # of that code, at the time


@dataclass(frozen=True)
class _Entry:
    shortcuts: Shortcuts
    parts: dict[str, Any]  # as shipped, so that even one replaced on the class itself is noticed
    forward: Any
    edited: bool


REGISTERED: dict[type, _Entry] = {}


def register(shortcuts: Shortcuts) -> None:
    definition: Any = shortcuts.definition
    edited = checksum(shortcuts.sources) != shortcuts.checksum
    REGISTERED[definition] = _Entry(
        shortcuts, dict(inspect.getmembers(definition)), definition.network_class.forward, edited
    )


def checksum(modules: Iterable[ModuleType]) -> str:
    """Of the modules' code, without comments, docstrings and spacing."""
    text = "".join(Path(str(module.__file__)).read_text(encoding="utf-8") for module in modules)
    return format(zlib.crc32(re.sub(r'(?s:""".*?""")|#.*|\s', "", text).encode()), "08x")


def _entry(model: Any) -> _Entry | None:
    return next((REGISTERED[each] for each in type(model).__mro__ if each in REGISTERED), None)


def replaced(model: Any, parts: Iterable[str]) -> list[str]:
    """Those of `parts` that are not the shipped ones."""
    entry = _entry(model)
    if entry is None:
        return []
    found = {name for name in parts if name in vars(model) or getattr(type(model), name) is not entry.parts[name]}
    if "make_network" in parts and not _is_shipped(model.network, model.network_class, entry.forward):
        found.add("make_network")
    return sorted(found)


def _is_shipped(network: Any, network_class: Any, forward: Any) -> bool:
    """The shortcuts read the layers' weights, so they would miss a layer of another kind, or a hook."""
    plain = (
        type(each) in (network_class, nn.Linear, nn.ModuleList)
        and not (each._forward_hooks or each._forward_pre_hooks or "forward" in vars(each))
        for each in network.modules()
    )
    return type(network) is network_class and network_class.forward is forward and all(plain)


def _obstacle(model: Any, entry: _Entry, role: Role) -> str | None:
    """Why the shortcut does not apply, if it does not."""
    if entry.edited:
        return f"the code of {entry.shortcuts.definition.__name__} has been edited"
    if role == "training":
        parts = {*model.training_parts, "make_network"}.difference(entry.shortcuts.calls)
    else:
        parts = set(model.scoring_parts).difference(model.unused_parts())
    return f"it has its own {' and '.join(own)}" if (own := replaced(model, parts)) else None


def find(model: Any, role: Role) -> Callable[..., Any] | None:
    """The model's shortcut for the loss or the scores, or None where the definition must run."""
    entry = _entry(model)
    if entry is None or not model.settings.shortcuts or _obstacle(model, entry, role):
        return None
    return entry.shortcuts.loss if role == "training" else entry.shortcuts.scorer


def announce(model: Any) -> None:
    """Log each shortcut that steps aside."""
    entry, name = _entry(model), type(model).__name__
    if entry is None or not model.settings.shortcuts:
        return
    for role in ("training", "scoring"):
        if why := _obstacle(model, entry, role):
            log.warning(f"{name}: the {role} shortcut steps aside, since {why}. The dense definition runs instead.")
        elif role == "training" and (own := replaced(model, entry.shortcuts.calls)):
            log.warning(
                f"{name}: the sparse input shortcut steps aside, since it has its own {' and '.join(own)}. "
                "The network's input is drawn on dense tensors instead."
            )
