"""The train command as a user meets it."""

import os
import signal
from pathlib import Path

import pytest
import torch
from processes import wait_for_a_checkpoint
from recbole.quick_start import load_data_and_model
from support import IALS, ROOT, SMALL, command, flags, python, refusal, train, write_inter

from recbole_gencf.cli import main
from recbole_gencf.models import FlowCF
from recbole_gencf.settings.shipped import shipped
from recbole_gencf.training.request import Request
from recbole_gencf.training.splits import Splits

pytestmark = pytest.mark.usefixtures("toy")
TRAIN = ["train", "--model=FlowCF", "--dataset=toy"]


def pairs_of_parts(dataset="toy", **settings):
    parts = Splits().parts(Request(typed={"model": "FlowCF", "dataset": dataset} | settings).config())
    return [
        list(zip(*(part.id2token(key, part[key].numpy()).tolist() for key in ("user_id", "item_id")), strict=True))
        for part in parts
    ]


@pytest.mark.slow
def test_help_imports_nothing_heavy():
    code = "import sys; from recbole_gencf.cli import main\ntry: main(['train', '--help'])\nexcept SystemExit: pass\n"
    assert "--result_file" in python(code + "assert not {'torch', 'numpy', 'recbole', 'pandas'} & set(sys.modules)")


def test_the_result_and_both_ways_of_giving_settings(capsys):
    assert main([*TRAIN, "--epochs", "2", "--dims_mlp", "[8, 8]", "--eval_args.mode", "uni20", "--refit"]) == 0
    shown = capsys.readouterr()
    assert all(word in shown.out for word in ("ndcg@10", "test", "Checkpoint:", "Saved model:", "2 of 9 flow steps"))
    assert "best ndcg@10" in shown.err
    result = train(learning_rate="1e-2", topk=5)
    assert set(result["test_result"]) == {"recall@5", "recall@10", "ndcg@5", "ndcg@10"}
    assert (result["settings"]["learning_rate"], result["versions"]["torch"]) == (0.01, torch.__version__)


@pytest.mark.parametrize(
    ("word", "advice"),
    [
        ("--model=FlowFC", "'FlowCF'"),
        ("--model=SASRec", "general"),
        ("--dataset=ml1m", "'ml-1m'"),
        ("--dataset=toi", "'toy'"),
        ("--learning_rat=0.1", "'learning_rate'"),
        ("--result-file=x", "'result_file'"),
        ("--prior=gausian", "'gaussian'"),
        ("--metrics=[Recal]", "'Recall'"),
        ("--valid_metric=NDCG", "NDCG@10"),
        ("--eval_args.mod=full", "'mode'"),
        ("--eval_args.mode=uni", "uni100"),
        ("--s_steps=10", "n_steps"),
        ("--epochs=-1", "whole number"),
        ("--dropout=1", "below 1"),
        ("--dims_mlp=[]", "at least one"),
        ("--user_inter_num_interval=5", "[5,inf)"),
        ("--config_files=absent.yaml", "absent.yaml"),
        ("--result_file=.", "folder"),
        ("--model_dir=dataset", "other files"),
        ("--epochs=open('made','w')", "whole number"),
        ("stray", "--key=value"),
    ],
)
def test_mistakes_are_refused_before_any_work(capsys, word, advice):
    assert advice in refusal(capsys, *TRAIN, word)
    assert [path.name for path in Path().iterdir()] == ["dataset"]


def test_a_config_file_may_hold_strange_keys_but_no_near_misses(capsys):
    Path("my settings.yaml").write_text("\ufeffmy_note: 2024-1-1\ngamma: 2\n", encoding="utf-8")
    assert train(config_files="my settings.yaml")["settings"]["my_note"] == "2024-1-1"
    Path("typo.yaml").write_text("n_step: 3")
    assert "'n_steps'" in refusal(capsys, *TRAIN, "--config_files=typo.yaml")


@pytest.mark.parametrize(
    ("setting", "cause"), [("--learning_rate=1e30", "diverged"), ("--dims_mlp=[3000000,3000000]", "Lower dims_mlp")]
)
def test_hopeless_runs_stop_with_the_cause(capsys, setting, cause):
    assert main([*TRAIN, setting]) == 2
    assert cause in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.slow
