"""Single measurements. Each runs in a process of its own, so that imports and peak memory count."""

import copy
import itertools
import json
import sys
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.stopwatch import Stopwatch, Trained, peak_gb, seconds


def settings(dataset, data_path):
    from benchmarks.data import settings_for

    return settings_for(dataset, Path(data_path), Path.cwd())


def bare_ranking(n_users, n_items, width, device="cpu"):
    """The limit of scoring everyone: one `torch.mm` and `torch.topk`, on random numbers."""
    import torch

    batch = min(n_users, 2**25 // n_items)
    left, right = torch.randn(batch, width, device=device), torch.randn(n_items, width, device=device)
    out = torch.zeros(batch, n_items, device=device)
    return seconds(lambda: torch.mm(left, right.T, out=out).topk(20), 5) * n_users / batch


def command(words, model=None):
    watch = Stopwatch()
    from recbole_gencf.cli import main

    if model:
        watch.training(model)
    elif words[0] == "recommend":
        watch.recommending()
    assert main(words) == 0
    return watch.stages()


def run_recbole(model, dataset, settings, batches=None, test=True):
    watch = Stopwatch()
    import recbole_gencf  # noqa: F401, I001
    from recbole.quick_start import run_recbole

    if model == "DenseFlowCF":
        from benchmarks.dense import register_dense_flowcf

        register_dense_flowcf()
    watch.training(model, batches, test)
    with suppress(Trained):
        run_recbole(model, dataset, config_dict=settings)
    measured, start = watch.stages(), time.perf_counter()
    if core := getattr(watch.model, "core", None):
        shape = watch.model.n_users - 1, core.n_items, core.settings.dims_mlp[-1]
        measured["limit"] = bare_ranking(*shape, watch.model.device)
    return measured | {"aside": time.perf_counter() - start}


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

    import recbole_gencf

    start = time.perf_counter()
    model = recbole_gencf.load(model_dir)
    users = itertools.cycle(model.users[:: len(model.users) // 200])
    width = json.loads(Path(model_dir, "model.json").read_bytes())["settings"]["dims_mlp"][-1]
    return {
        "load": time.perf_counter() - start,
        "first call": seconds(lambda: model.recommend(model.users[:1])),
        "one user, ms": 1000 * seconds(lambda: model.recommend([next(users)], k=20), 200),
        "all users": seconds(lambda: model.recommend(k=20)),
        "peak GB": peak_gb(),
        "limit": bare_ranking(len(model.users), len(model.items), width),
        "ALS one user, ms": 1000 * _als_call(len(model.items), width),
    }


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
    print("\n" + json.dumps(globals()[name](**arguments)))
