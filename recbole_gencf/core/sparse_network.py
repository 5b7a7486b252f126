"""The MLP cut at its two wide layers, so that neither needs a dense matrix. The shortcuts are built on it.

`network(x, t)` equals `hidden(network, embed(network, x), time_shift(network, t)) @ network.item_out.T`.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from recbole_gencf.core.network import Network, sinusoids
from recbole_gencf.core.scorer import Scorer
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import CHUNK_CELLS, dropout, hidden_linear, product, sampled_product, spans, tanh_


def embed(network: Network, x: Rows | Tensor) -> Tensor:
    """The items' share `[B, d]` of the first layer."""
    normalize, rate = network.settings.normalize_input, network.input_dropout
    if isinstance(x, Tensor):
        return dropout(functional.normalize(x) if normalize else x, rate) @ network.item_in
    x = x.unit() if normalize else x
    if rate:
        x = x.with_values(dropout(x.weights, rate))
        x = x.where(x.weights != 0)
    return x @ network.item_in


def time_shift(network: Network, t: Tensor) -> Tensor:
    """The time's share `[B, d]` of the first layer."""
    embedding = network.time_embedding(sinusoids(t, network.settings.time_embedding_size))
    return network.time_in(dropout(embedding, network.dropout))


def hidden(network: Network, embedded: Tensor, shift: Tensor) -> Tensor:
    """The last hidden rows with a column of ones, `[B, d + 1]`."""
    rate = network.dropout
    h = dropout(tanh_(embedded + shift), rate)
    for layer in network.layers:
        h = dropout(tanh_(hidden_linear(h, layer)), rate)
    return functional.pad(h.float(), (0, 1), value=1)


def in_chunks(compute: Callable[..., Tensor], histories: Rows, *per_user: Tensor) -> Tensor:
    """`compute(dense histories, *per_user)` for inputs that are dense by nature, a few users at a time.

    The backward pass draws each chunk again rather than keep it, which bounds the memory.
    """

    def part(users: slice) -> Tensor:
        return compute(histories[users].dense(), *(each[users] for each in per_user))

    chunks = spans(len(histories), 2 * CHUNK_CELLS // histories.n_items)
    if len(chunks) == 1:
        return part(chunks[0])
    # checkpoint restores the generators of the devices that its tensor arguments are on.
    return torch.cat(
        [checkpoint(lambda users, _: part(users), each, histories.starts, use_reentrant=False) for each in chunks]
    )


class NetworkScorer(Scorer):
    """For scores that are the network's output at a last state, whose hidden rows `last_hidden` gives."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.network, self.item_in, self.item_out = model.network, model.network.item_in, model.network.item_out
        self._shifts: dict[float, Tensor] = {}

    def hidden(self, embedded: Tensor, t: float) -> Tensor:
        if t not in self._shifts:
            self._shifts[t] = time_shift(self.network, embedded.new_full((1,), t))
        return hidden(self.network, embedded, self._shifts[t])

    def last_hidden(self, histories: Rows) -> Tensor:
        raise NotImplementedError

    def score(self, histories: Rows, out: Tensor) -> Tensor:
        return product(self.last_hidden(histories), self.item_out, out)

    def score_at(self, histories: Rows, items: Tensor) -> Tensor:
        return sampled_product(self.last_hidden(histories), self.item_out, items)
