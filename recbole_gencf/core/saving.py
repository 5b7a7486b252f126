"""A model as plain values and tensors, and back."""

from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor

from recbole_gencf.core.catalogue import MODELS
from recbole_gencf.core.migrations import migrate_settings, migrate_weights
from recbole_gencf.core.recommender import Recommender
from recbole_gencf.errors import UserError
from recbole_gencf.ops.rows import Rows


@dataclass(frozen=True)
class SavedForm:
    model: str  # a shipped model's name, or `module:Class` for one that scores in its own way
    settings: dict[str, Any]  # with `trained_as`, where a shipped model stands in for a user's class
    weights: dict[str, Tensor]


def saved_form(core: Recommender, with_histories: bool = True) -> SavedForm:
    """A user's class that scores as a shipped model does is saved as that model, and so loads without its code."""
    settings, weights = asdict(core.settings), core.scoring_state(with_histories)
    if type(core) in MODELS.values() and core.scores_as(type(core)):
        return SavedForm(
            type(core).__name__, settings | ({"trained_as": core.trained_as} if core.trained_as else {}), weights
        )
    own = f"{type(core).__module__}:{type(core).__qualname__}"
    for name, shipped in MODELS.items():
        form = SavedForm(name, settings | {"trained_as": own}, weights)
        if core.scores_as(shipped) and _scores_alike(core, form):
            return form
    return SavedForm(own, settings, weights)


def _scores_alike(core: Recommender, form: SavedForm) -> bool:
    """A constructor can change a model in ways that no method shows, so a few histories are scored by both."""
    try:
        stand_in = restored(form, core.n_items)
    except UserError:
        return False
    items = torch.randint(core.n_items, (24,), generator=torch.Generator().manual_seed(0))
    rows = Rows.from_pairs(torch.arange(24) % 5, items, 5, core.n_items).to(next(core.parameters()).device)
    return torch.allclose(stand_in.scorer()(rows), core.scorer()(rows), atol=1e-6)


def restored(form: SavedForm, n_items: int, definition: type[Recommender] | None = None) -> Recommender:
    """The model, ready to score. `definition` is the user's own class: a name in a file is never imported."""
    model, trained_as = definition or MODELS.get(form.model), form.settings.get("trained_as")
    if model is None:
        raise UserError(
            f"This model scores by its own code. If you trust that code, name its class: --model={form.model}, "
            "or model= in Python."
        )
    names = [name.rpartition(":")[2].rpartition(".")[2] for name in (form.model, trained_as) if name]
    if model.__name__ not in names:
        raise UserError(f"This model is a {names[-1]}, not a {model.__name__}.")
    with torch.random.fork_rng([]):  # layers draw first weights as they are built
        core = model(n_items, model.Settings.read(migrate_settings(model, form.settings)))
    core.trained_as = trained_as if model in MODELS.values() else None
    weights = dict(form.weights)
    migrate_weights(core, weights)
    try:
        missing = core.load_state_dict(weights, strict=False, assign=True).missing_keys
    except RuntimeError as error:
        raise UserError(f"The weights do not fit {model.__name__}: {' '.join(str(error).split())}") from error
    if missing:
        raise UserError(f"The weights do not fit {model.__name__}: they lack {missing[0]}.")
    return core.eval().requires_grad_(False)
