"""Modules whose sizes follow from the data that they are fitted to."""

from typing import Any

import torch
from torch import Tensor, nn


class Resizable(nn.Module):
    """Its buffers are empty until it is fitted, and take the shapes and types of stored ones."""

    def __init__(self, *buffers: str) -> None:
        super().__init__()
        for name in buffers:
            self.register_buffer(name, torch.empty(0))

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *args: Any) -> None:
        for name, buffer in self._buffers.items():
            if buffer is not None and prefix + name in state:
                self._buffers[name] = torch.empty_like(state[prefix + name], device=buffer.device)
        super()._load_from_state_dict(state, prefix, *args)
