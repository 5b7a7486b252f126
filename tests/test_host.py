"""Our faster methods against RecBole's stock ones, and RecBole's settings under our models."""

from pathlib import Path

import numpy as np
import pytest
from recbole.config import Config
from recbole.data import create_dataset
from recbole.data.dataloader import FullSortEvalDataLoader
from recbole.data.dataset import Dataset
from recbole.evaluator import metric_types
from recbole.quick_start import load_data_and_model, run, run_recbole
from recbole.sampler import Sampler
from recbole.trainer import Trainer
from recbole.utils import EvaluatorType, init_seed
from support import SMALL, command, pipeline, train, trainer_of, write_communities, write_inter

import recbole_gencf
from recbole_gencf.host.dataset import FastDataset
from recbole_gencf.host.pipeline import build_model
from recbole_gencf.models import FlowCF

RANKING = [name for name, kind in metric_types.items() if kind == EvaluatorType.RANKING]
ALL_COLUMNS = {"inter": ["user_id", "item_id", "rating", "timestamp"]}


@pytest.fixture
def toy(tmp_path):
    return write_communities(tmp_path / "dataset", time_field="timestamp")


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"eval_args": {"split": {"RS": [7, 2, 1]}, "order": "TO"}, "TIME_FIELD": "rating"},
        *({"eval_args": {"split": {"LS": mode}}} for mode in ("valid_and_test", "valid_only", "test_only")),
        {"load_col": ALL_COLUMNS | {"user": ["user_id", "gender"], "item": ["item_id", "class"]}},
        {"val_interval": {"item_id": [str(item) for item in range(30)]}, "rm_dup_inter": "first"},
    ],
    ids=["random", "by time", "leave two out", "valid only", "test only", "features", "listed items"],
)
def test_ids_and_splits_equal_the_stock_ones(more):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.geometric(0.03, 900), rng.geometric(0.03, 900), *rng.integers(1, [6, 99], (900, 2)).T])
    write_inter(Path("dataset/t/t.inter"), rows, "user_id:token\titem_id:token\trating:float\ttimestamp:float")
    write_inter(Path("dataset/t/t.user"), [(user, "FM"[user % 2]) for user in range(99)], "user_id:token\tgender:token")
    write_inter(Path("dataset/t/t.item"), [(n, f"a{n % 3} b") for n in range(70)], "item_id:token\tclass:token_seq")
    filters = {"user_inter_num_interval": "[1,20]", "item_inter_num_interval": "(2,inf)", "load_col": ALL_COLUMNS}
    settings = {"val_interval": {"rating": "[2,inf)"}, **filters, **more}
    splits = []
    for model, kind in (("BPR", Dataset), ("FlowCF", FastDataset)):
        dataset = create_dataset(Config(model, "t", config_dict=dict(settings)))
        assert type(dataset) is kind
        init_seed(1, True)
        tokens = {field: list(ids) for field, ids in dataset.field2id_token.items()}
        splits.append(
            [tokens, *({k: v.float().tolist() for k, v in p.inter_feat.interaction.items()} for p in dataset.build())]
        )
    assert splits[0] == splits[1]


def test_the_latest_rows_are_tested_as_in_recbole_1_2_1():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.geometric(0.1, 300), np.arange(300), rng.permutation(300)])
    write_inter(Path("dataset/t/t.inter"), rows, "user_id:token\titem_id:token\ttimestamp:float")
    settings = {"eval_args": {"split": {"TS": [7, 2, 1]}, "order": "TO"}, "load_col": {"inter": "*"}}
    expected = [set(), set(), set(range(270, 300))]
    for user in set(rows[:, 0]):
        times = sorted(time for who, _, time in rows if who == user and time < 270)
        trained = int(len(times) * (0.7 / (1 - 0.1)))
        expected[0].update(times[:trained])
        expected[1].update(times[trained:])
    parts = create_dataset(Config("FlowCF", "t", config_dict=settings)).build()
    assert [set(part["timestamp"].tolist()) for part in parts] == expected


@pytest.mark.parametrize(
    "metrics", [[name for name in RANKING if name != "gauc"], ["gauc", "mrr"]], ids=["top", "gauc"]
)
def test_metrics_equal_those_of_the_stock_loader_and_trainer(metrics, toy):
    config, model, (train_data, valid, test) = pipeline(metrics=metrics, topk=[1, 10], epochs=1)
    ours, stock = trainer_of(config, model), Trainer(config, model)
    ours.fit(train_data, saved=False)
    stock.eval_collector.data_collect(train_data)
    sampler = Sampler(["train", "valid", "test"], [loader.dataset for loader in (train_data, valid, test)])
    for phase, loader in (("valid", valid), ("test", test)):
        stock_loader = FullSortEvalDataLoader(config, loader.dataset, sampler.set_phase(phase))
        assert ours.evaluate(loader, False) == stock.evaluate(stock_loader, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"eval_args": {"mode": "uni100"}},
        {"eval_args": {"mode": "pop100"}, "valid_users": 40},
        {"eval_args": {"split": {"LS": "valid_and_test"}, "order": "TO"}, "load_col": ALL_COLUMNS},
        {"eval_args": {"split": {"LS": "test_only"}}},
        {"repeatable": True, "topk": [15], "valid_metric": "Recall@15"},
    ],
    ids=str,
)
def test_evaluation_settings(toy, settings):
    result = run("FlowCF", "toy", config_dict=SMALL | {"epochs": 8} | settings)["test_result"]
    assert result.get("recall@10", result.get("recall@15")) > 0.7


