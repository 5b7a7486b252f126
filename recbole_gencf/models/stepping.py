"""Telling a model that its optimiser has taken a step, under any trainer. RecBole's has no hook for that."""

from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from torch.optim.optimizer import Optimizer, register_optimizer_step_post_hook

from recbole_gencf.core.recommender import Recommender

_WAITING: WeakKeyDictionary[Recommender, float] = WeakKeyDictionary()


def expect_step(core: Recommender, epoch_share: float) -> None:
    """Call `core.after_step(epoch_share)` after the next step of an optimiser that holds its weights."""
    _listen()
    _WAITING[core] = epoch_share


@cache
def _listen() -> None:
    register_optimizer_step_post_hook(_after_step)


def _after_step(optimizer: Optimizer, *_: Any) -> None:
    for core in list(_WAITING):
        held = {id(weight) for group in optimizer.param_groups for weight in group["params"]}
        if any(id(weight) in held for weight in core.parameters()):
            core.after_step(_WAITING.pop(core))
