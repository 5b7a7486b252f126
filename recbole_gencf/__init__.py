"""FlowCF and StageCF for RecBole. Importing this package registers the models; it loads nothing heavy itself."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import wrapt

from recbole_gencf.errors import UserError
from recbole_gencf.settings.shipped import preset
from recbole_gencf.version import __version__

if TYPE_CHECKING:
    from recbole_gencf.serving.model import SavedModel

__all__ = ["UserError", "__version__", "load", "preset", "register"]

Model = TypeVar("Model", bound=type)


def register(model_class: Model, properties: str | Path | None = None) -> Model:
    """Make RecBole find a subclass of one of our models by its name. Also works as a decorator.

    The subclass inherits its parents' defaults. `properties` is a YAML file that adds to them.
    """
    from recbole_gencf.host.registry import register_model

    register_model(model_class, properties)
    return model_class


def load(model_dir: str | Path, device: str = "cpu") -> SavedModel:
    """Open a saved model. It needs neither the data set nor RecBole."""
    from recbole_gencf.serving.model import SavedModel

    return SavedModel.load(Path(model_dir), device)


def _join_recbole(_: object) -> None:
    from recbole_gencf.host.registry import install

    install()


wrapt.register_post_import_hook(_join_recbole, "recbole")  # runs at once if RecBole is already loaded
