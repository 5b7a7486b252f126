"""One test for each repair. RECBOLE_GENCF_SKIP_REPAIRS=NAME makes test_NAME fail."""

import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from recbole.config import Config
from recbole.data import create_dataset
from recbole.data.dataset import dataset as dataset_module
from recbole.data.interaction import Interaction
from recbole.quick_start import load_data_and_model, objective_function, run_recbole
from recbole.trainer import HyperTuning
from support import pipeline, python, write_inter

import recbole_gencf
from recbole_gencf.host.compat import repairs
from recbole_gencf.training.fitting import Run
from recbole_gencf.training.request import Request
from recbole_gencf.training.splits import Splits

pytestmark = pytest.mark.usefixtures("toy")
BRIEF = {"epochs": 1, "show_progress": False}


def test_each_repair_has_a_test_and_a_line_in_the_docs():
    docs = (Path(__file__).parent.parent / "docs/recbole.md").read_text(encoding="utf-8")
    for repair in repairs.REPAIRS:
        assert f"test_{repair.__name__}" in globals()
        assert f"`{repair.__name__}`" in docs


@pytest.fixture(scope="module")
def new_process():
    """One that has imported RecBole first, and leaves a repair out."""
    code = """
import json, sys, recbole.config
from recbole.data import create_dataset
import recbole_gencf, recbole.quick_start
print(json.dumps({
    "ray": "ray" in sys.modules,
    "devices": hasattr(recbole.config.Config._init_device, "__wrapped__"),
    "data set": type(create_dataset(recbole.config.Config("StageCF", "ml-100k"))).__name__,
}))"""
    return json.loads(python(code, RECBOLE_GENCF_SKIP_REPAIRS="devices"))


@pytest.mark.slow
def test_the_opt_out(new_process):
    assert new_process["devices"] is False


@pytest.mark.slow
def test_recbole_may_be_imported_first(new_process):
    assert new_process["data set"] == "FastDataset"


@pytest.mark.slow
def test_ray_import(new_process):
    assert new_process["ray"] is False


def test_numpy_aliases():
    assert Config("BPR", "toy")["model"] == "BPR"
    assert np.float(1.5) == 1.5


def test_kmeans_import():
    assert Config("LDiffRec", "toy").model_class.__name__ == "LDiffRec"


@pytest.mark.slow
@pytest.mark.parametrize("model", ["EASE", "ItemKNN"])
def test_checkpoint_loading(model):
    assert run_recbole(model, "toy", config_dict=dict(BRIEF))["test_result"]
    assert type(load_data_and_model(*Path("saved").iterdir())[1]).__name__ == model


@pytest.mark.slow
def test_a_model_opens_the_checkpoint_of_its_pretraining():
    run_recbole("FISM", "toy", config_dict=dict(BRIEF))
    [file] = Path("saved").iterdir()
    model = pipeline("NAIS", pretrain_path=str(shutil.copy(file, "fism.pth")))[1]
    assert torch.equal(model.item_src_embedding.weight, load_data_and_model(file)[1].item_src_embedding.weight)


def test_no_file_of_recbole_that_loads_a_checkpoint_is_missed():
    root = Path(dataset_module.__file__).parents[3]
    files = [file for file in root.glob("recbole/**/*.py") if b"torch.load(" in file.read_bytes()]
    modules = {".".join(file.relative_to(root).with_suffix("").parts) for file in files}
    assert modules == {*repairs._READ_CHECKPOINTS, "recbole.quick_start.quick_start"}


def test_dok_update():
    assert run_recbole("LightGCN", "toy", config_dict=dict(BRIEF))["test_result"]["hit@10"] > 0


@pytest.mark.parametrize("name", ["DiffRec", "LDiffRec"])
def test_diffrec_predict(name):
    model = pipeline(name, dims_dnn=[8], n_cate=1, in_dims=[8])[1].eval()
    pairs = Interaction({"user_id": torch.tensor([1, 2, 2]), "item_id": torch.tensor([5, 6, 7])})
    torch.manual_seed(0)
    every_item = model.full_sort_predict(pairs)
    torch.manual_seed(0)
    assert torch.equal(model.predict(pairs), every_item[[0, 1, 2], [5, 6, 7]])


def test_ngcf_dropout():
    def repeats(model):
        return torch.equal(model()[0], model()[0])

    ours = Run(Request.of("train", model="NGCF", dataset="toy").config(), Splits()).model
    assert (repeats(ours.eval()), repeats(ours.train()), repeats(pipeline("NGCF")[1].eval())) == (True, False, False)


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
    Path("dataset/ml-20m").mkdir()  # as for the publisher's file, put there by hand
    assert [len(create_dataset(Config("BPR", name))) for name in ("other", "ml-1m", "ml-20m")] == [1600, 1, 1]


def test_unknown_model():
    with pytest.raises(ValueError, match="Did you mean 'StageCF'"):
        Config("StagCF", "toy")


@pytest.mark.parametrize(
    ("visible", "settings", "device"),
    [
        ("5,6", {"gpu_id": 1}, "cuda:1"),
        ("5,6", {"gpu_id": 6}, "cuda:1"),
        ("2", {"gpu_id": 2}, "cuda:0"),
        ("2", {"gpu_id": ""}, "cpu"),
        ("2", {"gpu_id": None}, "cpu"),
        ("2", {"use_gpu": False}, "cpu"),
    ],
    ids=str,
)
def test_devices(visible, settings, device, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(visible.split(",")))
    monkeypatch.setattr(torch.cuda, "set_device", lambda card: None)
    assert str(Config("FlowCF", "toy", config_dict=dict(settings))["device"]) == device
    assert os.environ["CUDA_VISIBLE_DEVICES"] == visible
    if visible == "5,6":
        with pytest.raises(ValueError, match="no GPU 3"):
            Config("FlowCF", "toy", config_dict={"gpu_id": 3})
        assert str(Config("BPR", "toy", config_dict=dict(settings))["device"]) == "cuda"  # as without the plugin
        assert os.environ["CUDA_VISIBLE_DEVICES"] == str(settings["gpu_id"])


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux's default has changed")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("name", ["FlowCF", "MultiDAE"])
def test_loader_workers(name):
    def figures(worker):
        settings = {"worker": worker, "train_neg_sample_args": None, "save_dataloaders": True, "epochs": 1}
        return recbole_gencf.fit(dataset="toy", model=name, checkpoint_dir=str(worker), **settings).result.test_result

    assert figures(1) == figures(0)


@pytest.mark.slow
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
