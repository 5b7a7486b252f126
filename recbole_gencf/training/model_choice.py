"""From a model as the user gave it (a name, a class, or `my_module:MyModel`) to the class that RecBole runs."""

from pathlib import Path
from typing import Any

import recbole
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import get_model

from recbole_gencf.core.catalogue import MODELS
from recbole_gencf.core.recommender import Recommender
from recbole_gencf.errors import UserError, unknown
from recbole_gencf.host.names import REGISTERED, recbole_models
from recbole_gencf.host.registry import publish, register_model
from recbole_gencf.models.adapters import MADE, adapter_for
from recbole_gencf.models.base import HistoryRecommender
from recbole_gencf.settings.model_names import named_class, names_a_class
from recbole_gencf.settings.yaml_text import merged, read_yaml

DEFAULT_MODEL = "GuidedMaskCF"


def recbole_class(model: str | type) -> type:
    """The model's class, registered, so that RecBole finds its defaults and checkpoints find it by name."""
    if not names_a_class(model):
        return REGISTERED.get(str(model)) or get_model(_general_name(str(model)))
    model_class = named_class(model)
    name = model_class.__name__
    if name in (*MODELS, *recbole_models()) and not _is_shipped(model_class):
        raise UserError(f"There is a model named {name} already. Give your class another name.")
    if issubclass(model_class, HistoryRecommender | Recommender):
        register_model(model_class)
        return adapter_for(model_class)
    if not issubclass(model_class, GeneralRecommender):
        raise UserError(f"{name} must subclass one of recbole-gencf's models, or a general recommender of RecBole.")
    if not _is_shipped(model_class):
        publish(model_class)
    return model_class


def reference(model: str | type) -> str:
    """What `--model` takes for this model."""
    model_class: Any = model if names_a_class(model) else REGISTERED.get(str(model), model)
    if not isinstance(model_class, type):
        return str(model)
    if model_class in MADE.values():
        model_class = MADE[model_class.__name__].core_class
    return model_class.__name__ if _is_shipped(model_class) else f"{model_class.__module__}:{model_class.__name__}"


def inherited_defaults(model_class: type) -> dict[str, Any]:
    """For a subclass of one of RecBole's models, that model's settings. RecBole looks them up by name only."""
    folder = Path(recbole.__file__).parent / "properties" / "model"
    parents = [each for each in reversed(model_class.__mro__[1:]) if each.__module__.startswith("recbole.model.")]
    files = [] if _is_shipped(model_class) else [folder / f"{each.__name__}.yaml" for each in parents]
    return merged(*(read_yaml(file) for file in files if file.is_file()))


def _is_shipped(model_class: type) -> bool:
    return model_class.__module__.startswith(("recbole.", "recbole_gencf."))


def _general_name(name: str) -> str:
    known = [*REGISTERED, *recbole_models("general")]
    if name in recbole_models() and name not in known:
        raise UserError(f"{name} is not a general recommender. Run it with RecBole's own run_recbole.")
    if name not in known:
        raise UserError(f"{unknown('model', name, known)} Name a model of your own as my_module:MyModel.")
    return name
