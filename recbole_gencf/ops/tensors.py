"""Dense building blocks that beat the obvious torch call. Only here do tiles and kernels depend on the device."""

from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

CHUNK_CELLS = 2**23  # how many cells of a users x items matrix are worked on at a time
DENSE_STEP_CELLS = 2**26


def block_cells(like: Tensor, arrays: int = 1) -> int:
    """The cells of a block that is passed over again and again: what fits a CPU's cache, or what keeps a GPU busy."""
    return CHUNK_CELLS // 8 // arrays if like.is_cpu else 8 * CHUNK_CELLS


def batch_cells(device: torch.device) -> int:
    """How many scores a batch of an evaluation holds. A card gets more, since each batch makes the host wait."""
    memory = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 0
    return min(max(memory // 256, 4 * CHUNK_CELLS), 32 * CHUNK_CELLS)


def dense_is_faster(cells: int, like: Tensor) -> bool:
    """Whether a training step on dense matrices of so many cells beats a sparse one, with its many small kernels."""
    return not like.is_cpu and cells <= min(DENSE_STEP_CELLS, batch_cells(like.device))


def has_bfloat16(device: torch.device) -> bool:
    return device.type != "cuda" or torch.cuda.is_bf16_supported(including_emulation=False)


def empty(rows: int, columns: int, device: torch.device) -> Tensor:
    """An uninitialised float32 matrix. NumPy asks the kernel for huge pages, which fill several times faster."""
    if device.type == "cpu":
        return torch.from_numpy(np.empty((rows, columns), dtype=np.float32))
    return torch.empty(rows, columns, device=device)


def keep_freed_memory() -> None:
    """glibc hands large freed blocks back to the kernel, and each step then pays to get them again.

    Once it has seen a block of nearly 32 MiB freed, it keeps those up to that size (see M_MMAP_THRESHOLD in mallopt).
    """
    np.empty(2**25 - 2**16, dtype=np.uint8)


def spans(length: int, size: int) -> list[slice]:
    """Slices of at most `size` that cover `range(length)`."""
    size = max(size, 1)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, recurs: bool = True) -> Tensor:
    """`x [B, d] @ weight [n, d].T + bias`. As a 1x1 convolution it runs on oneDNN, which beats MKL on AMD's CPUs.

    oneDNN keeps a kernel for each shape, which scatters the heap. So it is used only if the shape `recurs`.
    """
    if len(x) < 64 or not (recurs and x.is_cpu and torch.backends.mkldnn.is_available()):
        return functional.linear(x, weight, bias)
    image = x[None, :, None].permute(0, 3, 1, 2)
    # The dilation changes no value. Without it, torch would not use oneDNN on one thread.
    return functional.conv2d(image, weight[..., None, None], bias, dilation=2).permute(0, 2, 3, 1).flatten(0, 2)


def hidden_linear(x: Tensor, layer: nn.Module) -> Tensor:
    """A hidden layer. Small batches come in ever different sizes, as when a few users are scored again."""
    return linear(x, cast(Tensor, layer.weight), cast(Tensor, layer.bias), recurs=len(x) >= 1024)


def product(left: Tensor, right: Tensor, out: Tensor | None = None) -> Tensor:
    """`left [B, d] @ right [I, d].T` in float32, written into `out` if it is given."""
    if out is None:
        out = empty(len(left), len(right), left.device)
    left = left.float()
    if len(left) == 1 and right.numel() > 2**21:
        # BLAS gives one row to one thread. As a batch of two halves, it takes two.
        half = len(right) // 2
        halves = right[: 2 * half].view(2, half, -1).transpose(1, 2)
        torch.bmm(left.expand(2, 1, -1), halves, out=out[0, : 2 * half].view(2, 1, half))
        torch.mv(right[2 * half :], left[0], out=out[0, 2 * half :])
        return out
    if len(left) < 64 or not left.is_cpu:
        return torch.mm(left, right.T, out=out)
    for rows in spans(len(left), 1024):  # small tiles stay in a CPU's cache
        for columns in spans(len(right), 1024):
            out[rows, columns] = linear(left[rows], right[columns])
    return out


def sampled_product(left: Tensor, right: Tensor, columns: Tensor) -> Tensor:
    """`left [B, d] @ right [I, d].T` at each row's `columns [B, C]` only."""
    parts = spans(len(left), block_cells(left) // max(1, columns.shape[1] * left.shape[1]))
    products = [functional.embedding(columns[rows], right) @ left[rows, :, None] for rows in parts]
    return torch.cat(products)[..., 0] if products else left.new_empty(columns.shape)


def top_k(scores: Tensor, k: int, ordered: bool = True) -> tuple[Tensor, Tensor]:
    """The values and columns of each row's `k` highest scores, as `torch.topk` gives them.

    The columns are dealt into groups. The k best cells lie in the k groups with the highest maxima.
    """
    n_rows, n_columns = scores.shape
    depth = min(round((n_columns / k) ** 0.33), 16)
    if depth < 3 or scores.numel() < 2**14:
        return scores.topk(k, sorted=ordered)
    groups = n_columns // depth
    best = top_k(scores[:, : depth * groups].unflatten(1, (depth, groups)).amax(1), k, ordered=False)[1]
    columns = torch.arange(n_columns, device=scores.device)
    members = (best[:, None, :] + columns[: depth * groups : groups, None]).flatten(1)
    candidates = torch.cat([members, columns[depth * groups :].expand(n_rows, -1)], dim=1)
    values, ranks = scores.gather(1, candidates).topk(k, sorted=ordered)
    return values, candidates.gather(1, ranks)


def tanh_(x: Tensor) -> Tensor:
    """In place. Where no gradient is needed, `2 sigmoid(2x) - 1` takes a third of the time of MKL's tanh on AMD."""
    if x.requires_grad or x.numel() < 2**15 or not x.is_cpu:
        return x.tanh_()
    return x.mul_(2).sigmoid_().mul_(2).sub_(1)


def dropout(x: Tensor, rate: float) -> Tensor:
    """Inverted dropout. Each 64-bit draw serves four cells, so the rate is rounded to a multiple of 2^-16."""
    if rate == 0:
        return x
    dropped = min(round(rate * 2**16), 2**16 - 1)
    bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64, device=x.device).random_(-(2**63), None)
    kept = bits.view(torch.int16)[: x.numel()].view(x.shape) >= dropped - 2**15
    return x * kept.view(torch.uint8).to(x.dtype).mul_(2**16 / (2**16 - dropped))


def sortable(keys: Tensor, limit: int) -> Tensor:
    """Integers below `limit` in the narrowest type that holds them: a radix sort's time follows the width."""
    return keys.to(torch.int16 if limit <= 2**15 else torch.int32 if limit <= 2**31 else torch.int64)
