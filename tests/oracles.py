"""The papers' equations on dense matrices, written for reading and not for speed."""

import torch

from recbole_gencf.core.network import sinusoids


def mlp(network, x, t):
    """The network without dropout, with the time embedding joined to the input."""
    t = torch.as_tensor(t, dtype=torch.float32).expand(len(x))
    joined = torch.cat([x, network.clock(sinusoids(t, network.clock.in_features))], dim=1)
    h = torch.tanh(joined @ torch.cat([network.item_in, network.time_in.weight.T]) + network.time_in.bias)
    for layer in network.layers:
        h = torch.tanh(layer(h))
    return h @ network.item_out[:, :-1].T + network.item_out[:, -1]


def unit(x):
    return x / x.norm(dim=1, keepdim=True).clamp(min=1e-12)


def flow_scores(model, x, discrete):
    """Algorithms 2 and 3. Also returns the last state."""
    n = model.settings.n_steps
    shape = unit if getattr(model.settings, "normalize_input", False) else torch.clone
    x_t = x
    for i in range(n - model.settings.s_steps, n - 1):
        velocity = (mlp(model.network, shape(x_t), i / n) - x_t) / (1 - i / n)
        x_t = x_t + velocity / n
        if discrete:
            x_t = torch.maximum((x_t >= 0.5).float(), x)
    return mlp(model.network, shape(x_t), (n - 1) / n), x_t


def item_graph(r):
    scaled = r / r.sum(1, keepdim=True).clamp(min=1).sqrt() / r.sum(0).clamp(min=1).sqrt()
    return scaled.T @ scaled


def survival(settings, t, r, graph):
    return torch.exp(-t / (1 + settings.gamma * r @ graph))


def stage_estimate(model, x, t):
    settings, t = model.settings, torch.as_tensor(t, dtype=torch.float32)
    logits = mlp(model.network, unit(x), t.flatten() / settings.diffusion_time)
    return settings.n_stages * (1 - torch.exp(-t)) * torch.sigmoid(logits)


def stage_loss(model, r, graph, t, x_t):
    settings = model.settings
    weight = survival(settings, t, r, graph)
    if settings.objective == "finite_time":
        weight = (survival(settings, t - settings.step_length, r, graph) - weight) / settings.step_length
    if not settings.importance_weight:
        weight = 1
    q = stage_estimate(model, x_t, t)
    return (weight * (q - (settings.n_stages * r - x_t) * q.log())).sum(1).mean() / settings.n_stages


def burn_up(model, r, graph, sampler):
    settings = model.settings
    x = settings.n_stages * r
    for start, end in settings.sampling_times:
        q, room = stage_estimate(model, x, start), settings.n_stages - x
        now, then = survival(settings, start, r, graph), survival(settings, end, r, graph)
        rate = (then - now) / (1 - now)
        if sampler == "bridge":
            x = x + torch.binomial(torch.minimum(q.round(), room), rate)
        elif sampler == "poisson":
            x = x + torch.minimum(torch.poisson(q * rate), room)
        else:
            x = x + torch.minimum(q, room) * rate
    return x


def ease(r, penalty):
    inverse = torch.linalg.inv(r.T.double() @ r.double() + penalty * torch.eye(r.shape[1]))
    return (torch.eye(r.shape[1]) - inverse / inverse.diag()).float()


def gradients(loss, model):
    return torch.cat([each.flatten() for each in torch.autograd.grad(loss, list(model.trained.parameters()))])
