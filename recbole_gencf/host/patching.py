"""The one way in which RecBole is changed: a name gets another value, for good or for the length of a call."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any

Stock = Callable[..., Any]

_ABSENT = object()
_LOCK = threading.RLock()  # two threads must not restore each other's stand-ins


def replace(owner: Any, name: str, value: Any) -> None:
    """Set `owner.name`. A module's function is also replaced in every module that has imported it."""
    current = getattr(owner, name, None)
    setattr(owner, name, value)
    if isinstance(owner, ModuleType) and callable(current):
        for module in list(sys.modules.values()):
            if type(module) is ModuleType and vars(module).get(name) is current:
                setattr(module, name, value)


def around(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Replace `owner.name` with `wrapper(stock, ...)`."""
    stock = getattr(owner, name)

    @wraps(stock)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(stock, *args, **kwargs)

    replace(owner, name, wrapped)


@contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Set `owner.name` inside the block only."""
    with _LOCK:
        before = vars(owner).get(name, _ABSENT)
        setattr(owner, name, value)
        try:
            yield
        finally:
            delattr(owner, name) if before is _ABSENT else setattr(owner, name, before)


def stand_in_module(name: str) -> ModuleType:
    """The module that `import name` gives from now on. It is empty, unless one is loaded already."""
    return sys.modules.setdefault(name, module_from_spec(ModuleSpec(name, None)))
