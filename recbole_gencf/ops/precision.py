"""The type in which a device multiplies matrices fastest, for work that can bear three significant digits."""

import torch

from recbole_gencf.ops.tensors import has_bfloat16


def rough_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it: on a CPU it then takes a third of float32's time. Emulated, it is slow."""
    if device.type == "cpu":
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)() and torch.backends.mkldnn.is_available()
    else:
        native = device.type == "cuda" and has_bfloat16(device)
    return torch.bfloat16 if native else torch.float32
