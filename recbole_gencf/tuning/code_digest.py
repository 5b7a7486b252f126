"""A digest of the code behind a result, so that a kept result is never shown for code that has changed.

This package and RecBole count by their files, and other libraries by their versions. A user's own code also counts as
it is loaded, since a notebook's classes have no file, and a module may have been edited after it was imported.
"""

import dis
import hashlib
import re
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from functools import cache, partial
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
import recbole
import torch

from recbole_gencf.models.properties import ancestors

_PACKAGES = {"recbole_gencf": Path(__file__).parent.parent, "recbole": Path(recbole.__file__).parent}
_LIBRARIES = ("torch", "numpy", "scipy", "pandas", "scikit-learn", "implicit")  # those that compute results
_LAZY_IMPORT: Any = getattr(types, "LazyImportType", ())  # what `lazy import` binds, from Python 3.15
# What Python itself puts into a class, and may change as the class is used or moved within its file.
_BOOKKEEPING = {
    "__dict__",
    "__weakref__",
    "__doc__",
    "__firstlineno__",
    "__slotnames__",
    "__annotations__",
    "__annotations_cache__",
    "__annotate_func__",
    "_abc_impl",
}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _packages_digest() -> str:
    files = [file for folder in _PACKAGES.values() for file in sorted(folder.rglob("*.py")) if file.is_file()]
    return _digest(b"\0".join(file.read_bytes() for file in files))


_PACKAGES_AT_IMPORT = _packages_digest()  # after an edit, this process may run the old files or the new


@cache
def _versions() -> list[list[str]]:
    return [[each.version for each in distributions(name=name)] for name in _LIBRARIES]


def code_digest(model_class: type) -> str:
    """Covers this package, RecBole, `_LIBRARIES`, the class and its ancestors, and the user's code that they use."""
    classes = dict.fromkeys(parent for each in (model_class, *ancestors(model_class)) for parent in each.__mro__)
    walk = _Walk({each.__module__.partition(".")[0] for each in classes} - {"torch", *sys.stdlib_module_names})
    # A notebook may also assign its own method to a shipped class.
    patches = [[each for each in _members(owner) if walk.is_users(_module_of(each[1]))] for owner in classes]
    described = walk.describe([*classes, *patches])
    return _digest(repr([_PACKAGES_AT_IMPORT, _packages_digest(), _versions(), described]).encode())


def object_digest(value: Any) -> str:
    """For a setting that is no plain value, such as a function."""
    return _digest(repr(_Walk(set()).describe(value)).encode())


def _members(owner: type) -> list[tuple[str, Any]]:
    return [each for each in vars(owner).items() if each[0] not in _BOOKKEEPING]


def _module_of(value: Any) -> str:
    return str(getattr(getattr(value, "fget", value), "__module__", None))


class _Walk:
    """Describes objects in the same words in every process, following references through the user's code only."""

    def __init__(self, model_packages: set[str]) -> None:
        self.model_packages = model_packages | {"__main__"}  # the user's, even if they are installed
        self.seen: dict[int, tuple[int, Any]] = {}  # holds each object, so that its id is not used again

    def is_users(self, module: str, file: str | None = None) -> bool:
        package, file = module.partition(".")[0], file or getattr(sys.modules.get(module), "__file__", None)
        if package in _PACKAGES:
            return False
        if package in self.model_packages or not file:
            return package in self.model_packages
        installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
        return not installed and not file.startswith(sysconfig.get_path("stdlib"))

    def describe(self, value: Any) -> Any:
        if isinstance(value, _LAZY_IMPORT):
            value = value.resolve()
        if isinstance(value, str | bytes | int | float | None):
            return value
        if isinstance(value, tuple):
            return [self.describe(each) for each in value]
        if isinstance(value, set | frozenset):  # their order differs between processes
            return [self.describe(each) for each in sorted(value, key=repr)]
        if id(value) in self.seen:
            return "as before", self.seen[id(value)][0]
        self.seen[id(value)] = len(self.seen), value
        return self.describe(tuple(self._parts(value)))

    def _parts(self, value: Any) -> Any:
        match value:
            case list():
                return value
            case Mapping():
                return value.items()
            case type():
                own = self.is_users(value.__module__)
                members = _members(value) if own else []
                return value.__qualname__, own and (_source(value.__module__), value.__bases__), *members
            case ModuleType():
                own = self.is_users(value.__name__)
                members = [each for each in vars(value).items() if own and not each[0].startswith("__")]
                return value.__name__, own and _source(value.__name__), *members
            case FunctionType():
                return self._function_parts(value)
            case CodeType():
                return value.co_code, value.co_consts, value.co_names, value.co_varnames
            case MethodType():
                return value.__func__, value.__self__
            case staticmethod() | classmethod():
                return [value.__func__]
            case property():
                return [value.fget]
            case partial():
                return value.func, value.args, value.keywords
            case torch.Tensor():
                return [value.detach().cpu().to_dense().double().numpy()]
            case pd.DataFrame() | pd.Series():
                return [_digest(value.to_csv().encode())]
            case np.ndarray():
                return value.shape, value.tolist() if value.dtype == object else _digest(value.tobytes())
        if self.is_users(type(value).__module__) or callable(value) or hasattr(value, "func") or hasattr(value, "nnz"):
            state = getattr(value, "__dict__", None)  # of a user's object, a layer, a wrapper or a sparse matrix
            if state:
                return type(value), state
        return type(value), re.sub(r" at 0x\w+", "", repr(value))

    def _function_parts(self, function: FunctionType) -> Iterator[Any]:
        module = function.__globals__.get("__name__", "__main__")
        yield function.__qualname__, getattr(function, "__wrapped__", None)
        if not self.is_users(module):
            return
        yield _source(module), function.__code__, function.__defaults__, function.__kwdefaults__
        yield from (cell.cell_contents for cell in function.__closure__ or () if cell != type(cell)())
        for step in _steps(function.__code__):
            if step.opname == "LOAD_GLOBAL":
                yield function.__globals__.get(step.argval)
            elif step.opname == "IMPORT_NAME":  # inside the function, so perhaps not loaded yet
                yield self._unloaded_source(step.argval or function.__globals__.get("__package__") or "")

    def _unloaded_source(self, module: str) -> str | None:
        package = module.partition(".")[0]
        spec = find_spec(package) if package not in ("", "__main__") else None
        if spec is None or not self.is_users(package, spec.origin if spec.has_location else None):
            return None
        folders = spec.submodule_search_locations or ()
        files = [file for folder in folders for file in sorted(Path(folder).rglob("*.py"))] or [Path(str(spec.origin))]
        return _digest(b"\0".join(file.read_bytes() for file in files))


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _steps(inner)


def _source(module: str) -> str | None:
    """A script's file is left out: it also holds the call to `compare`, whose arguments may change."""
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    return _digest(file.read_bytes()) if module != "__main__" and file.is_file() else None