@pytest.mark.slow
def test_labelled_evaluation_learns_only_from_positives():
    settings = {"threshold": {"rating": 4}, "metrics": ["AUC"], "valid_metric": "AUC", "eval_args": {"mode": "labeled"}}
    config, model, (train_data, valid, test) = pipeline(dataset="ml-100k", **settings)
    assert len(model.histories.items) == train_data.dataset["label"].sum()
    trainer = trainer_of(config, model)
    trainer.fit(train_data, valid)
    assert trainer.evaluate(test)["auc"] > 0.6


def test_custom_field_names(toy):
    toy.write_text(toy.read_text().replace("user_id", "who").replace("item_id", "what"))
    fields = {"USER_ID_FIELD": "who", "ITEM_ID_FIELD": "what", "load_col": {"inter": ["who", "what"]}}
    assert len(recbole_gencf.load(train(**fields)["model_dir"]).recommend(["u1"])) == 10


def test_validation_can_use_a_sample_of_users_but_the_test_uses_all(toy):
    _, _, (_, valid, test) = pipeline(valid_users=25)
    assert (len(valid.uid_list), len(test.uid_list)) == (25, 160)
    assert len(test.history.items) == 1440


class Halved(FlowCF):
    def full_sort_predict(self, interaction):
        return super().full_sort_predict(interaction) / 2


@pytest.mark.slow
def test_a_registered_subclass_works_by_name_and_has_only_its_checkpoint(toy, capsys):
    Path("halved.yaml").write_text("n_steps: 4")
    recbole_gencf.register(Halved, "halved.yaml")
    result = train("Halved")
    assert result["model_dir"] is None
    assert "only the checkpoint" in capsys.readouterr().out
    model = load_data_and_model(result["checkpoint"])[1]
    assert (type(model), model.core.settings.n_steps, model.core.settings.s_steps) == (Halved, 4, 2)


AUTHORS_STYLE = """
model: FlowCF
dataset: toy
gpu_id: '0'
log_wandb: False
wandb_run_name: flow
n_steps: 9
s_steps: 2
dims_mlp: [30, 30]
time_embedding_size: 10
load_col: {inter: [user_id, item_id, rating, timestamp]}
val_interval: {rating: "[2,inf)"}
user_inter_num_interval: "[5,inf)"
train_neg_sample_args: ~
epochs: 2
learning_rate: 1e-3
eval_batch_size: 4096
metrics: [Recall, NDCG]
topk: [10, 20]
valid_metric: NDCG@10
"""


@pytest.mark.slow
def test_a_file_for_the_authors_release_runs_the_same_under_both_entry_points(toy):
    Path("flowcf.yaml").write_text(AUTHORS_STYLE)
    ours = command("train", config_files="flowcf.yaml", split_by="random")
    assert ours["test_result"] == run_recbole(config_file_list=["flowcf.yaml"])["test_result"]


def test_a_preset_gives_its_model_settings_and_the_users_settings_win():
    config = Config("GuidedFlowCF", "x", [recbole_gencf.preset("ml-20m")], {"s_steps": 3})
    assert (config["n_steps"], config["s_steps"], config["val_interval"]) == (50, 3, {"rating": "[4,inf)"})
    assert Config("FlowCF", "ml-20m")["val_interval"] is None


def test_a_user_with_every_item_is_no_fault(tmp_path):
    write_inter(tmp_path / "dataset/full/full.inter", [(user, item) for user in range(9) for item in range(user + 4)])
    assert train(dataset="full")["test_result"]["recall@20"] == 1


def test_a_model_refuses_the_unsplit_data_set(toy):
    config = Config("FlowCF", "toy")
    with pytest.raises(ValueError, match=r"train_data\.dataset"):
        FlowCF(config, create_dataset(config))


def test_caches_serve_twice_in_a_row_but_only_the_same_files_and_settings(toy, monkeypatch):
    calls = []
    for name in ("_load_data", "build"):
        stock = getattr(FastDataset, name)
        monkeypatch.setattr(FastDataset, name, lambda *args, stock=stock: calls.append(stock.__name__) or stock(*args))

    def work_and_result(**settings):
        calls.clear()
        config, _, (train_data, valid, _) = pipeline(epochs=1, save_dataset=True, save_dataloaders=True, **settings)
        return list(calls), trainer_of(config, build_model(config, train_data.dataset)).fit(
            train_data, valid, saved=False
        )

    work, result = work_and_result()
    assert work == ["_load_data", "build"]
    assert work_and_result() == ([], result)
    assert work_and_result(train_batch_size=32)[0] == ["build"]
    toy.write_text(toy.read_text() + "u1\tnew\t1\t1\n")
    assert work_and_result(train_batch_size=32)[0] == work