@pytest.mark.parametrize("key", ["guide_neighbours", "eval_batch_size", "graph_rank"])
def test_what_cannot_fit_is_refused_with_its_setting(capsys, monkeypatch, tmp_path, key):
    write_inter(tmp_path / "dataset/wide/wide.inter", [(row // 3, row) for row in range(90_000)])
    monkeypatch.setattr("recbole_gencf.ops.memory.memory_limit", lambda device: 4 * 10**9)
    assert main(["train", "--model=GuidedStageCF", "--dataset=wide", "--dims_mlp=[8]", f"--{key}={10**12}"]) == 2
    assert f"Lower {key}" in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.slow
def test_ctrl_c_keeps_the_best_checkpoint(warm_python):
    words = [*TRAIN[1:], *flags(SMALL | {"epochs": 10**6, "stopping_step": 10**6})]
    process = warm_python.start(ROOT / "run_recbole_gencf.py", *words)
    wait_for_a_checkpoint(process.is_alive)
    os.kill(process.pid, signal.SIGINT)
    message = warm_python.wait().stderr
    [checkpoint] = Path("saved").iterdir()
    assert (process.exitcode, f"--resume={checkpoint}" in message) == (130, True)
    assert isinstance(load_data_and_model(checkpoint)[1], FlowCF)


BASELINES = "BPR LightGCN SGL CDAE MultiDAE MultiVAE MacridVAE RecVAE DiffRec SLIMElastic EASE"


@pytest.mark.slow
@pytest.mark.parametrize("name", [*BASELINES.split(), IALS])
def test_baselines_run_with_refit(name):
    result = command("train", model=name, dataset="toy", epochs=1, refit=True)
    assert 0 < result["test_result"]["recall@20"] <= 1
    assert len(load_data_and_model(result["checkpoint"])[3].dataset) == 1440


def test_repeated_rows_never_cross_a_split(toy):
    header, *lines = toy.read_text().splitlines()
    toy.write_text("\n".join([header, *lines, *lines]))
    rows = [pair for part in pairs_of_parts() for pair in part]
    assert len(rows) == len(set(rows)) == 1600


def test_train_and_test_files_alone_get_a_validation_part(toy):
    rows = [(f"u{user}", f"i{item}") for user in range(10) for item in range(12)]
    write_inter(toy.parent.parent / "two/two.train.inter", rows[:100])
    write_inter(toy.parent.parent / "two/two.test.inter", rows[95:])  # five are in both
    train_rows, valid, test = pairs_of_parts("two")
    assert (len(valid), sorted(train_rows + valid), test) == (10, sorted(rows[:100]), rows[100:])


def test_noise_never_touches_test_rows():
    rated = {"load_col": {"inter": ["user_id", "item_id", "rating"]}, "val_interval": {"rating": "[3,inf)"}}
    clean = pairs_of_parts(**rated)
    natural, random = pairs_of_parts(**rated, natural_noise=True), pairs_of_parts(**rated, random_noise=0.5)
    for noisy in (natural, random):
        rows = [pair for part in noisy for pair in part]
        assert (noisy[2], len(rows)) == (clean[2], len(set(rows)))
    assert sum(map(len, natural)) == 1600
    assert len(natural[1]) > len(clean[1])
    assert (len(random[0]), random[1]) == (len(clean[0]) + round(len(clean[0]) / 2), clean[1])


def test_train_on_all_leaves_the_test_result_alone_and_its_checkpoint_opens_in_recbole():
    plain, deployed = train(train_on_all=False), train(train_on_all=True)
    assert plain["test_result"] == deployed["test_result"]
    assert len(load_data_and_model(deployed["checkpoint"])[3].dataset) == 1600


@pytest.mark.slow
@pytest.mark.parametrize("dataset", shipped("dataset"))
@pytest.mark.parametrize("model", shipped("model"))
def test_every_preset_suits_every_model(model, dataset):
    config = Request(typed={"model": model, "dataset": dataset}).config()
    own = (config["model_settings"] or {}).get(model, {})
    assert own.keys() <= Request(typed={"model": model, "dataset": "toy"}).config().final_config_dict.keys()
    assert {key: config[key] for key in own} == own
