"""One test for each repair. RECBOLE_GENCF_SKIP_REPAIRS=NAME makes test_NAME fail wherever the fault is present."""

import os
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from recbole.config import Config
from recbole.data import create_dataset
from recbole.data.dataset import dataset as dataset_module
from recbole.quick_start import load_data_and_model, objective_function, run_recbole
from recbole.trainer import HyperTuning
from support import python, write_inter

from recbole_gencf.host.compat import repairs

pytestmark = pytest.mark.usefixtures("toy")
BRIEF = {"epochs": 1, "show_progress": False}


def test_each_repair_has_a_test_and_a_line_in_the_docs():
    docs = (Path(__file__).parent.parent / "docs/recbole.md").read_text(encoding="utf-8")
    for repair in repairs.REPAIRS:
        assert f"test_{repair.__name__}" in globals()
        assert f"`{repair.__name__}`" in docs


def test_the_opt_out():
    code = "import recbole_gencf, recbole.config as c; print(hasattr(c.Config._init_device, '__wrapped__'))"
    assert python(code, RECBOLE_GENCF_SKIP_REPAIRS="devices").strip() == "False"


def test_numpy_aliases():
    assert Config("BPR", "toy")["model"] == "BPR"
    assert np.float(1.5) == 1.5


def test_ray_import():
    code = "import sys, recbole_gencf, recbole.quick_start; print('ray' in sys.modules)"
    assert python(code).strip() == "False"


def test_kmeans_import():
    assert Config("LDiffRec", "toy").model_class.__name__ == "LDiffRec"


@pytest.mark.parametrize("model", ["BPR", "EASE", "ItemKNN"])
def test_checkpoint_loading(model):
    assert run_recbole(model, "toy", config_dict=dict(BRIEF))["test_result"]
    assert type(load_data_and_model(*Path("saved").iterdir())[1]).__name__ == model


def test_dok_update():
    assert run_recbole("LightGCN", "toy", config_dict=dict(BRIEF))["test_result"]["hit@10"] > 0


def test_item_metrics():
    result = run_recbole("Pop", "toy", config_dict=BRIEF | {"metrics": ["MRR", "ItemCoverage", "AveragePopularity"]})
    assert 0 < result["test_result"]["itemcoverage@10"] < 1


def test_pandas_3(toy):
    header = "item_id:token\ttags:token_seq\tbrand:token\tprice:float"
    write_inter(toy.with_suffix(".item"), [("i0", "a b", "x", 1), ("i1", "", "", ""), ("i2", "b", "y", 3)], header)
    settings = {"load_col": {"inter": ["user_id", "item_id"], "item": "*"}, "filter_inter_by_user_or_item": False}
    dataset = create_dataset(Config("BPR", "toy", config_dict=settings))
    dataset.build()
    items = dataset.get_item_feature()[dataset.token2id("item_id", ["i0", "i1", "i3"])]
    assert items["tags"].tolist() == [[1, 2], [0, 0], [0, 0]]
    assert (items["brand"].tolist(), items["price"].tolist()) == ([1, 0, 0], [1, 2, 2])


def test_downloads(toy, monkeypatch):
    def download_url(url, folder):
        with zipfile.ZipFile(Path(folder, "other.zip"), "w") as archive:
            archive.write(toy, "other.inter")
        return str(Path(folder, "other.zip"))

    monkeypatch.setattr(dataset_module.Dataset, "_get_download_url", lambda *_: "unused")
    monkeypatch.setattr(dataset_module, "decide_download", lambda url: True)
    monkeypatch.setattr(dataset_module, "download_url", download_url)
    monkeypatch.setattr(repairs, "download", lambda name, place: write_inter(place / name / f"{name}.inter", [(1, 2)]))
    assert [len(create_dataset(Config("BPR", name))) for name in ("other", "ml-1m")] == [1600, 1]


def test_unknown_model():
    with pytest.raises(ValueError, match="Did you mean 'StageCF'"):
        Config("StagCF", "toy")


def test_devices(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,6")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", lambda card: None)
    devices = [str(Config("BPR", "toy", config_dict=each)["device"]) for each in ({"gpu_id": 1}, {"use_gpu": False})]
    assert (devices, os.environ["CUDA_VISIBLE_DEVICES"]) == (["cuda:1", "cpu"], "5,6")


@pytest.mark.parametrize("algo", ["exhaustive", "random", "bayes"])
def test_hyper_tuning_search(algo):
    Path("fixed.yaml").write_text("{model: FlowCF, dataset: toy, epochs: 1}")
    Path("space.hyper").write_text("dims_mlp choice [[8],[8,8]]\nn_steps choice [3,9]\n")
    files = {"params_file": "space.hyper", "fixed_config_file_list": ["fixed.yaml"]}
    tuner = HyperTuning(objective_function, algo=algo, max_evals=3, **files)
    tuner.run()
    assert tuner.best_params["dims_mlp"] in ([8], [8, 8])
    assert len(set(tuner.params_list)) == 4 if algo == "exhaustive" else len(tuner.params_list) == 3
    assert "ray" not in sys.modules
