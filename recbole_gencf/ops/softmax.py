"""The softmax loss of a table of item vectors that is compared with itself by cosine, over a sample of the items.

The gradient is written out. Autograd would build and add a dense `[I, d]` gradient for each use of the table.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from recbole_gencf.ops.precision import rough_dtype
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import block_cells, empty, linear, spans


def masked_softmax_loss(
    table: Tensor,
    bias: Tensor,
    temperature: Tensor,
    length: Callable[[Tensor], Tensor],
    kept: Rows,
    masked: Rows,
    others: Tensor,
    probabilities: Tensor,
) -> Tensor:
    """The mean of `-log softmax(z)` at the `masked` entries, with `z = cos(kept @ table, table) / temperature + bias`.

    The softmax runs over a user's masked items, and over those of `others [S]` that the user does not have, each
    divided by the probability that it was sampled. `length` gives the rows' lengths, as `sqrt(|row|^2 + constant)`.
    """
    with torch.no_grad(), torch.autocast(table.device.type, enabled=False):
        sums, inverse = kept @ table, length(table)[:, 0].reciprocal()
        h = sums / length(sums)
        scale = inverse / temperature  # of each item's vector, as an output
        cosines = masked.sampled_product(h, table) * scale[masked.items]  # over the temperature
        z = cosines + bias[masked.items]
        log_masses = _row_logsumexp(masked, z)
        log_shares = z - log_masses[masked.users]  # of each masked item, among the user's masked items

        outputs = table[others] * scale[others, None]
        # Sampling's noise is far above that of rounding.
        dtype = rough_dtype(table.device) if len(others) < len(table) else torch.float32
        own = [rows.columns(others) for rows in (kept, masked)]
        found, d_h, d_outputs, d_others = _against_others(
            h, outputs, bias[others] - probabilities.log(), own, log_masses, masked.sizes, dtype
        )
        total = -(log_shares + found.clamp(min=1e-30).log()[masked.users]).sum()

        d_z = log_shares.exp() * (masked.sizes * found)[masked.users] - 1
        d_masked = masked.with_values(d_z * scale[masked.items])
        d_h += d_masked @ table
        d_sums = (d_h - h * (d_h * h).sum(1, keepdim=True)) / length(sums)
        d_bias = torch.zeros_like(bias).index_add_(0, masked.items, d_z).index_add_(0, others, d_others)
        # A cosine does not change along the item's own vector, so that much comes off its gradient.
        along = torch.zeros_like(bias).index_add_(0, masked.items, d_z * cosines)
        along.index_add_(0, others, (d_outputs * outputs).sum(1)).mul_(inverse.square())
        sampled = Rows(torch.arange(len(others) + 1, device=others.device), others, len(table), scale[others])
        uses = _stacked(kept, d_masked, sampled).T, torch.cat([d_sums, h, d_outputs])
    count = max(len(masked.items), 1)
    return _Attach.apply(total / count, 1 / count, table, *uses, along, bias, d_bias)


def _row_logsumexp(rows: Rows, z: Tensor) -> Tensor:
    """`[B]`, over each row's entries `z`. An empty row gets 0."""
    peaks = z.new_zeros(len(rows)).scatter_reduce_(0, rows.users, z, "amax", include_self=False)
    return rows.row_sums((z - peaks[rows.users]).exp()).clamp_(min=1).log_() + peaks


def _against_others(
    h: Tensor, outputs: Tensor, bias: Tensor, own: list[Rows], log_masses: Tensor, counts: Tensor, dtype: torch.dtype
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The probability `[B]` that falls on each user's masked items, and gradients for `h`, `outputs` and `bias`.

    All of a user's masked items stand in one last column, so that a single softmax kernel does the work.
    """
    outputs, bias = functional.pad(outputs, (0, 0, 0, 1)).to(dtype), functional.pad(bias, (0, 1)).to(dtype)
    weighted = (functional.pad(h, (0, 1), value=1) * counts[:, None]).to(dtype)
    found, d_h, transposed = torch.empty_like(log_masses), torch.empty_like(h), outputs.T.contiguous()
    d_outputs = h.new_zeros(len(outputs), weighted.shape[1])
    for users in spans(len(h), max(256, 2 * block_cells(h) // len(outputs))):
        z = linear(h[users].to(dtype), outputs, bias)
        for rows in (each[users] for each in own):
            z[rows.users, rows.items] = -torch.inf
        z[:, -1] = log_masses[users]
        p = z.softmax(1)
        found[users], d_h[users] = p[:, -1], linear(p, transposed)
        d_outputs += p.T @ weighted[users]
    return found, d_h.mul_(counts[:, None]), d_outputs[:-1, :-1], d_outputs[:-1, -1]


def _stacked(*parts: Rows) -> Rows:
    starts = functional.pad(torch.cat([part.sizes for part in parts]).cumsum(0), (1, 0))
    items, values = torch.cat([part.items for part in parts]), torch.cat([part.weights for part in parts])
    return Rows(starts, items, parts[0].n_items, values)


class _Attach(torch.autograd.Function):
    """Makes `value` a function of `table` and `bias`. The table's gradient is `uses @ pulls - along * table`."""

    @staticmethod
    def forward(
        ctx: Any, value: Tensor, scale: float, table: Tensor, uses: Rows, pulls: Tensor, along: Tensor, *bias: Tensor
    ) -> Tensor:
        ctx.parts = scale, table.detach(), uses, pulls, along, bias[1]
        return value.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        scale, table, uses, pulls, along, d_bias = ctx.parts
        pulls, along, d_bias = (each * (gradient * scale) for each in (pulls, along, d_bias))
        d_table = empty(len(table), table.shape[1], table.device)
        for items in spans(len(table), block_cells(table, arrays=2) // table.shape[1]):
            torch.addcmul(uses[items] @ pulls, table[items], along[items, None], value=-1, out=d_table[items])
        return None, None, d_table, None, None, None, d_bias, None
