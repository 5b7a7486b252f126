"""A model frozen for scoring, with whatever can be worked out once from its weights."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import CHUNK_CELLS, empty, spans, top_k


class Scorer:
    """Scores by the model's definition. A shortcut is a subclass with its own `score`, and perhaps `score_at`.

    Calls change nothing, so threads may share one.
    """

    def __init__(self, model: Any) -> None:
        self.model = model

    def __call__(self, histories: Rows, out: Tensor | None = None) -> Tensor:
        """Scores `[B, I]`, written into `out` if it is given."""
        if out is None:
            out = empty(len(histories), histories.n_items, histories.device)
        return _in_float32(self.score, histories, out)

    def at(self, histories: Rows, items: Tensor) -> Tensor:
        """The scores of `items [B, C]` only."""
        return _in_float32(self.score_at, histories, items)

    @property
    def item_vectors(self) -> Tensor | None:
        """`[I, d]`, in which similar items have a high cosine. None for a network that has no such table."""
        return getattr(self.model.network, "item_vectors", None)

    def score(self, histories: Rows, out: Tensor) -> Tensor:
        return self.model.score(histories, out)

    def score_at(self, histories: Rows, items: Tensor) -> Tensor:
        scores = torch.empty(items.shape, device=items.device)
        for users in spans(len(histories), CHUNK_CELLS // histories.n_items):
            scores[users] = self(histories[users]).gather(1, items[users])
        return scores


def _in_float32(call: Callable[[Rows, Tensor], Tensor], histories: Rows, tensor: Tensor) -> Tensor:
    """A caller's autocast would change the lists. Entering a context takes time, so it is done only then."""
    if not torch.is_autocast_enabled(tensor.device.type):
        return call(histories, tensor)
    with torch.autocast(tensor.device.type, enabled=False):
        return call(histories, tensor)


def best_unseen(scores: Tensor, histories: Rows, k: int) -> tuple[Tensor, Tensor]:
    own = histories.users, histories.items
    kept = scores[own]
    best = top_k(scores.index_put_(own, scores.new_tensor(-torch.inf)), min(k, histories.n_items))
    scores.index_put_(own, kept)
    return best


def frozen[Module: nn.Module](module: Module) -> Module:
    """A view of the module in eval mode, with no gradients. It shares the weights, and leaves the module as it is."""
    view = object.__new__(type(module))
    vars(view).update(
        vars(module),
        training=False,
        _parameters={name: None if each is None else each.detach() for name, each in module._parameters.items()},
        _buffers=dict(module._buffers),
        _modules={name: None if each is None else frozen(each) for name, each in module._modules.items()},
    )
    return view
