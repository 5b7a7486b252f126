"""From a model as the user gave it (a name, a class, or `my_module:MyModel`) to the class that RecBole runs."""

from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import get_model

from recbole_gencf.core.catalogue import MODELS
from recbole_gencf.errors import UserError, unknown
from recbole_gencf.host.names import REGISTERED, recbole_models
from recbole_gencf.host.registry import publish, register_model
from recbole_gencf.models.base import HistoryRecommender
from recbole_gencf.settings.model_names import named_class, names_a_class

DEFAULT_MODEL = "GuidedMaskCF" if "GuidedMaskCF" in MODELS else "GuidedStageCF"


def recbole_class(model: str | type) -> type:
    """The model's class, registered, so that RecBole finds its defaults and checkpoints find it by name."""
    if not names_a_class(model):
        return get_model(_general_name(str(model)))
    model_class = named_class(model)
    if issubclass(model_class, HistoryRecommender):
        register_model(model_class)
    elif not issubclass(model_class, GeneralRecommender):
        raise UserError(f"{model_class.__name__} must subclass one of our models, or a general recommender of RecBole.")
    elif not model_class.__module__.startswith("recbole."):
        publish(model_class)
    return model_class


def _general_name(name: str) -> str:
    known = [*REGISTERED, *recbole_models("general")]
    if name in recbole_models() and name not in known:
        raise UserError(f"{name} is not a general recommender. Run it with RecBole's own run_recbole.")
    if name not in known:
        raise UserError(f"{unknown('model', name, known)} Name a model of your own as my_module:MyModel.")
    return name
