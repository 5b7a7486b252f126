"""What can be done with a checkpoint after its run: `evaluate` and `export`."""

import json
from pathlib import Path

import pytest
import torch
from support import command, refusal, train

import recbole_gencf
from recbole_gencf import UserError
from recbole_gencf.cli import main
from recbole_gencf.core.guidance import Guided

pytestmark = [pytest.mark.usefixtures("toy"), pytest.mark.slow]


def lists(folder):
    return recbole_gencf.load(folder).recommend()


@pytest.mark.parametrize(
    "settings",
    [{}, {"refit": True}, {"refit": True, "train_on_all": True}, {"eval_args.mode": "uni9"}, {"model": "GuidedMaskCF"}],
)
def test_a_checkpoint_gives_its_runs_figures_and_its_saved_model(settings):
    result = train(**settings)
    assert recbole_gencf.evaluate(result["checkpoint"]).items() >= result["test_result"].items()
    assert lists(recbole_gencf.export(result["checkpoint"], "again")).equals(lists(result["model_dir"]))


def test_other_cutoffs_metrics_and_samplers_need_no_training(capsys, monkeypatch):
    checkpoint = Path(train("StageCF")["checkpoint"])
    before, other = checkpoint.read_bytes(), train("StageCF", topk=[3], metrics="[MRR]")["test_result"]
    monkeypatch.delattr(torch.Tensor, "backward")
    assert main(["evaluate", str(checkpoint), "--topk=[3]", "--metrics=[MRR]", "--result_file=figures.json"]) == 0
    figures = json.loads(Path("figures.json").read_text())
    assert (figures["mrr@3"], figures["users"], figures["rows"]) == (other["mrr@3"], 160, 160)
    assert "unknown_items" in capsys.readouterr().out
    usual, bridged = (recbole_gencf.evaluate(checkpoint, **settings) for settings in ({}, {"sampler": "bridge"}))
    assert 0 < usual["itemcoverage@10"] <= 1 < usual["averagepopularity@10"]
    assert usual != bridged
    assert checkpoint.read_bytes() == before


def test_a_checkpoint_of_one_of_recboles_models_is_evaluated():
    result = command("train", model="BPR", dataset="toy", epochs=1)
    assert recbole_gencf.evaluate(result["checkpoint"]).items() >= result["test_result"].items()
    with pytest.raises(UserError, match="only its checkpoint"):
        recbole_gencf.export(result["checkpoint"])


def test_new_rows_score_alike_on_the_checkpoint_and_the_saved_model():
    result = train(train_on_all=False)
    best = lists(result["model_dir"]).query("user_id == 'u0'")["item_id"].iloc[0]
    Path("new.csv").write_text(f"user_id,item_id\nu0,{best}\nu0,new\nstranger,i1\n")
    figures = recbole_gencf.evaluate(result["checkpoint"], "new.csv")
    assert figures == recbole_gencf.evaluate(result["model_dir"], "new.csv")
    assert (figures["ndcg@10"], figures["unknown_users"], figures["unknown_items"]) == (1, 1, 1)


def test_what_would_give_a_wrong_figure_is_refused(capsys):
    result = train()
    for word, advice in [
        ("--seed=1", "`train`"),
        ("--dropout=0.5", "trained with dropout=0.1"),
        ("--eval_args.split.RS=[1,1,1]", "Another split"),
        ("--device=tpu", "cpu or cuda"),
        ("--model=StageCF", "holds FlowCF"),
    ]:
        assert advice in refusal(capsys, "evaluate", result["checkpoint"], word)
    assert "--test" in refusal(capsys, "evaluate", result["model_dir"])
    assert "no saved model" in refusal(capsys, "evaluate", "absent")
    final = train(train_on_all=True, checkpoint_dir="both")["checkpoint"]
    with pytest.raises(UserError, match="learned from held-out rows"):
        recbole_gencf.evaluate(Path(final).rename("alone.pth"))


def test_a_guided_run_that_stopped_before_its_guide_is_finished(monkeypatch):
    def stop(*args):
        raise KeyboardInterrupt

    whole = train("GuidedStageCF")
    with monkeypatch.context() as patch, pytest.raises(AssertionError):
        patch.setattr(Guided, "finish", stop)
        train("GuidedStageCF", checkpoint_dir="stopped")
    [checkpoint] = Path("stopped").iterdir()
    assert recbole_gencf.evaluate(checkpoint).items() >= whole["test_result"].items()
    assert lists(recbole_gencf.export(checkpoint)).equals(lists(whole["model_dir"]))


@pytest.mark.parametrize(("chosen", "words"), [(False, []), (True, ["--no_histories"])])
def test_histories_stay_out_if_the_run_or_the_export_says_so(chosen, words):
    assert main(["export", train(save_histories=chosen)["checkpoint"], "--output=model", *words]) == 0
    assert recbole_gencf.load("model").users == []
    assert not Path("model/histories.safetensors").exists()


@pytest.mark.parametrize("words", [["export"], ["evaluate"], ["train", "--resume"]])
def test_a_checkpoint_with_zeroed_weights_is_refused(capsys, words):
    checkpoint = Path(train()["checkpoint"])
    content = checkpoint.read_bytes()
    checkpoint.write_bytes(content[:20_000] + bytes(4096) + content[24_096:])
    assert "damaged" in refusal(capsys, *words, str(checkpoint))
