"""The baselines: both papers written out on dense matrices, as their authors would run them."""

import recbole.data.utils
import torch
from recbole.model.abstract_recommender import AutoEncoderMixin, GeneralRecommender
from recbole.utils import InputType
from torch import nn
from torch.nn import functional

from recbole_gencf.host.registry import publish


class DenseNetwork(nn.Module):
    def __init__(self, n_items, dims, dropout, input_dropout):
        super().__init__()
        self.clock = nn.Linear(1, 10)
        self.layers = nn.ModuleList(map(nn.Linear, [n_items + 10, *dims], [*dims, n_items]))
        self.rates = [input_dropout] + [dropout] * len(dims)

    def forward(self, x, t):
        h = torch.cat([x, self.clock(t)], dim=1)
        for layer, rate in zip(self.layers, self.rates, strict=True):
            h = layer(functional.dropout(h, rate, self.training))
            h = h if layer is self.layers[-1] else h.tanh()
        return h


class DenseFlowCF(GeneralRecommender, AutoEncoderMixin):
    """It runs on RecBole's stock data set, loaders and trainer."""

    input_type = InputType.LISTWISE

    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        self.build_histroy_items(dataset)
        self.n_steps = config["n_steps"]
        self.network = DenseNetwork(self.n_items, config["dims_mlp"], 0.1, 0.1)
        self.register_buffer("frequency", dataset[self.ITEM_ID].bincount(minlength=self.n_items) / self.n_users)

    def calculate_loss(self, interaction):
        target = self.get_rating_matrix(interaction[self.USER_ID])
        t = torch.randint(self.n_steps, (len(target), 1), device=target.device) / self.n_steps
        prior = torch.bernoulli(self.frequency.expand_as(target))
        return functional.mse_loss(self.network(torch.where(torch.rand_like(target) < t, target, prior), t), target)

    def full_sort_predict(self, interaction):
        history = self.get_rating_matrix(interaction[self.USER_ID])
        t = history.new_full((len(history), 1), 1 - 2 / self.n_steps)
        turned_on = history.lerp(self.network(history, t), 0.5) >= 0.5
        return self.network(history.masked_fill(turned_on, 1), t + 1 / self.n_steps)

    def predict(self, interaction):
        return self.full_sort_predict(interaction).gather(1, interaction[self.ITEM_ID][:, None])[:, 0]


def register_dense_flowcf():
    publish(DenseFlowCF)
    recbole.data.utils.get_dataloader = recbole.data.utils._get_AE_dataloader  # batches of users


class DenseStageCF:
    """Runs our model's own weights literally, so that both samplers do the same work."""

    def __init__(self, core, train):
        self.core, self.settings = core, core.settings
        users, items = train.sizes.clamp(min=1), train.item_counts().clamp(min=1)
        self.graph = train.with_values((users[train.users] * items[train.items]).rsqrt())
        self.transposed = self.graph.T

    def speeds(self, r):
        """`1 / (1 + gamma G~ r)`. Even this baseline forms no items x items matrix."""
        return 1 / (1 + self.settings.gamma * (self.transposed @ (self.graph @ r.T.contiguous())).T)

    def estimate(self, x, t):
        network = self.core.network
        x = functional.dropout(functional.normalize(x), self.settings.input_dropout, self.core.training)
        logits = network.hidden(x @ network.item_in, t[:, 0] / self.settings.diffusion_time) @ network.item_out.T
        return self.settings.n_stages * (1 - torch.exp(-t)) * logits.sigmoid()

    def loss(self, r):
        t = torch.randint(1, self.settings.n_steps + 1, (len(r), 1), device=r.device) * self.settings.step_length
        survival, start = torch.exp(-t * self.speeds(r)), self.settings.n_stages * r
        x = torch.binomial(start, survival)
        q = self.estimate(x, t)
        return (survival * (q - (start - x) * (q + 1e-30).log())).sum(1).mean() / self.settings.n_stages

    def score(self, r):
        speeds, x = self.speeds(r), self.settings.n_stages * r
        for start, end in self.settings.sampling_times:
            now, then = torch.exp(-start * speeds), torch.exp(-end * speeds)
            trials = torch.minimum(self.estimate(x, r.new_full((1, 1), start)).round(), self.settings.n_stages - x)
            x = x + torch.binomial(trials, (then - now) / (1 - now))
        return x
