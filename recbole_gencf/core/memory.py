"""Refusing work that cannot fit, before the system ends it with no message."""

from contextlib import suppress
from pathlib import Path

import psutil
import torch

from recbole_gencf.core.recommender import Recommender
from recbole_gencf.core.rows import Rows
from recbole_gencf.errors import UserError


def memory_limit(device: torch.device) -> int:
    """The bytes that this process may use: the card's, the container's or the machine's."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    with suppress(OSError, ValueError):
        return min(int(Path("/sys/fs/cgroup/memory.max").read_text()), psutil.virtual_memory().total)
    return psutil.virtual_memory().total


def require_memory(needs: dict[str, float], device: torch.device) -> None:
    """`needs` maps advice, such as "Lower dims_mlp", to the bytes that it concerns."""
    total, limit = sum(needs.values()), memory_limit(device)
    if total > limit:
        advice = max(needs, key=needs.__getitem__)
        raise UserError(f"This needs at least {total / 1e9:,.1f} GB, and there are {limit / 1e9:,.1f} GB. {advice}.")


def refuse_if_too_large(model: Recommender, train: Rows, batch_size: int, device: torch.device) -> None:
    """A lower bound on training's memory, from a model built on the meta device."""
    weights = sum(weight.numel() for weight in model.trained.parameters())
    widths = sum(model.settings.dims_mlp)
    needs: dict[str, float] = {
        "Lower dims_mlp": 20 * weights,  # with their gradients, Adam's state and the best epoch's copy
        "Lower graph_rank": 4 * sum(buffer.numel() for buffer in model.buffers()),
        "Lower train_batch_size": 16 * min(batch_size, len(train)) * widths,
    }
    require_memory(needs, device)
