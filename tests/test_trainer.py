"""The trainer: which epoch it keeps, what it writes and when, and resuming."""

import copy
import errno
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from support import pipeline, trainer_of
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.testing import assert_close

from recbole_gencf import UserError
from recbole_gencf.host import events, trainer
from recbole_gencf.host.checkpoints import read_checkpoint
from recbole_gencf.host.loaders import RankingLoader, SeenParts
from recbole_gencf.host.parts import subset
from recbole_gencf.host.pipeline import build_trainer
from recbole_gencf.models.base import interaction_rows
from recbole_gencf.training.isolation import isolated

pytestmark = pytest.mark.usefixtures("toy")


def prepared(name="FlowCF", scores=None, **settings):
    """A trainer with its loaders. `scores` stand in for those of its validations."""
    config, model, loaders = pipeline(name, **settings)
    made = trainer_of(config, model)
    if scores:
        made.epochs, remaining = len(scores), list(scores)
        made.evaluate = lambda *args, **kwargs: {made.valid_metric: remaining.pop(0)}
    return made, *loaders


def assert_same(first, second):
    assert_close(first, second, rtol=0, atol=0)


@pytest.fixture
def written_epochs(monkeypatch):
    epochs, save = [], torch.save
    monkeypatch.setattr(torch, "save", lambda state, *a, **k: epochs.append(state["epoch"]) or save(state, *a, **k))
    return epochs


def test_the_model_and_the_file_end_with_the_best_epoch(written_epochs):
    run, train, valid, _ = prepared(scores=[0.1, 0.2, 0.5, 0.3, 0.4, 0.9], stopping_step=1)
    states = []

    def note(epoch, score):
        states.append(copy.deepcopy([run.model.state_dict(), run.optimizer.state_dict()["state"]]))

    assert run.fit(train, valid, callback_fn=note) == (0.5, {run.valid_metric: 0.5})
    stored = read_checkpoint(run.saved_model_file)
    assert_same([stored["state_dict"], stored["optimizer"]["state"]], states[2])
    assert_same(run.model.state_dict(), states[2][0])
    assert (stored["best_valid_result"], run.best_epoch) == ({run.valid_metric: 0.5}, 2)
    assert [(point["epoch"], point["score"]) for point in run.curve] == list(enumerate([0.1, 0.2, 0.5, 0.3, 0.4], 1))
    assert written_epochs == [0, 2]
    [folder] = Path("log_tensorboard").iterdir()
    assert [event.step for event in EventAccumulator(str(folder)).Reload().Scalars("Loss/Train")] == [0, 1, 2, 3, 4]


def test_a_long_run_writes_as_it_goes_and_an_interrupted_one_at_once(written_epochs, monkeypatch):
    now = [0]
    monkeypatch.setattr(trainer.time, "monotonic", lambda: now[0])

    def each_takes_25_seconds(epoch, score):
        now[0] += 25
        if epoch == 5:
            raise KeyboardInterrupt

    run, train, valid, _ = prepared(scores=[0.1, 0.2, 0.3, 0.2, 0.4, 0.3, 0.5])
    with pytest.raises(KeyboardInterrupt):
        run.fit(train, valid, callback_fn=each_takes_25_seconds)
    assert written_epochs == [0, 2, 4]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "mode"), [("FlowCF", "uni20"), ("GuidedStageCF", "full")])
def test_a_run_killed_while_saving_resumes_to_the_same_weights(name, mode, monkeypatch):
    settings = {"epochs": 4, "weight_init": "xavier", "eval_args": {"mode": mode}}
    whole, train, valid, test = prepared(name, **settings)
    expected = whole.fit(train, valid), whole.evaluate(test)
    broken, train, valid, _ = prepared(name, **settings, checkpoint_dir="broken")
    save = torch.save

    def dying_save(state, stream, **options):
        if state["epoch"] > 0:
            stream.write(b"half a file")
            raise SystemExit
        save(state, stream, **options)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(torch, "save", dying_save)
        broken.fit(train, valid)
    [file] = Path("broken").iterdir()
    for _ in range(2):  # the second time, the run is already finished
        resumed, train, valid, test = prepared(name, **settings)
        resumed.resume_checkpoint(file)
        assert (resumed.fit(train, valid), resumed.evaluate(test)) == expected
        assert_same(resumed.model.state_dict(), whole.model.state_dict())
        assert read_checkpoint(file)["epoch"] == resumed.best_epoch == whole.best_epoch


@pytest.mark.slow
def test_a_guide_is_chosen_on_validation_rows_and_saved_beside_the_best_epoch(monkeypatch, caplog):
    first, train, valid, _ = prepared("GuidedFlowCF", epochs=1)
    core, finish, given = first.model.core, type(first.model.core).finish, []
    monkeypatch.setattr(type(core), "finish", lambda core, *rows: given.append(rows[1]) or finish(core, *rows))
    result = first.fit(train, valid)[1]
    assert [rows.keys.tolist() for rows in given] == [interaction_rows(valid.dataset).keys.tolist()]
    assert result == first.evaluate(valid, load_best_model=False) != first.best_valid_result
    assert "No trainer has fitted the guide" not in caplog.text  # the epochs were validated without one
    before = read_checkpoint(first.saved_model_file)
    assert_same(before["state_dict"], first.model.state_dict())
    # Two more epochs that gain nothing must leave the optimiser's state as it was.
    second, train, valid, _ = prepared("GuidedFlowCF", scores=[0.5, 0.1, 0.1, 0.6])
    second.epochs = 3
    second.resume_checkpoint(first.saved_model_file)
    second.fit(train, valid)
    assert_same(read_checkpoint(first.saved_model_file)["optimizer"]["state"], before["optimizer"]["state"])


