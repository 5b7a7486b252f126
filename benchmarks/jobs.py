"""Single measurements. Each runs in a process of its own, so that imports and peak memory count."""

import copy
import itertools
import json
import resource
import statistics
import sys
import time
from pathlib import Path

STARTED = time.perf_counter()


def seconds(call, repeats=1):
    """The median time of `call`, waiting for the GPU if there is one."""
    import torch

    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


class Laps(dict):
    last = STARTED

    def end(self, name):
        self[name], self.last = time.perf_counter() - self.last, time.perf_counter()


def _config(model, dataset, settings):
    from recbole.config import Config

    if model == "DenseFlowCF":
        from benchmarks.dense import register_dense_flowcf

        register_dense_flowcf()
    return Config(model, dataset, config_dict=settings)


def bare_ranking(n_users, n_items, width, device="cpu"):
    """The limit of scoring everyone: one matrix product and torch's top-k, on random numbers."""
    import torch

    batch = min(n_users, 2**25 // n_items)
    left, right = torch.randn(batch, width, device=device), torch.randn(n_items, width, device=device)
    out = torch.zeros(batch, n_items, device=device)
    return seconds(lambda: torch.mm(left, right.T, out=out).topk(20), 5) * n_users / batch


def stages(model, dataset, settings, repeats, batches=None, serve=False):
    """RecBole's pipeline, step by step. With `batches`, only so many are timed, and scaled up to the epoch."""
    import recbole_gencf  # noqa: I001
    from recbole.data import create_dataset, data_preparation
    from recbole.utils import get_trainer, init_seed

    laps, config = Laps(), _config(model, dataset, settings)
    laps.end("import")
    init_seed(config["seed"], True)
    train, valid, _ = data_preparation(config, create_dataset(config))
    laps.end("data")
    recommender = config.model_class(config, train.dataset).to(config["device"])
    trainer = get_trainer(config["MODEL_TYPE"], model)(config, recommender)
    trainer.eval_collector.data_collect(train)
    laps.end("build")
    shares = [1, 1]
    for index, loader in enumerate((train, valid) if batches else ()):
        chosen = list(itertools.islice(loader.batch_sampler, batches))
        shares[index] = sum(map(len, chosen)) / loader.sample_size
        vars(loader)["batch_sampler"] = chosen
    core, epochs = getattr(recommender, "core", None), itertools.count()
    if guided := hasattr(core, "guide"):
        core._alone = True
    times = [
        (seconds(lambda: trainer._train_epoch(train, next(epochs))), seconds(lambda: trainer._valid_epoch(valid)))
        for _ in range(repeats)
    ]
    for name, column, share in zip(("epoch", "validation"), zip(*times, strict=True), shares, strict=True):
        laps[name] = statistics.median(column) / share
    if guided:
        from recbole_gencf.models.base import interaction_rows

        core._alone, rows = False, interaction_rows(valid.dataset).to(config["device"])
        laps["guide"] = seconds(lambda: core.fit_guide(recommender.histories, rows))
    if serve:
        from recbole_gencf.experiments.export import export

        export(config, recommender, [train.dataset], Path("served"))
        saved = recbole_gencf.load("served")
        laps["recommend for 5,000"] = seconds(lambda: saved.recommend(saved.users[:5000]))
    elif model == "FlowCF":
        laps["limit"] = bare_ranking(valid.sample_size, core.n_items, core.settings.dims_mlp[-1], config["device"])
    return laps


def command(words):
    from recbole_gencf.cli import main

    assert main(words) == 0
    return {}


def run_recbole(model, dataset, settings):
    import recbole_gencf  # noqa: F401, I001
    from recbole.quick_start import run_recbole

    _config(model, dataset, dict(settings))
    run_recbole(model, dataset, config_dict=settings)
    return {}


def literal_stagecf(checkpoint, users):
    """A trained StageCF, beside the literal one with the same weights. Slow parts are timed on a slice of users."""
    from dataclasses import replace

    import torch

    from benchmarks.dense import DenseStageCF
    from recbole_gencf.host.checkpoints import restore

    config, model, *_ = restore(checkpoint, log=False)
    core, rows, batch = model.core, model.histories, config["train_batch_size"]
    sampler = copy.copy(core)
    sampler.settings = replace(core.settings, scheme="M3", sampling_time=4.0)
    literal, some, result = DenseStageCF(sampler, rows), rows[1 : users + 1], {}
    with torch.no_grad():
        core.eval(), sampler.eval()
        result["one pass"] = seconds(lambda: core.score(rows[1:801]), 3) / 800
        result["our 100 steps"] = seconds(lambda: sampler.score(some)) / users
        result["literal 100 steps"] = seconds(lambda: literal.score(some.dense())) / users
    core.train(), sampler.train()
    for name, fused in (("our epoch", True), ("literal epoch", False)):
        optimizer = torch.optim.Adam(core.parameters(), 1e-9, weight_decay=config["weight_decay"], fused=fused)

        def step(fused=fused, optimizer=optimizer):
            chosen = rows[torch.randperm(len(rows), device=rows.device)[:batch]]
            optimizer.zero_grad()
            core.begin_step(rows, batch) if fused else None
            (core.loss(chosen) if fused else literal.loss(chosen.dense())).backward()
            optimizer.step()

        result[name] = seconds(step, 3) / batch
    return {name: value * (len(rows) - 1) for name, value in result.items()}


def serving(model_dir):
    import torch  # noqa: F401

    laps = Laps()
    laps.end("import torch")
    import recbole_gencf

    model = recbole_gencf.load(model_dir)
    laps.end("load")
    model.recommend(model.users[:1])
    laps.end("first call")
    users = itertools.cycle(model.users[:: len(model.users) // 200])
    laps["one user, ms"] = 1000 * seconds(lambda: model.recommend([next(users)], k=20), 200)
    width = json.loads(Path(model_dir, "model.json").read_bytes())["settings"]["dims_mlp"][-1]
    laps["all users"] = seconds(lambda: model.recommend(k=20))
    laps["limit"] = bare_ranking(len(model.users), len(model.items), width)
    laps["ALS one user, ms"] = 1000 * _als_call(len(model.items), width)
    return laps


def _als_call(n_items, width):
    """`implicit`'s ALS at equal width. Its time does not depend on the factors, so they are random."""
    import numpy as np
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy import sparse

    als, rng = AlternatingLeastSquares(width), np.random.default_rng(0)
    als.user_factors, als.item_factors = (rng.random((rows, width), np.float32) for rows in (1, n_items))
    seen = sparse.random(1, n_items, 30 / n_items, "csr")
    return seconds(lambda: als.recommend(0, seen, N=20), 200)


if __name__ == "__main__":
    name, arguments = sys.argv[1], json.loads(sys.argv[2])
    del sys.argv[1:]  # RecBole reads the command line
    measured = globals()[name](**arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6 / 1.024)
    print("\n" + json.dumps(measured | {"peak GB": peak}))
