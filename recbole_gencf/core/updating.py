"""Learning from new rows, starting from a model's old weights."""

import math
from typing import Any

import torch

from recbole_gencf.core.recommender import Recommender
from recbole_gencf.errors import UserError
from recbole_gencf.ops.rows import Rows


def updated(core: Recommender, train: Rows, fresh: Rows, training: dict[str, Any]) -> Recommender:
    """A new model. `train` holds all rows, over a catalogue that may have grown, and `fresh` the new ones among them.

    `training` has the first run's learning_rate, weight_decay, train_batch_size, epochs and seed.
    """
    if core.trained_as:
        raise UserError(
            f"This model learned by its own code, which an update needs. If you trust that code, name its class: "
            f"--model={core.trained_as}, or model= in Python."
        )
    train = train[train.sizes.nonzero()[:, 0]]
    with torch.random.fork_rng([train.device] if train.device.type == "cuda" else []):
        torch.manual_seed(training["seed"] + len(train.items))
        with torch.autocast(train.device.type, enabled=False):
            model = type(core)(train.n_items, core.settings).to(train.device)
            model.go_on_from(core)
            model.prepare(train)
            _learn(model, train.untimed, training)
            model.finish(train, None)
    return model.eval().requires_grad_(False)


@torch.enable_grad()
def _learn(model: Recommender, train: Rows, training: dict[str, Any]) -> None:
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    if not weights:
        return
    optimizer = torch.optim.Adam(
        weights, training["learning_rate"] / 2, weight_decay=training["weight_decay"], fused=True
    )
    for _ in range(math.ceil(training["epochs"] / 10)):
        for users in torch.randperm(len(train), device=train.device).split(training["train_batch_size"]):
            optimizer.zero_grad()
            model.loss(train[users]).backward()
            optimizer.step()
            model.after_step(len(users) / len(train))
    model.zero_grad()
