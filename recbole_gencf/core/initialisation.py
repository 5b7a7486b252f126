"""The first weights of the MLP."""

import math

import torch
from torch import Tensor, nn

from recbole_gencf.core.graph import leading_eigenvectors, normalised
from recbole_gencf.core.network import Network
from recbole_gencf.ops.rows import Rows


@torch.no_grad()
def initialise(network: Network, train: Rows, level: float, bias: Tensor | float = 0) -> None:
    """As `weight_init` says. A spectral start's output averages `level` on users' own items, before the `bias`."""
    _xavier(network)
    if network.settings.weight_init == "spectral":
        _spectral(network, train, level)
    network.item_out[:, -1] = bias


def _xavier(network: Network) -> None:
    """Xavier-normal weights and zero hidden biases. Items and time count as one first layer."""
    n_items, width = network.item_in.shape
    for weight in (network.item_in, network.time_in.weight):
        weight.normal_(std=math.sqrt(2 / (n_items + network.time_in.in_features + width)))
    for layer in (network.time_embedding, *network.layers):
        nn.init.xavier_normal_(layer.get_parameter("weight"))
    for layer in (network.time_embedding, network.time_in, *network.layers):
        layer.get_parameter("bias").zero_()
    nn.init.xavier_normal_(network.item_out[:, :-1])


def _spectral(network: Network, train: Rows, level: float) -> None:
    """Start as a low-pass filter of the item graph.

    Both item layers get the graph's leading eigenvectors, and the layers between them pass rows on unchanged.
    """
    width = network.item_in.shape[1]
    values, vectors = leading_eigenvectors(normalised(train), width, iterations=3)
    rotation = nn.init.orthogonal_(values.new_empty(vectors.shape[1], width))  # spreads each over all hidden units
    table = (vectors * values * train.item_counts().clamp(min=1).rsqrt()[:, None]) @ rotation
    sample = train[torch.randperm(len(train), device=train.device)[:4096]]
    embedded = (sample.unit() if network.settings.normalize_input else sample) @ table
    scale = 0.2 / embedded.square().mean().sqrt().clamp(min=1e-12)  # where tanh is still nearly linear
    network.item_in.copy_(table * scale)
    for layer in network.layers:
        nn.init.eye_(layer.get_parameter("weight"))
    shared = min(network.settings.dims_mlp)
    table = table[:, :shared].contiguous()
    reached = sample.sampled_product((embedded[:, :shared] * scale).tanh(), table).mean()
    network.item_out[:, :shared] = table * (level / reached.clamp(min=1e-12))
