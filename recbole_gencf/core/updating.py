"""Learning from new rows, starting from a model's old weights."""

import math
from typing import Any

import torch
from torch import Tensor

from recbole_gencf.core.maskcf import ItemTable
from recbole_gencf.core.recommender import Recommender
from recbole_gencf.errors import UserError
from recbole_gencf.ops.rows import Rows

# Each 1% of new rows buys this many percent of the first run's epochs. Ten small updates so train about as much as one
# large one, and do not overfit the old rows.
EFFORT = 4
RATE_SHARE = 0.5  # of the first run's learning rate
WARM_UP_EPOCHS = 3  # Adam's first steps are full-sized even for items with faint gradients, which would scatter them


def updated(core: Recommender, train: Rows, fresh: Rows, training: dict[str, Any]) -> Recommender:
    """A new model. `train` holds all rows, over a catalogue that may have grown, and `fresh` the new ones among them.

    `training` has the first run's learning_rate, weight_decay, train_batch_size, epochs and seed.
    """
    if core.trained_as:
        raise UserError(
            f"This model learned by its own code, which an update needs. If you trust that code, name its class: "
            f"--model={core.trained_as}, or model= in Python."
        )
    train, device = train[train.sizes.nonzero()[:, 0]], train.device
    with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.autocast(device.type, enabled=False):
        torch.manual_seed(training["seed"] + len(train.items))
        model = type(core)(train.n_items, core.settings).to(device)
        model.go_on_from(core)
        model.prepare(train)
        counts = train.item_counts()
        _start_as_rare_items(model, counts[: core.n_items])
        _follow_popularity(model, counts - fresh.item_counts(), counts)
        _learn(model, train.untimed, len(fresh.items) / len(train.items), training)
        model.finish(train, None)
    return model.eval().requires_grad_(False)


@torch.no_grad()
def _start_as_rare_items(model: Recommender, old_counts: Tensor) -> None:
    """New items that the model has not placed itself are all zero, which to StageCF is a probability of one half."""
    rare = old_counts.argsort(stable=True)[: math.ceil(len(old_counts) / 4)]
    for weight in model.parameters():
        if weight.shape[:1] == (model.n_items,) and not weight[len(old_counts) :].any():
            weight[len(old_counts) :] = weight[rare].mean(0)


@torch.no_grad()
def _follow_popularity(model: Recommender, before: Tensor, after: Tensor) -> None:
    """Under MaskCF's softmax, an item that has doubled its share of the rows needs `log 2` more bias.

    Small updates would take too long to learn that, and an item that began with one row would stay unseen.
    """
    growth = (after / after.sum()).log() - (before / before.sum()).log()
    for table in model.modules():
        if isinstance(table, ItemTable):
            table.bias.add_(torch.where(before > 0, growth, 0))


@torch.enable_grad()
def _learn(model: Recommender, train: Rows, new_share: float, training: dict[str, Any]) -> None:
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    if not weights or not new_share:
        return
    epochs = math.ceil(training["epochs"] * min(1, EFFORT * new_share))
    n_batches = math.ceil(len(train) / training["train_batch_size"])
    rate = RATE_SHARE * training["learning_rate"]
    optimizer = torch.optim.Adam(weights, rate, weight_decay=training["weight_decay"], fused=True)
    for epoch in range(epochs):
        for batch, users in enumerate(torch.randperm(len(train), device=train.device).tensor_split(n_batches), 1):
            optimizer.param_groups[0]["lr"] = rate * min(1, (epoch + batch / n_batches) / WARM_UP_EPOCHS)
            optimizer.zero_grad()
            model.loss(train[users]).backward()
            optimizer.step()
            model.after_step(1 / n_batches)
    model.zero_grad()
