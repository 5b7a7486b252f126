"""Gaussian diffusion in place of the burn-down, for StageCF's ablation: M2 predicts `x_0`, and M3 the noise.

As in DiffRec, `x_t = sqrt(1 - v_t) x_0 + sqrt(v_t) e`, with the variance `v_t` growing linearly to `noise_scale`.
"""

import math

import torch
from torch import Tensor

from recbole_gencf.core.network import Network
from recbole_gencf.core.stage_settings import StageSettings


def _predict(network: Network, x: Tensor, progress: Tensor) -> Tensor:
    embedded = network.corrupt(x, normalize=True) @ network.item_in
    return (network.hidden(embedded, progress) @ network.item_out.T).float()


def gaussian_loss(network: Network, settings: StageSettings, x0: Tensor, t: Tensor) -> Tensor:
    """Each user's summed squared error, `[B]`."""
    progress = t / settings.diffusion_time
    variance, noise = settings.noise_scale * progress[:, None], torch.randn_like(x0)
    prediction = _predict(network, (1 - variance).sqrt() * x0 + variance.sqrt() * noise, progress)
    return (prediction - (x0 if settings.scheme == "M2" else noise)).square().sum(1)


def denoise(network: Network, settings: StageSettings, x: Tensor) -> Tensor:
    """Follow the posterior means from the history `x`, taken as `x_T'`."""
    for start, end in settings.sampling_times:
        now, then = (settings.noise_scale * time / settings.diffusion_time for time in (start, end))
        x0 = _predict(network, x, x.new_full((1,), start / settings.diffusion_time))
        if settings.scheme == "M3":
            x0 = (x - math.sqrt(now) * x0) / math.sqrt(1 - now)
        kept = (1 - now) / (1 - then)
        x = (math.sqrt(1 - then) * (1 - kept) / now) * x0 + (math.sqrt(kept) * then / now) * x
    return x
