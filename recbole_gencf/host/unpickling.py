"""Unpickling a checkpoint without running code or importing modules that it names.

The pickle may call only what builds plain data. Any other class reaches it as a stand-in, which makes a bare instance
for the stored attributes: the real one could do anything when called, and `Config` even evaluates strings.
"""

import pickle
import re
import sys
from enum import Enum
from pathlib import Path
from types import FunctionType
from typing import Any

import yaml
from recbole.config import Config
from recbole.model.abstract_recommender import AbstractRecommender
from recbole.utils import get_model
from torch import nn

from recbole_gencf.errors import UserError
from recbole_gencf.host.names import REGISTERED, recbole_models

TRUST = "RECBOLE_GENCF_TRUST_CHECKPOINTS"

_DATA = re.compile(
    r"""(builtins|__builtin__)\.(bool|int|long|float|complex|str|bytearray|tuple|list|dict|set|frozenset|slice|x?range)
    | _codecs\.encode | copy_?reg\._reconstructor | collections\.(OrderedDict|defaultdict|Counter|deque)
    | pathlib(\._local)?\.(Pure)?(Posix|Windows)Path | datetime\.(date|time|datetime|timedelta|timezone)
    | decimal\.Decimal | fractions\.Fraction | argparse\.Namespace | types\.SimpleNamespace
    | torch\.(Size|device|b?float\d+|u?int\d+|bool) | torch\.serialization\._get_layout
    | torch\._utils\._rebuild_(tensor_v[23]|parameter|sparse_tensor)
    | numpy\.(ndarray|dtype|matrix|float\d+|u?int\d+) | numpy\._?core\.multiarray\.(_reconstruct|scalar)
    | scipy\.sparse\._?(csr|csc|coo|lil|dok|dia)\.(csr|csc|coo|lil|dok|dia)_(matrix|array)
    | pandas(\.arrays|\.core\.(frame|series|(indexes|arrays|dtypes|internals)\.[a-z_]+))?
        \.(DataFrame|Series|(Single)?BlockManager|(_new_)?(Range|Multi|Datetime)?Index
          |Categorical|(Categorical|String)Dtype|(Datetime|String|ArrowString)Array)
    | pandas\._libs\.(internals\._unpickle_block|arrays\.__pyx_unpickle_NDArrayBacked
          |tslibs\.timestamps\._unpickle_timestamp)
    | pyarrow\.lib\.(_restore_array|py_buffer|type_for_alias)
    | recbole\.utils\.enum_type\.(ModelType|InputType|EvaluatorType|FeatureType|FeatureSource)""",
    re.VERBOSE,
)
_OPEN_MODULES = (
    "recbole.model.",
    "recbole.data.interaction",
    "torch.nn.modules.",
    "torch.nn.functional",
    "torch.optim.",
)
_LIBRARIES = {*sys.stdlib_module_names, "recbole", "recbole_gencf"}
_HOOKS = ("__setstate__", "__reduce__", "__reduce_ex__", "__del__")
_OWN_HOOKS_ARE_SAFE = (object, set, nn.Module)


class Refused(UserError):
    def __init__(self, path: str) -> None:
        super().__init__(
            f"The checkpoint refers to {path}, which could run code. If that is your own class, import it first, or "
            f"name it with --model=my_module:MyModel. Otherwise, if you trust the file, set {TRUST}=1."
        )


class TrustingUnpickler(pickle.Unpickler):
    """Opens anything. It finds our models by name, wherever the release that wrote the file kept them."""

    def find_class(self, module: str, name: str) -> Any:
        return _named_model(module, name) or super().find_class(module, name)


