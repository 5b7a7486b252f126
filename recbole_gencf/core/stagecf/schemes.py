"""StageCF with its paper's ablations M0 to M3. Each is a path, an objective and a sampler; M3 is the definition."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from recbole_gencf.core import shortcuts
from recbole_gencf.core.generative import Report
from recbole_gencf.core.initialisation import initialise
from recbole_gencf.core.stagecf import gaussian
from recbole_gencf.core.stagecf.definition import DECAY_PARTS, BurnDown
from recbole_gencf.core.stagecf.gains import GAINS
from recbole_gencf.core.stagecf.settings import StageSettings
from recbole_gencf.errors import UserError
from recbole_gencf.ops.randomness import RowRandom
from recbole_gencf.ops.rows import Rows


def unchanged(model: BurnDown, r: Tensor, t: Tensor, affinity: Tensor) -> Tensor:
    return r


def reconstruction(model: BurnDown, z: Tensor, r: Tensor, x_t: Tensor, t: Tensor, affinity: Tensor) -> Tensor:
    """Equation 36 with the whole history as the target, and no weight."""
    return (z.float().sigmoid() - r * functional.logsigmoid(z.float())).sum(1).mean()


def squared_error(model: BurnDown, z: Tensor, r: Tensor, x_t: Tensor, t: Tensor, affinity: Tensor) -> Tensor:
    return (z - r).square().sum(1).mean()


def one_pass(model: BurnDown, r: Tensor, report: Report) -> Tensor:
    """The output at `X = K r` and `T'`. Logits rank as `q` does, and do not round to ties."""
    x = model.settings.n_stages * r
    report(model.settings.sampling_time, x)
    return model.output(x, r.new_full((len(r), 1), model.settings.sampling_time))


def toward_prediction(model: BurnDown, r: Tensor, report: Report) -> Tensor:
    """The burn-up for a network that predicts `r` itself. Its last prediction gives the scores."""
    stages, gain = model.settings.n_stages, GAINS[model.settings.chosen_sampler]
    x, affinity, random = stages * r, model.graph(r), RowRandom(r, model.settings.seed)
    for start, end in model.settings.sampling_times:
        report(start, x)
        t, earlier = r.new_full((len(r), 1), start), r.new_full((len(r), 1), end)
        prediction = model.output(x, t)
        x = x + gain((stages * prediction - x).relu(), stages - x, model.step_rate(t, earlier, affinity), random)
    report(end, x)
    return prediction


@dataclass(frozen=True)
class Scheme:
    path: Callable[..., Tensor]
    objective: Callable[..., Tensor]
    reverse: Callable[..., Tensor]  # the sampler, unless the settings ask for one pass
    logits: bool = True  # false where the network's outputs are plain values
    timed: bool = True  # false where the network is told no time


SCHEMES = {
    ("M0", "burn_down"): Scheme(unchanged, reconstruction, one_pass, timed=False),
    ("M1", "burn_down"): Scheme(BurnDown.path, BurnDown.objective, BurnDown.sampler),
    ("M2", "burn_down"): Scheme(BurnDown.path, squared_error, toward_prediction, logits=False),
    ("M3", "burn_down"): Scheme(BurnDown.path, BurnDown.objective, BurnDown.sampler),
    ("M2", "gaussian"): Scheme(gaussian.path, squared_error, gaussian.sampler, logits=False),
    ("M3", "gaussian"): Scheme(gaussian.path, gaussian.noise_error, gaussian.sampler, logits=False),
}


class StageCF(BurnDown):
    """Diffusion in which users' interests burn down by stages, and are burnt up again (Qin et al., 2026)."""

    inclusion: Tensor

    def __init__(self, n_items: int, settings: StageSettings) -> None:
        super().__init__(n_items, settings)
        self.scheme = SCHEMES[settings.scheme, settings.noise]
        self.register_buffer("inclusion", torch.empty(n_items))  # each item's probability of entering a sampled loss

    def path(self, r: Tensor, t: Tensor, affinity: Tensor) -> Tensor:
        return self.scheme.path(self, r, t, affinity)

    def output(self, x_t: Tensor, t: Tensor) -> Tensor:
        return super().output(x_t, t * self.scheme.timed)

    def objective(self, z: Tensor, r: Tensor, x_t: Tensor, t: Tensor, affinity: Tensor) -> Tensor:
        return self.scheme.objective(self, z, r, x_t, t, affinity)

    def sampler(self, r: Tensor, report: Report) -> Tensor:
        return (one_pass if self.in_one_pass else self.scheme.reverse)(self, r, report)

    def prepare(self, train: Rows) -> None:
        super().prepare(train)
        roots, wanted = (train.item_counts() + 0.5).sqrt(), self.settings.sampled_items or self.n_items
        self.inclusion.copy_((wanted * (roots / roots.sum())).clamp(max=1) if wanted < self.n_items else roots**0)

    def initialise(self, train: Rows) -> None:
        if self.scheme.logits:
            initialise(self.network, train, level=2, bias=((train.item_counts() + 0.5) / (len(train) + 1)).logit())
        else:
            initialise(self.network, train, level=0.05)

    @property
    def in_one_pass(self) -> bool:
        return self.settings.chosen_sampler == "one_pass"

    @property
    def samples_at_random(self) -> bool:
        return super().samples_at_random or self.settings.chosen_sampler in ("bridge", "poisson")

    @property
    def inference(self) -> str:
        if shortcuts.replaced(self, ("sampler",)):
            return "its own sampler"
        kind = "Gaussian denoising" if self.settings.noise == "gaussian" else self.settings.chosen_sampler
        return "one pass" if self.in_one_pass else f"{len(self.settings.sampling_times)} {kind} steps"

    def unused_parts(self) -> tuple[str, ...]:
        return (*DECAY_PARTS, "step_rate") if self.in_one_pass else ()

    def as_probabilities(self, scores: Tensor, histories: Rows) -> Tensor:
        if not self.scheme.logits:
            return scores
        return scores.sigmoid_() if self.in_one_pass else scores.div_(self.settings.n_stages)

    def scoring_state(self, with_histories: bool) -> dict[str, Tensor]:
        if not with_histories and self.settings.graph_rank is None:
            raise UserError(
                "The exact item graph (graph_rank=~) is made of users' histories, so this model cannot be saved "
                "without them. Train with a graph_rank such as 16."
            )
        return super().scoring_state(with_histories)
