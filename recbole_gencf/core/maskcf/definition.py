"""MaskCF on dense tensors. It is FlowCF's discrete path from an empty prior, and a burn-down with one stage.

States are `[B, I]`, a row for each user.
"""

import torch
from torch import Tensor, nn

from recbole_gencf.core.generative import Generative, Report
from recbole_gencf.core.maskcf.settings import MaskSettings
from recbole_gencf.core.maskcf.start import default_temperature, place_new_items, spectral_start
from recbole_gencf.ops.rows import Rows


def length(vectors: Tensor) -> Tensor:
    """`[n, 1]` for `vectors [n, d]`. It stays above zero, so that an empty history has a cosine of 0 with all items."""
    return (torch.linalg.vector_norm(vectors, dim=1, keepdim=True).square() + 0.01).sqrt()


class ItemTable(nn.Module):
    """`z_i = cos(sum of E_j over the state, E_i) / tau + b_i`. One table `E [I, d]` is both input and output."""

    temperature: Tensor

    def __init__(self, n_items: int, settings: MaskSettings) -> None:
        super().__init__()
        self.vectors = nn.Parameter(torch.empty(n_items, settings.width(n_items)))
        self.bias = nn.Parameter(torch.empty(n_items))
        self.register_buffer("temperature", torch.ones(()))

    @property
    def item_vectors(self) -> Tensor:
        return self.vectors

    def forward(self, x_t: Tensor, t: Tensor) -> Tensor:
        """Logits `[B, I]`. The time is not used."""
        profiles = x_t @ self.vectors
        cosines = (profiles / length(profiles)) @ (self.vectors / length(self.vectors)).T
        return cosines / self.temperature + self.bias


class MaskCF(Generative):
    """One table of item vectors, trained to name the items that were masked out of a history.

    >>> class MyMask(MaskCF):
    ...     def path(self, x):  # a mask rate of its own for each user
    ...         return x * (torch.rand_like(x) < torch.rand_like(x[:, :1]))
    """

    Settings = MaskSettings
    network_class = ItemTable
    network_advice = "Lower embedding_size"
    training_parts = (*Generative.training_parts, "path", "predict", "objective")
    scoring_parts = (*Generative.scoring_parts, "predict")
    popularity: Tensor

    def __init__(self, n_items: int, settings: MaskSettings) -> None:
        super().__init__(n_items, settings)
        self.register_buffer("popularity", torch.empty(n_items), persistent=False)

    def prepare(self, train: Rows) -> None:
        self.popularity.copy_(train.item_counts().clamp(min=1))
        if self.steps and isinstance(self.network, ItemTable):  # it goes on from another model
            place_new_items(self.network, train)
        super().prepare(train)

    def initialise(self, train: Rows) -> None:
        self.network.vectors.copy_(spectral_start(train, self.network.vectors.shape[1]))
        self.network.bias.copy_(self.popularity.log() / 2)
        self.network.temperature.fill_(self.settings.temperature or default_temperature(train))

    def path(self, x: Tensor) -> Tensor:
        """`X_t`: each of a user's items is masked with probability `mask_rate`."""
        return x * (torch.rand_like(x) >= self.settings.mask_rate)

    def predict(self, x_t: Tensor) -> Tensor:
        """The logits of the items that are missing from `x_t`."""
        return self.network(x_t, x_t.new_full((len(x_t),), 1 - self.settings.mask_rate))

    def objective(self, logits: Tensor, x_t: Tensor, x: Tensor) -> Tensor:
        """The mean negative log-likelihood of the masked items, under a softmax over the items that `x_t` lacks."""
        masked = x * (x_t == 0)
        log_probabilities = logits.masked_fill(x_t != 0, -1e9).log_softmax(1)
        return -(masked * log_probabilities).sum() / masked.sum().clamp(min=1)

    def dense_loss(self, x: Tensor) -> Tensor:
        x_t = self.path(x)
        return self.objective(self.predict(x_t), x_t, x)

    def sampler(self, x: Tensor, report: Report) -> Tensor:
        """One pass: the history is taken as what is left of a longer one."""
        report(1 - self.settings.mask_rate, x)
        return self.predict(x)

    def as_probabilities(self, scores: Tensor, histories: Rows) -> Tensor:
        """The chance of each item among those that a history lacks, times about as many as it is missing."""
        chances = torch.softmax(scores, 1, out=scores)
        lacking = (1 - histories.row_sums(chances[histories.users, histories.items])).clamp_(min=1e-3)
        return chances.mul_(((histories.sizes + 1) / lacking)[:, None])

    @property
    def inference(self) -> str:
        return "its own sampler" if self.samples_at_random else "one pass"

    @property
    def cells_per_user(self) -> int:
        return 2 * self.settings.width(self.n_items)
