"""A few closed forms that borrow nothing from the package. The models' own definitions serve as all other oracles."""

import math

import torch


def mlp(network, x, t):
    """The network without dropout, with the time's embedding joined to the input."""
    half = network.time_embedding.in_features // 2
    angles = torch.stack([2 * math.pi * t * 10_000 ** (-k / half) for k in range(half)], dim=1)
    joined = torch.cat([x, network.time_embedding(torch.cat([angles.cos(), angles.sin()], dim=1))], dim=1)
    h = torch.tanh(joined @ torch.cat([network.item_in, network.time_in.weight.T]) + network.time_in.bias)
    for layer in network.layers:
        h = torch.tanh(layer(h))
    return h @ network.item_out[:, :-1].T + network.item_out[:, -1]


def unit(x):
    return x / x.norm(dim=1, keepdim=True).clamp(min=1e-12)


def item_graph(r):
    scaled = r / r.sum(1, keepdim=True).clamp(min=1).sqrt() / r.sum(0).clamp(min=1).sqrt()
    return scaled.T @ scaled


def ease(r, penalty):
    inverse = torch.linalg.inv(r.T.double() @ r.double() + penalty * torch.eye(r.shape[1]))
    return (torch.eye(r.shape[1]) - inverse / inverse.diag()).float()


def gradients(loss, model):
    return torch.cat([each.flatten() for each in torch.autograd.grad(loss, list(model.network.parameters()))])
