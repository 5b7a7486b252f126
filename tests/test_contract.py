"""What every model promises, through RecBole's own classes."""

import pytest
import torch
from recbole.data.interaction import Interaction
from recbole.quick_start import load_data_and_model, run_recbole
from recbole.trainer import Trainer
from recbole.utils.case_study import full_sort_topk
from support import MODELS, pipeline, small, train, trainer_of
from torch.testing import assert_close

import recbole_gencf

pytestmark = [pytest.mark.parametrize("name", MODELS), pytest.mark.usefixtures("toy")]

AT_RANDOM = {"eval_args": {"split": {"RS": [8, 1, 1]}, "order": "RO", "group_by": "user"}}
LONG = {"epochs": 15, "eval_step": 5}


def all_scores(model):
    return model.full_sort_predict(Interaction({"user_id": torch.arange(model.n_users)})).view(model.n_users, -1)


def test_it_learns_under_run_recbole_and_loads_again(name, tmp_path):
    result = run_recbole(name, "toy", config_dict=small(name) | LONG | {"metrics": ["Recall", "MRR"]})
    assert result["test_result"]["recall@10"] > 0.95  # chance is 0.09
    config, model, _, _, _, test = load_data_and_model(*(tmp_path / "saved").glob("*.pth"))
    assert trainer_of(config, model).evaluate(test, load_best_model=False) == result["test_result"]
    items = full_sort_topk([1, 2], model, test, 5)[1]
    assert not set(items[0].tolist()) & {0, *test.uid2history_item[1].tolist()}


@pytest.mark.slow
def test_it_learns_under_the_plain_trainer(name):
    config, model, (train_data, valid, test) = pipeline(name, **LONG)
    trainer = Trainer(config, model)
    trainer.fit(train_data, valid, verbose=False)
    assert trainer.evaluate(test)["recall@10"] > 0.95


def test_scores_agree_between_calls_and_batches_and_do_not_tie(name):
    config, model, loaders = pipeline(name)
    trainer_of(config, model).fit(*loaders[:2], saved=False)
    model.train()  # scoring must still be free of dropout
    state, scores = torch.get_rng_state(), all_scores(model)
    users, items = torch.randint(1, 161, (500,)), torch.randint(1, 121, (500,))
    assert_close(model.predict(Interaction({"user_id": users, "item_id": items})), scores[users, items])
    assert_close(model.full_sort_predict(Interaction({"user_id": torch.tensor([7])})), scores[7])
    assert len(scores[7].unique()) == 121
    assert (scores.argmin(1) == 0).all()
    assert torch.equal(all_scores(model), scores)
    assert model.training
    torch.set_rng_state(state)
    all_scores(model)
    assert torch.equal(torch.get_rng_state(), state)


def test_padding_never_counts(name):
    _, model, (train_data, _, _) = pipeline(name)
    assert sorted(torch.cat([batch["user_id"] for batch in train_data]).tolist()) == list(range(1, 161))
    assert model.core.n_items == 120
    assert len(model.histories.items) == len(train_data.dataset)
    if hasattr(model.core.base, "frequency"):
        assert_close(model.core.base.frequency, train_data.dataset["item_id"].bincount()[1:] / 160)


def test_test_rows_never_reach_the_model(name, toy):
    header, *lines = toy.read_text().splitlines()
    scores = []
    for test_lines in (lines[1400:1500], lines[1500:]):
        for part, rows in (("train", lines[:1200]), ("valid", lines[1200:1400]), ("test", test_lines)):
            toy.with_name(f"toy.{part}.inter").write_text("\n".join([header, *rows]) + "\n")
        config, model, loaders = pipeline(name, benchmark_filename=["train", "valid", "test"])
        trainer_of(config, model).fit(*loaders[:2], saved=False)
        scores.append(all_scores(model))
    assert torch.equal(*scores)


@pytest.mark.slow
def test_a_seed_repeats_a_run(name):
    first, again, other = (
        recbole_gencf.fit(dataset="toy", model=name, seed=seed, **small(name) | {"epochs": 2}).recommend()
        for seed in (1, 1, 2)
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_the_saved_model_scores_as_the_evaluator_does(name):
    result = train(name, refit=True, train_on_all=False, **AT_RANDOM)
    _, model, dataset, train_data, valid, _ = load_data_and_model(result["checkpoint"])
    assert (len(train_data.dataset), len(valid.dataset)) == (1440, 0)
    history = dataset.id2token("item_id", (model.histories[5:6].items + 1).numpy())
    found = recbole_gencf.load(result["model_dir"]).recommend(histories={"new": history}, k=120, exclude_seen=False)
    expected = all_scores(model)[5, dataset.token2id("item_id", list(found["item_id"]))]
    assert_close(torch.tensor(found["score"].to_numpy()), expected)


@pytest.mark.slow
def test_mixed_precision_learns_as_well(name):
    result = train(name, enable_amp=True, train_on_all=False, **LONG, **AT_RANDOM)
    assert result["test_result"]["recall@10"] > 0.95
