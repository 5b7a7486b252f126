"""What every model offers to the RecBole adapters and to saved models."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from recbole_gencf.core.network import Network, NetworkSettings
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import CHUNK_CELLS, keep_freed_memory, spans


class Recommender(nn.Module):
    """A model of histories. It has no parameters for users, so it scores new ones as well as known ones.

    Construction only allocates. Follow it with `prepare` to train, or with `load_state_dict`.
    """

    Settings: ClassVar[type[NetworkSettings]]
    steps: Tensor

    def __init__(self, n_items: int, settings: Any) -> None:
        super().__init__()
        keep_freed_memory()
        self.n_items = n_items
        self.settings = settings
        self.trained = Network(n_items, settings)
        self.averaged = Network(n_items, settings).requires_grad_(False) if settings.average_epochs else None
        self.register_buffer("steps", torch.zeros(()))

    @property
    def network(self) -> Network:
        """Training changes one network. Scoring uses a running average of it, if one is kept."""
        return self.trained if self.training or self.averaged is None else self.averaged

    @property
    def inference(self) -> str:
        """How scores are made, in a few words, for logs and tables."""
        raise NotImplementedError

    def memory_needs(self, n_users: int, batch_size: int) -> dict[str, float]:
        """A lower bound on training's bytes, by the advice that lowers them. It works on the meta device."""
        trained, kept = (sum(weight.numel() for weight in each.parameters()) for each in (self.trained, self))
        return {
            "Lower dims_mlp": 12 * trained + 8 * kept,  # gradients and Adam's state; weights and the best epoch's copy
            "Lower graph_rank": 8 * sum(buffer.numel() for buffer in self.buffers()),
            "Lower train_batch_size": 16 * min(batch_size, n_users) * sum(self.settings.dims_mlp),
        }

    def prepare(self, train: Rows) -> None:
        """Draw the first weights, and gather statistics from the training rows."""
        raise NotImplementedError

    @torch.no_grad()
    def begin_step(self, train: Rows, batch_size: int) -> None:
        """Call this before each training step. It moves the average, which at first keeps a short memory."""
        self.steps += 1
        if self.averaged is not None:
            share = (4 / (self.steps + 3)).clamp(min=min(1, batch_size / len(train) / self.settings.average_epochs))
            for average, weight in zip(self.averaged.parameters(), self.trained.parameters(), strict=True):
                average.lerp_(weight, share)

    def _start_network(self, train: Rows, normalize: bool, level: float, bias: Tensor | float = 0) -> None:
        self.trained.initialise()
        if self.settings.weight_init == "spectral":
            self.trained.start_as_filter(train, normalize, level)
        self.trained.item_out.data[:, -1] = bias
        if self.averaged is not None:
            self.averaged.load_state_dict(self.trained.state_dict())

    def for_scoring(self) -> tuple[Any, dict[str, Tensor]]:
        """The settings and state of a model that scores as this one does, with one network only."""
        state = self.state_dict()
        for key in [key for key in state if key.startswith("averaged.")]:
            state[key.replace("averaged", "trained", 1)] = state.pop(key)
        return replace(self.settings, average_epochs=0), state

    def loss(self, histories: Rows) -> Tensor:
        raise NotImplementedError

    def score(self, histories: Rows, out: Tensor | None = None) -> Tensor:
        """Scores `[B, I]`, written into `out` if it is given. Call it in eval mode, with gradients off."""
        raise NotImplementedError

    @property
    def base(self) -> "Recommender":
        """The model whose epochs are validated: this one, or the one that it wraps."""
        return self

    @property
    def finished(self) -> bool:
        return True

    def finish(self, train: Rows, valid: Rows | None) -> None:
        """Call this once, after the last epoch."""

    def adopt_choices(self, other: Any) -> None:
        """Take what `other` chose on validation rows."""

    def scorer(self) -> Callable[..., Tensor]:
        """`(histories, out=None)` to scores `[B, I]`."""

        def score(histories: Rows, out: Tensor | None = None) -> Tensor:
            with torch.no_grad(), torch.autocast(histories.device.type, enabled=False):
                return self.eval().score(histories, out)

        return score

    def as_chances(self, scores: Tensor) -> Tensor:
        """Put scores, in place, on the scale of the chance that the user has the item. Guides are blended there."""
        return scores


def in_chunks(compute: Callable[[Tensor, Tensor], Tensor], histories: Rows, t: Tensor) -> Tensor:
    """`compute(dense histories, t)` for inputs that are dense by nature, a few users at a time.

    The backward pass draws each chunk again rather than keep it, which bounds the memory.
    """

    def part(rows: Rows, t: Tensor) -> Tensor:
        return compute(rows.dense(), t)

    chunks = spans(len(histories), 2 * CHUNK_CELLS // histories.n_items)
    if len(chunks) == 1:
        return part(histories, t)
    return torch.cat([checkpoint(part, histories[chunk], t[chunk], use_reentrant=False) for chunk in chunks])
