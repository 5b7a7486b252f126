"""A RecBole model class for each definition."""

import sys
from types import ModuleType
from typing import Any

from recbole_gencf.core.catalogue import MODELS
from recbole_gencf.core.recommender import Recommender
from recbole_gencf.errors import UserError
from recbole_gencf.models.base import HistoryRecommender

MADE: dict[str, type[HistoryRecommender]] = {}


def adapter_for(model: Any) -> type[HistoryRecommender]:
    """The RecBole class of a definition. One that is a RecBole class already comes back as it is."""
    if isinstance(model, type) and issubclass(model, HistoryRecommender):
        return model
    if not (isinstance(model, type) and issubclass(model, Recommender)):
        raise UserError(f"{model!r} is not a subclass of one of recbole-gencf's models.")
    name = model.__name__
    if MODELS.get(name, model) is not model:
        raise UserError(f"recbole-gencf has a model named {name}. Give the class another name.")
    if name not in MADE or MADE[name].core_class is not model:
        # It descends from the adapter of its nearest shipped ancestor, as GuidedFlowCF does from FlowCF's.
        parents = [adapter_for(each) for each in model.lineage()[:-1] if each in MODELS.values()]
        members = {"core_class": model, "__doc__": model.__doc__, "__module__": "recbole_gencf.models"}
        MADE[name] = type(name, (parents[-1] if parents else HistoryRecommender,), members)
    return MADE[name]


ADAPTERS = {name: adapter_for(model) for name, model in MODELS.items()}

# Checkpoints of format 1 name each class in a module of its own.
for _name in ("FlowCF", "CFlowCF", "StageCF", "GuidedFlowCF", "GuidedStageCF"):
    _module = ModuleType(f"recbole_gencf.models.{_name.lower()}")
    setattr(sys.modules.setdefault(_module.__name__, _module), _name, ADAPTERS[_name])
