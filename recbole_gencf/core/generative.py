"""What the generative models share: one network, a definition on dense tensors, and shortcuts that stand in for it."""

import copy
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from recbole_gencf.core import shortcuts
from recbole_gencf.core.recommender import Recommender
from recbole_gencf.core.scorer import Scorer, frozen
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import batch_cells, dense_is_faster, empty, has_bfloat16, spans
from recbole_gencf.settings.rules import Settings, checked, flag, number

Report = Callable[[float, Tensor], Any]  # a sampler calls it with each time `t` and state `[B, I]` that it passes


def ignore(t: float, x_t: Tensor) -> None:
    """The report of a sampler whose trajectory no one asked for."""


@dataclass(frozen=True)
class GenerativeSettings(Settings):
    shortcuts: bool = checked(flag)
    average_epochs: float = checked(number(0))
    repeatable: bool = checked(flag, default=False)


class Generative(Recommender):
    """A subclass is a definition: it gives `make_network`, `dense_loss` and `sampler`, on dense tensors `[B, I]`.

    Its methods are its parts. A shortcut is used only while the parts that it stands for are the shipped ones.
    """

    training_parts: ClassVar[tuple[str, ...]] = ("dense_loss",)
    scoring_parts: ClassVar[tuple[str, ...]] = ("make_network", "sampler", "score")
    network_advice: ClassVar[str] = "Lower dims_mlp"
    network_class: ClassVar[type[nn.Module]]
    steps: Tensor

    def __init__(self, n_items: int, settings: Any) -> None:
        super().__init__(n_items, settings)
        self.network: Any = self.make_network()
        self.average: nn.Module | None = None  # of the network's weights over the last steps, kept for scoring
        self.register_buffer("steps", torch.zeros(()))

    def make_network(self) -> nn.Module:
        """A module whose `forward` takes states `[B, I]` and times `[B]` in [0, 1], and gives `[B, I]`."""
        return self.network_class(self.n_items, self.settings)

    def initialise(self, train: Rows) -> None:
        """Draw the first weights of a network of `network_class`. Any other keeps those that it was built with."""
        raise NotImplementedError

    def dense_loss(self, x: Tensor) -> Tensor:
        """The loss of the histories `x [B, I]`."""
        raise NotImplementedError

    def sampler(self, x: Tensor, report: Report) -> Tensor:
        """Scores `[B, I]` from the histories `x [B, I]`."""
        raise NotImplementedError

    def as_probabilities(self, scores: Tensor, histories: Rows) -> Tensor:
        """Put scores, in place, on the scale of the probability that the user has the item. Guides blend there."""
        return scores

    def unused_parts(self) -> tuple[str, ...]:
        """The scoring parts that these settings never reach when they score."""
        return ()

    @property
    def samples_at_random(self) -> bool:
        """Whether the sampler may draw random numbers, as a user's own may."""
        return bool(shortcuts.replaced(self, ("sampler",)))

    @torch.no_grad()
    def prepare(self, train: Rows) -> None:
        if isinstance(self.network, self.network_class) and not self.steps:
            self.initialise(train)
        if self.settings.average_epochs:
            self.average = copy.deepcopy(self.network).requires_grad_(False)
        shortcuts.announce(self)

    def loss(self, histories: Rows) -> Tensor:
        dense = dense_is_faster(len(histories) * self.n_items, self.steps)
        shortcut = None if dense else shortcuts.find(self, "training")
        with _without_float16(histories.device):
            return shortcut(self, histories) if shortcut else self.dense_loss(histories.dense())

    @torch.no_grad()
    def after_step(self, epoch_share: float) -> None:
        """Move the average, which at first keeps a short memory."""
        self.steps += 1
        if self.average is not None:
            share = (4 / (self.steps + 3)).clamp(min=min(1, epoch_share / self.settings.average_epochs))
            for average, weight in zip(self.average.parameters(), self.network.parameters(), strict=True):
                average.lerp_(weight, share)
            for kept, buffer in zip(self.average.buffers(), self.network.buffers(), strict=True):
                kept.copy_(buffer)

    def frozen(self) -> Any:
        """A view of the model as it scores: in eval mode, with the average in place of the network."""
        view = frozen(self)
        if view.average is not None and self.steps:
            view.network = view.average
        view.average = None
        return view

    def scorer(self) -> Scorer:
        return (shortcuts.find(self, "scoring") or Scorer)(self.frozen())

    def score(self, histories: Rows, out: Tensor | None = None) -> Tensor:
        """Run the sampler, a few users at a time. `scorer` calls this on a frozen view."""
        out = empty(len(histories), self.n_items, histories.device) if out is None else out
        return self.in_tiles(lambda x: self.sampler(x, ignore), histories, out)

    def in_tiles(self, sampler: Callable[[Tensor], Tensor], histories: Rows, out: Tensor) -> Tensor:
        """A random sampler turns a rounding error into another list, so its tiles are all padded to one shape."""
        size, padded = max(1, batch_cells(out.device) // 4 // self.n_items), self.samples_at_random
        size = min(size, 128 if out.is_cpu else 1024) if padded else size
        for users in spans(len(histories), size):
            x = histories[users].dense()
            out[users] = sampler(functional.pad(x, (0, 0, 0, size - len(x))) if padded else x)[: len(x)]
        return out

    def trajectory(self, x: Tensor) -> list[tuple[float, Tensor]]:
        """Each time and state `[B, I]` that the sampler reports, from the histories `x [B, I]`.

        >>> for t, x_t in model.trajectory(x):
        ...     print(t, x_t.sum(1))
        """
        states: list[tuple[float, Tensor]] = []
        self.frozen().sampler(x, lambda t, x_t: states.append((t, x_t.clone())))
        return states

    def memory_needs(self, n_users: int, batch_size: int) -> dict[str, float]:
        weights = sum(weight.numel() for weight in self.network.parameters())
        needs = {
            # The weights, their gradients and Adam's state, the average, and the best epoch's copy.
            self.network_advice: weights * (28 if self.settings.average_epochs else 20),
            "Lower graph_rank": 8 * sum(buffer.numel() for buffer in self.buffers()),
        }
        row = self.cells_per_user if shortcuts.find(self, "training") else self.n_items
        return needs | {"Lower train_batch_size": 16 * min(batch_size, n_users) * row}

    @property
    def cells_per_user(self) -> int:
        """How many numbers the training shortcut holds for each user of a batch."""
        return sum(self.settings.dims_mlp)

    @torch.no_grad()
    def go_on_from(self, other: "Generative") -> None:
        """The weights of new items start at zero."""
        stored = other.frozen().network.state_dict()
        for network in (self.network, self.average):
            for name, weight in network.state_dict().items() if network else ():
                weight.zero_()[tuple(map(slice, stored[name].shape))] = stored[name]
        self.steps.fill_(1)

    def scores_as(self, shipped: Any) -> bool:
        parts = {*self.scoring_parts, "scorer", "as_probabilities"}.difference(self.unused_parts())
        return isinstance(self, shipped) and not shortcuts.replaced(self, parts)

    def scoring_state(self, with_histories: bool) -> dict[str, Tensor]:
        return self.frozen().state_dict()


def _without_float16(device: torch.device) -> AbstractContextManager[Any]:
    """A mean over all users and items has gradients too small for float16, and RecBole's scaler is off by default."""
    if torch.is_autocast_enabled(device.type) and torch.get_autocast_dtype(device.type) == torch.float16:
        return (
            torch.autocast(device.type, torch.bfloat16)
            if has_bfloat16(device)
            else torch.autocast(device.type, enabled=False)
        )
    return nullcontext()
