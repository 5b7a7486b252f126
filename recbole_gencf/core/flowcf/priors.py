"""The source distributions of Section 3.2 and Table 3: `(X_1 [B, I], item frequencies f [I])` to `X_0 [B, I]`."""

from collections.abc import Callable

import torch
from torch import Tensor

PRIORS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "behavior": lambda x_1, f: torch.bernoulli(f.expand_as(x_1)),  # Equation 11
    "frequency": lambda x_1, f: f.expand_as(x_1),  # Appendix A
    "uniform": lambda x_1, f: torch.rand_like(x_1),
    "gaussian": lambda x_1, f: torch.randn_like(x_1),
    "binary": lambda x_1, f: torch.rand_like(x_1).round(),
}
