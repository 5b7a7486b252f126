"""StageCF (Qin et al., 2026). docs/stagecf.md gives the equations, and says which of them are rebuilt."""

from functools import partial
from typing import ClassVar

import torch
from torch import Tensor

from recbole_gencf.core.decay import DECAYS
from recbole_gencf.core.gaussian import denoise, gaussian_loss
from recbole_gencf.core.graph import ItemGraph
from recbole_gencf.core.recommender import Recommender, in_chunks
from recbole_gencf.core.samplers import SAMPLERS
from recbole_gencf.core.stage_settings import StageSettings
from recbole_gencf.ops.losses import count_loss, squared_error
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import CHUNK_CELLS, empty, product, spans


class StageCF(Recommender):
    """The network's logits `z` give the estimate `q = ceiling(t) * sigmoid(z)` of `X_0 - X_t`."""

    Settings: ClassVar[type[StageSettings]] = StageSettings
    settings: StageSettings
    inclusion: Tensor

    def __init__(self, n_items: int, settings: StageSettings) -> None:
        super().__init__(n_items, settings)
        self.graph = ItemGraph(n_items, settings.graph_rank)
        self.register_buffer("inclusion", torch.empty(n_items))  # each item's chance of being in a batch's loss

    @property
    def inference(self) -> str:
        if self.settings.chosen_sampler == "one_pass":
            return "one pass"
        kind = "Gaussian denoising" if self.settings.noise == "gaussian" else self.settings.chosen_sampler
        return f"{len(self.settings.sampling_times)} {kind} steps"

    @torch.no_grad()
    def prepare(self, train: Rows) -> None:
        self.graph.prepare(train)
        counts = train.item_counts() + 0.5
        if self.settings.noise == "burn_down" and self.settings.scheme != "M2":
            self._start_network(train, normalize=True, level=2, bias=(counts / (len(train) + 1)).logit())
        else:  # the outputs are values, not logits
            self._start_network(train, normalize=True, level=0.05)
        wanted = self.settings.sampled_items or self.n_items
        share = counts.sqrt() / counts.sqrt().sum()
        self.inclusion.copy_((wanted * share).clamp(max=1) if wanted < self.n_items else torch.ones_like(share))

    def elapsed(self, t: Tensor, affinity: Tensor | float) -> Tensor:
        """`F_u(t) = t / (1 + gamma G~ r_u)`: items related to the user's history decay more slowly."""
        return self.settings.decay_rate * t / (1 + self.settings.gamma * affinity)

    def survival(self, t: Tensor, affinity: Tensor | float) -> Tensor:
        """`p_t = E[X_t] / K` for an item that the user has."""
        return DECAYS[self.settings.decay].survival(self.elapsed(t, affinity))

    def burn_down(self, t: Tensor, affinity: Tensor) -> Tensor:
        """Draw `X_t` for items that users have."""
        decay, elapsed = DECAYS[self.settings.decay], self.elapsed(t, affinity)
        return decay.draw(elapsed, decay.survival(elapsed), self.settings.n_stages)

    def ceiling(self, t: Tensor) -> Tensor:
        """The largest `E[X_0 - X_t]`: that of an item which the user surely has, and which decays at full speed."""
        return self.settings.n_stages * (1 - self.survival(t, 0.0))

    def loss_weight(self, t: Tensor, affinity: Tensor) -> Tensor:
        """`p_t` for the instantaneous loss, and `(p_{t-dt} - p_t) / dt` for the finite-time one."""
        if not self.settings.importance_weight or self.settings.scheme == "M0":
            return torch.ones_like(affinity)
        if self.settings.objective == "instantaneous":
            return self.survival(t, affinity)
        step = self.settings.step_length
        return (self.survival(t - step, affinity) - self.survival(t, affinity)).relu_() / step

    def loss(self, histories: Rows) -> Tensor:
        """`sum_i w (q - (X_0 - X_t) log q) / K`, less the terms that no weight of the network changes."""
        settings, network = self.settings, self.network
        t = torch.randint(1, settings.n_steps + 1, (len(histories),), device=histories.device) * settings.step_length
        if settings.noise == "gaussian":
            return in_chunks(partial(gaussian_loss, network, settings), histories, t).mean()
        affinity = self.graph.affinity(histories)
        if settings.scheme == "M0":  # reconstruct the whole history from itself
            t, x_t = torch.zeros_like(t), histories.weights
            ceiling, missing = torch.ones_like(t), histories.weights
        else:
            x_t = self.burn_down(t[histories.users], affinity.own)
            ceiling, missing = self.ceiling(t) / settings.n_stages, 1 - x_t / settings.n_stages
        shown = network.corrupt(histories.with_values(x_t), normalize=True)
        h = network.hidden(shown @ network.item_in, t / settings.diffusion_time)
        if settings.scheme == "M2":
            return squared_error(h, network.item_out, histories) * self.n_items  # a sum over items, as below

        weight = self.loss_weight(t[histories.users], affinity.own)
        cost = histories.with_values(weight * ceiling[histories.users])
        # Dividing a sampled item's term by its chance of being drawn keeps the sum unbiased.
        others = (torch.rand_like(self.inclusion) < self.inclusion).nonzero().flatten()

        def other_cost(columns: Tensor) -> Tensor:
            weight = self.loss_weight(t[:, None], affinity.others(columns))
            return weight.mul_(ceiling[:, None]).div_(self.inclusion[columns])

        return count_loss(h, network.item_out, cost, weight * missing, others, other_cost)

    def score(self, histories: Rows, out: Tensor | None = None) -> Tensor:
        settings, network = self.settings, self.network
        if settings.chosen_sampler == "one_pass":
            # The logits rank as q does, and do not round to ties.
            embedded = network.corrupt(histories, normalize=True) @ network.item_in
            return self._output(embedded, 0 if settings.scheme == "M0" else settings.sampling_time, out)
        out = empty(len(histories), self.n_items, histories.device) if out is None else out
        generator = torch.Generator(histories.device).manual_seed(settings.seed)
        for chunk in spans(len(histories), min(256, CHUNK_CELLS // self.n_items)):
            if settings.noise == "gaussian":
                out[chunk] = denoise(network, settings, histories[chunk].dense())
            else:
                out[chunk] = self.burn_up(histories[chunk], generator)
        return out

    def as_chances(self, scores: Tensor) -> Tensor:
        if self.settings.chosen_sampler == "one_pass":
            return scores if self.settings.scheme == "M2" else scores.sigmoid_()
        counts = self.settings.noise == "burn_down" and self.settings.scheme != "M2"
        return scores.div_(self.settings.n_stages) if counts else scores

    def _output(self, embedded: Tensor, t: float, out: Tensor | None = None) -> Tensor:
        return product(self.network.hidden(embedded, t / self.settings.diffusion_time), self.network.item_out, out)

    def burn_up(self, histories: Rows, generator: torch.Generator) -> Tensor:
        """Run the reverse process from `X = K r_u` at `T'`. The first layer is updated by the gains alone."""
        settings, item_in = self.settings, self.network.item_in
        stages, sampler = settings.n_stages, SAMPLERS[settings.chosen_sampler]
        x, embedded = stages * histories.dense(), stages * (histories @ item_in)
        affinity, output = self.graph.affinity(histories).dense(), torch.empty_like(x)

        def limits(start: float, end: float, cells: Tensor | slice) -> tuple[Tensor, Tensor]:
            related = affinity.view(-1)[cells]
            now, then = (self.survival(x.new_tensor(time), related) for time in (start, end))
            return stages - x.view(-1)[cells], (then - now).div_((1 - now).clamp_(min=1e-12)).clamp_(0, 1)

        for start, end in settings.sampling_times:
            self._output(embedded / x.norm(dim=1, keepdim=True).clamp(min=1e-12), start, output)
            if settings.scheme == "M2":  # the network predicts r_u itself
                q = (stages * output - x).relu_()
            else:
                q = output.sigmoid_().mul_(ceiling := self.ceiling(x.new_tensor(start)))
            gain = sampler(q, partial(limits, start, end), generator)
            embedded += gain @ item_in
            if isinstance(gain, Rows):
                x.index_put_((gain.users, gain.items), gain.weights, accumulate=True)
            else:
                x += gain
        if settings.scheme == "M2":
            return output
        # Counts tie, so the last estimate orders items with equal counts. It is too small to pass a higher count.
        return x if settings.chosen_sampler == "mean" else x.add_(q.div_(ceiling), alpha=0.5)
