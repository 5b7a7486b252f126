"""Refusing work that cannot fit, before the system ends it with no message."""

from contextlib import suppress
from pathlib import Path

import psutil
import torch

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
