"""A user's own model, named as `my_module:MyModel`. Only the user may name one: a checkpoint never does."""

import os
import sys
from importlib import import_module, invalidate_caches

from recbole_gencf.errors import UserError, unknown


def names_a_class(model: object) -> bool:
    return isinstance(model, type) or (isinstance(model, str) and ":" in model)


def short_name(model: str | type) -> str:
    """The name in results and checkpoints. Nothing is imported."""
    return model.__name__ if isinstance(model, type) else str(model).rpartition(":")[2]


def named_class(model: str | type) -> type:
    """The class that `my_module:MyModel` names. The module is an installed one, or lies in the working folder."""
    if isinstance(model, type):
        return model
    module_name, _, name = model.rpartition(":")
    if module_name.endswith(".py") or not all(part.isidentifier() for part in (*module_name.split("."), name)):
        raise UserError(f"Name your model as my_module:MyModel, for the class MyModel in my_module.py, not {model!r}.")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # last, so that no file there stands in for a library
    invalidate_caches()
    try:
        module = import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):  # the module's own fault, which its traceback shows
            raise
        raise UserError(f"There is no module {module_name!r} in {os.getcwd()}, and none is installed.") from None
    classes = {key: value for key, value in vars(module).items() if isinstance(value, type)}
    if name not in classes:
        raise unknown(f"class of {getattr(module, '__file__', None) or module_name}:", name, classes)
    return classes[name]
