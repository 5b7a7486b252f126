"""A model as plain values and tensors, and back."""

from dataclasses import asdict, dataclass
from typing import Any

from torch import Tensor

from recbole_gencf.core.catalogue import MODELS
from recbole_gencf.core.recommender import Recommender


@dataclass(frozen=True)
class SavedForm:
    model: str
    settings: dict[str, Any]
    weights: dict[str, Tensor]


def saved_form(core: Recommender, with_histories: bool = True) -> SavedForm:
    settings, state = core.for_scoring()
    return SavedForm(type(core).__name__, asdict(settings), state)


def restored(form: SavedForm, n_items: int, definition: type[Recommender] | None = None) -> Recommender:
    model = definition or MODELS[form.model]
    core = model(n_items, model.Settings.read(form.settings))
    core.load_state_dict(form.weights, assign=True)
    return core.eval().requires_grad_(False)
