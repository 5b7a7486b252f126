"""Gaussian diffusion in place of the burn-down, for StageCF's ablation: M2 predicts `x_0`, and M3 the noise.

As in DiffRec, `x_t = sqrt(1 - v_t) x_0 + sqrt(v_t) e`, with the variance `v_t` growing linearly to `noise_scale`.
"""

import torch
from torch import Tensor

from recbole_gencf.core.generative import Report
from recbole_gencf.core.stagecf.definition import BurnDown


def _variance(model: BurnDown, t: Tensor) -> Tensor:
    return model.settings.noise_scale * t / model.settings.diffusion_time


def path(model: BurnDown, r: Tensor, t: Tensor, affinity: Tensor) -> Tensor:
    variance = _variance(model, t)
    return (1 - variance).sqrt() * r + variance.sqrt() * torch.randn_like(r)


def noise_error(model: BurnDown, z: Tensor, r: Tensor, x_t: Tensor, t: Tensor, affinity: Tensor) -> Tensor:
    variance = _variance(model, t)
    noise = (x_t - (1 - variance).sqrt() * r) / variance.sqrt()
    return (z - noise).square().sum(1).mean()


def sampler(model: BurnDown, r: Tensor, report: Report) -> Tensor:
    """Follow the posterior means from the history, taken as `x_T'`."""
    x = r
    for start, end in model.settings.sampling_times:
        report(start, x)
        t, earlier = r.new_full((len(r), 1), start), r.new_full((len(r), 1), end)
        now, then = _variance(model, t.double()), _variance(model, earlier.double())
        x_0 = model.output(x, t)
        if model.settings.scheme == "M3":
            x_0 = (x - now.sqrt().float() * x_0) / (1 - now).sqrt().float()
        kept = (1 - now) / (1 - then)
        x = ((1 - then).sqrt() * (1 - kept) / now).float() * x_0 + (kept.sqrt() * then / now).float() * x
    report(end, x)
    return x