class DataUnpickler(pickle.Unpickler):
    """Opens data, RecBole's settings, and the names of RecBole's models and the registered ones."""

    def load(self) -> Any:
        self._real: dict[type, type] = {}  # by stand-in
        self._unused: dict[type, str] = {}
        self._configs: list[Config] = []
        loaded = super().load()
        for config in self._configs:
            self._put_classes_back(vars(config))
        for path in self._unused.values():  # named outside the settings, where a model might call it
            raise Refused(path)
        return loaded

    def find_class(self, module: str, name: str) -> Any:
        path = f"{module}.{name}"
        if _DATA.fullmatch(path) and "." not in name:
            return super().find_class(module, name)
        if path in ("builtins.getattr", "__builtin__.getattr"):
            return self._enum_member
        if (found := self._known_class(module, name)) is None:
            raise Refused(path)
        stand_in: type = type(name, (), {"__new__": lambda _, *args: self._instance(stand_in, path, args)})
        self._real[stand_in], self._unused[stand_in] = found, path
        return stand_in

    def _known_class(self, module: str, name: str) -> type | None:
        fixed = {"recbole.config.configurator.Config": Config, "yaml.loader.FullLoader": yaml.FullLoader}
        return fixed.get(f"{module}.{name}") or _named_model(module, name)

    def _instance(self, stand_in: type, path: str, args: tuple[Any, ...]) -> Any:
        real = self._real[stand_in]
        self._unused.pop(stand_in, None)
        if not isinstance(real, type):  # a function may only be named
            raise Refused(path)
        if issubclass(real, Enum):
            return real(*args)
        if issubclass(real, tuple) and hasattr(real, "_fields"):
            return tuple.__new__(real, args)
        parents = [each for each in real.__mro__ if each not in _OWN_HOOKS_ARE_SAFE]
        if args or any(hook in vars(each) for each in parents for hook in _HOOKS):
            raise Refused(path)
        instance = next(base for base in (dict, list, object) if issubclass(real, base)).__new__(real)  # type: ignore[call-overload]
        if isinstance(instance, Config):
            self._configs.append(instance)
        return instance

    def _enum_member(self, stand_in: type, name: str) -> Enum:
        """Some Pythons pickle a member as `getattr(cls, name)`."""
        real = self._real.get(stand_in, stand_in)
        if not (isinstance(real, type) and issubclass(real, Enum)):
            raise Refused("builtins.getattr")
        self._unused.pop(stand_in, None)
        return real[name]

    def _put_classes_back(self, attributes: dict[str, Any]) -> None:
        for holder in [attributes, *(value for value in attributes.values() if type(value) is dict)]:
            for key, value in holder.items():
                if isinstance(value, type) and value in self._real and not _is_config(self._real[value]):
                    holder[key] = self._real[value]
                    self._unused.pop(value, None)


class ProjectUnpickler(DataUnpickler):
    """Also opens the project's own classes and functions, and torch's layers, if the program has imported them."""

    def _known_class(self, module: str, name: str) -> type | None:
        # Through `vars`, since a module's `__getattr__` may import.
        found: Any = sys.modules.get(module)
        for part in name.split("."):
            found = getattr(found, "__dict__", {}).get(part)
        is_open = isinstance(found, type | FunctionType) and _is_open(found)
        return found if is_open else super()._known_class(module, name)


def _is_config(named: Any) -> bool:
    return isinstance(named, type) and issubclass(named, Config)


def _is_open(named: Any) -> bool:
    module = str(named.__module__)
    if module == "__main__" or module.startswith(_OPEN_MODULES):
        return True
    if isinstance(named, type) and issubclass(named, Config | AbstractRecommender):  # even from an installed library
        return True
    place = Path(getattr(sys.modules.get(module), "__dict__", {}).get("__file__") or "")
    installed = not place.name or {"site-packages", "dist-packages"} & set(place.parts)
    return not installed and module.partition(".")[0] not in _LIBRARIES


def _named_model(module: str, name: str) -> type | None:
    """A registered model may have moved, as from `__main__`. Another project's class only shares a name with ours."""
    if module.startswith("recbole.model.") and name in recbole_models():
        return get_model(name)
    found = REGISTERED.get(name)
    is_shipped = found is not None and found.__module__.startswith("recbole_gencf.")
    return None if is_shipped and not module.startswith("recbole_gencf.") else found
