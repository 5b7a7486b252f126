"""Losses on the output layer `H V'`, found without forming it for all users and items.

`H [B, d]` is the hidden rows and `V [I, d]` the output weights. The gradients are written out, because autograd
would keep each users x items block, and would build and add one dense `[I, d]` gradient for each term.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import block_cells, linear, spans


def squared_error(h: Tensor, v: Tensor, target: Rows) -> Tensor:
    """The mean of `(H V' - X)^2` over users and items, for binary `X`.

    `|H V' - X|^2 = <H, H V'V> - 2 <H, X V> + |X|`, which costs `(B + I) d^2` in place of `B I d`.
    """
    # The three terms nearly cancel, so they stay in float32 under mixed precision.
    with torch.no_grad(), torch.autocast(h.device.type, enabled=False):
        n_users, width = h.shape
        matched, d_v = target @ v, target.T @ h
        if 3 * n_users * len(v) > 2 * (n_users + len(v)) * width:
            d_h, gram = linear(h, _gram(v)).sub_(matched), _gram(h)
            for items in spans(len(v), 4096):
                torch.sub(linear(v[items], gram), d_v[items], out=d_v[items])
        else:  # few users and a wide layer: the plain order of the products is cheaper
            scores = h @ v.T
            d_h = torch.addmm(matched, scores, v, beta=-1)
            d_v.addmm_(scores.T, h, beta=-1)
        total = matched.sub_(d_h).mul_(h).sum().neg_() + len(target.items)
    cells = n_users * len(v)
    return _Attach.apply(total / cells, 2 / cells, h, d_h, v, d_v)


def _gram(x: Tensor) -> Tensor:
    """`x'x`. It is symmetric, so one of its four blocks comes free."""
    half = x.shape[1] // 2
    upper, corner = x[:, :half].T @ x, x[:, half:].T @ x[:, half:]
    return torch.cat([upper, torch.cat([upper[:, half:].T, corner], dim=1)])


def count_loss(
    h: Tensor, v: Tensor, cost: Rows, gain: Tensor, others: Tensor, other_cost: Callable[[Tensor], Tensor]
) -> Tensor:
    """`sum of c sigmoid(z) - g log sigmoid(z)` over items, with `z = H V'`, as a mean over users.

    At the users' own entries, `c` is `cost.values` and `g` is `gain`. Elsewhere `g` is zero, only the columns
    `others [S]` are summed, and `other_cost(columns)` gives their `c [B, S]`.
    """
    with torch.no_grad():
        z = cost.sampled_product(h, v)
        s = z.sigmoid()
        total = (cost.weights * s - gain * functional.logsigmoid(z)).sum()
        d_z = cost.with_values((cost.weights * s - gain) * (1 - s))
        d_h, d_v = d_z @ v, d_z.T @ h
        width = max(512, block_cells(h) // len(h))  # each block also passes over all of d_h
        for columns in (others[block] for block in spans(len(others), width)):
            multiply = partial(linear, recurs=len(columns) == width)  # the last block's shape is random
            v_block, own = v.index_select(0, columns), cost.columns(columns)
            s = multiply(h, v_block).float().sigmoid_()
            terms = other_cost(columns).mul_(s)
            terms[own.users, own.items] = 0
            total += terms.sum()
            terms.addcmul_(terms, s, value=-1)
            d_h += multiply(terms, v_block.T.contiguous())
            d_v.index_add_(0, columns, (terms.T @ h).float())
    return _Attach.apply(total / len(h), 1 / len(h), h, d_h, v, d_v)


class _Attach(torch.autograd.Function):
    """Makes `value` a function of `h` and `v`, with the gradients `scale * d_h` and `scale * d_v`."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, scale: float, h: Tensor, d_h: Tensor, v: Tensor, d_v: Tensor) -> Tensor:
        ctx.parts = scale, d_h, d_v
        return value.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        scale, d_h, d_v = ctx.parts
        del ctx.parts  # with no other owner, autograd takes the gradient as it is, without a copy
        return None, None, d_h.mul_(gradient * scale), None, d_v.mul_(gradient * scale), None