def test_resuming_refuses_other_validation_rows_and_scores_other_settings_again():
    first, train, valid, _ = prepared(epochs=1)
    result = first.fit(train, valid)[1]
    fewer = RankingLoader(first.config, subset(valid.dataset, slice(1, None)), SeenParts("valid", [train.dataset]))
    second = prepared(epochs=1, valid_metric="Recall@10")[0]
    second.resume_checkpoint(first.saved_model_file)
    for _ in range(2):
        with pytest.raises(UserError, match="other validation rows"):
            second.fit(train, fewer)
    assert second.fit(train, valid)[0] == result["recall@10"] != first.best_valid_score


def test_a_resumed_run_has_all_its_patience_and_takes_only_its_own_model():
    first, train, valid, _ = prepared(scores=[0.5])
    assert first.fit(train, valid)[0] == 0.5
    second = prepared(scores=[0.5, 0.1, 0.1, 0.6], stopping_step=2)[0]
    second.resume_checkpoint(first.saved_model_file)
    assert second.fit(train, valid)[0] == 0.6
    with pytest.raises(UserError, match="holds FlowCF, not CFlowCF"):
        prepared("CFlowCF")[0].resume_checkpoint(first.saved_model_file)


def test_each_epoch_has_its_own_order_and_draws_and_sees_every_user_once():
    run, train, _, _ = prepared(epochs=2, train_batch_size=160)
    seen, loss = [], run.model.calculate_loss
    run.model.calculate_loss = lambda batch: seen.append((batch["user_id"].tolist(), torch.rand(1))) or loss(batch)
    run.fit(train, saved=False)
    (first, draw), (second, other_draw) = seen
    assert sorted(first) == sorted(second) == list(range(1, 161))
    assert first != second
    assert draw != other_draw
    assert not Path("saved").exists()
    run.config["seed"] += 1
    run.fit(train, saved=False)
    assert seen[2][0] != first
    assert seen[2][1] != draw


def test_evaluation_loads_the_file_and_draws_the_same_negatives_without_moving_numpy():
    run, train, valid, test = prepared(epochs=1, eval_args={"mode": "uni20"}, weight_init="xavier")
    run.fit(train, valid)
    expected = run.evaluate(test, load_best_model=False)
    for weight in run.model.parameters():
        weight.data.normal_()
    np.random.seed(1)
    assert run.evaluate(test) == expected
    assert np.random.rand() == np.random.RandomState(1).rand()
    assert trainer_of(run.config, run.model).evaluate(test, model_file=run.saved_model_file) == expected


def test_a_subclass_is_ranked_by_its_own_scores():
    run, _, valid, _ = prepared(topk=[1], valid_metric="Hit@1")
    answers = valid.positives

    class Knowing(type(run.model)):
        def full_sort_predict(self, interaction):
            return answers[interaction["user_id"]].dense().flatten()

    run.model.__class__ = Knowing
    assert run.evaluate(valid, load_best_model=False)["hit@1"] == 1


def test_a_model_that_trains_once_is_validated_whatever_eval_step_says():
    config, model, (train, valid, _) = pipeline("EASE", eval_step=2)
    assert build_trainer(config, model, files=False).fit(train, valid)[1]["hit@10"] > 0.5


@pytest.mark.parametrize(("learner", "kind"), [("adam", "Adam"), ("adamw", "AdamW"), ("sgd", "SGD")])
def test_the_optimiser_is_the_one_that_was_asked_for(learner, kind):
    made = prepared(learner=learner, learning_rate=0.02, weight_decay=0.3)[0].optimizer
    assert (type(made).__name__, made.defaults["lr"], made.defaults["weight_decay"]) == (kind, 0.02, 0.3)


@pytest.mark.parametrize("name", ["FlowCF", "BPR"])
def test_divergence_is_reported_and_not_saved(name):
    config, model, (train, _, _) = pipeline(name)
    loss = model.calculate_loss
    model.calculate_loss = lambda batch: loss(batch) + torch.inf
    with pytest.raises(UserError, match="diverged"):
        build_trainer(config, model).fit(train)
    assert not Path("saved").exists()


def test_without_files_nothing_is_written_and_with_them_names_are_unique():
    config, model, (train, valid, _) = pipeline(epochs=1)
    build_trainer(config, model, files=False).fit(train, valid)
    assert os.listdir() == ["dataset"]
    assert len({trainer_of(config, model).saved_model_file for _ in range(4)}) == 4


@pytest.mark.parametrize("place", ["saved", "log_tensorboard"])
def test_a_full_disk_is_one_error(place, monkeypatch):
    def no_space(*args):
        raise OSError(errno.ENOSPC, "full")

    run, train, valid, _ = prepared()
    save = torch.save
    if place == "saved":
        full = type("Full", (), {"write": no_space, "flush": no_space})()
        monkeypatch.setattr(torch, "save", lambda state, stream, **options: save(state, full, **options))
    else:
        monkeypatch.setattr(events.RecordWriter, "write", no_space)
    with pytest.raises(UserError, match=f"Cannot write .*{place}.*No space"):
        run.fit(train, valid)
    assert not list(Path().glob("saved/*"))


def test_a_log_that_cannot_be_written_is_refused_before_training():
    Path("log_tensorboard").touch()
    with pytest.raises(UserError, match="log_tensorboard"):
        prepared()


def test_mixed_precision_sees_each_steps_weights_under_our_commands():
    layer, outputs = torch.nn.Linear(1, 1, bias=False), []
    with isolated():
        for weight in (1, 2):
            torch.nn.init.constant_(layer.weight, weight)
            with torch.autocast("cpu"):
                outputs.append(layer(torch.ones(1)).item())
    assert outputs == [1, 2]
