"""Single measurements. Each runs in a process of its own, so that imports and peak memory count."""

import json
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from benchmarks.stopwatch import Stopwatch, Trained, seconds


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
        n_items, width = core.base.network.item_vectors.shape
        measured["limit"] = bare_ranking(watch.model.n_users - 1, n_items, width, watch.model.device)
    return measured | {"aside": time.perf_counter() - start}


def paths(dataset, model, data_path, epochs):
    """A model's epoch and validation at its preset: by the definition, by the shortcuts, and as the product chooses."""
    watch = Stopwatch()
    import recbole_gencf
    from recbole_gencf.core import generative

    watch.training(model)
    chooses, result = generative.dense_is_faster, {}
    options = {"data_path": data_path, "epochs": epochs, "stopping_step": epochs, "show_progress": False}
    for name in ("dense", "shortcut", "chosen"):
        generative.dense_is_faster = chooses if name == "chosen" else lambda *_: False
        watch.laps.clear()
        recbole_gencf.fit(dataset=dataset, model=model, shortcuts=name != "dense", **options)
        result |= {f"{name} {stage}": watch.stages()[stage] for stage in ("epoch", "validation")}
    return result


def dense_stagecf(dataset, data_path, users):
    """StageCF's shortcuts beside its definition, with equal weights. Each part is timed on a slice of the users."""
    import torch

    import recbole_gencf
    from recbole_gencf.core.stagecf import StageCF

    trained = recbole_gencf.fit(dataset=dataset, model="StageCF", data_path=data_path, epochs=5, show_progress=False)
    rows, batch, result = trained._contents.histories, trained.result.settings["train_batch_size"], {}

    def variant(**settings):
        core = StageCF(rows.n_items, replace(trained.core.settings, **settings)).to(rows.device)
        core.go_on_from(trained.core)
        core.prepare(rows)
        return core

    def scoring(core, count, repeats=1):
        scorer = core.scorer()
        return seconds(lambda: scorer(rows[:count]), repeats) / min(count, len(rows))

    def training(core, fused):
        optimizer = torch.optim.Adam(core.parameters(), 1e-9, fused=fused)

        def step():
            optimizer.zero_grad()
            core.loss(rows[torch.randperm(len(rows), device=rows.device)[:batch]]).backward()
            optimizer.step()
            core.after_step(batch / len(rows))

        return seconds(step, 3) / min(batch, len(rows))

    dense, burn_up = {"shortcuts": False, "graph_rank": None, "average_epochs": 0}, {"scheme": "M3", "sampling_time": 4}
    result["one pass"] = scoring(variant(), 800, repeats=3)
    result["our 100 steps"] = scoring(variant(**burn_up), users)
    result["dense 100 steps"] = scoring(variant(**burn_up, **dense), users)
    result["our epoch"] = training(variant(), fused=True)
    result["dense epoch"] = training(variant(**dense), fused=False)
    return {name: value * len(rows) for name, value in result.items()}


if __name__ == "__main__":
    name, arguments = sys.argv[1], json.loads(sys.argv[2])
    del sys.argv[1:]  # RecBole reads the command line
    print("\n" + json.dumps(globals()[name](**arguments)))
