"""From files and words to a run's settings: their order, their limits, and the run that they describe."""

from pathlib import Path

import pytest
from recbole.config import Config
from support import command, refusal, train, write_inter

import recbole_gencf
from recbole_gencf import UserError
from recbole_gencf.cli import main
from recbole_gencf.settings.yaml_text import MAX_BYTES, MAX_DEPTH, read_yaml
from recbole_gencf.training.request import Request
from recbole_gencf.training.splits import Splits

pytestmark = pytest.mark.usefixtures("toy")
TRAIN = ["train", "--model=FlowCF", "--dataset=toy", "--epochs=1"]
BY_TIME = {
    "load_col": {"inter": ["user_id", "item_id", "timestamp"]},
    "eval_args": {"order": "TO", "split": {"LS": "valid_and_test"}},
}
TIMED = "user_id:token\titem_id:token\ttimestamp:float"
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))


def config(model="FlowCF", dataset="toy", config_files=None, **settings):
    return Request.of("train", model=model, dataset=dataset, config_files=config_files, settings=settings).config()


def rows_to_test(settings):
    part = Splits().parts(settings)[2]
    return sorted(zip(*(part.id2token(key, part[key].numpy()).tolist() for key in ("user_id", "item_id")), strict=True))


def test_later_layers_win():
    Path("a.yaml").write_text("{n_steps: 4, dropout: 0.3, epochs: 7, eval_args: {mode: uni5}}")
    Path("b.yaml").write_text("{n_steps: 5, dropout: 0.4}")
    got = config(dataset="ml-1m", config_files="a.yaml b.yaml", n_steps=6, **{"eval_args.split.LS": "test_only"})
    assert (got["n_steps"], got["dropout"], got["epochs"], got["val_interval"]) == (6, 0.4, 7, {"rating": "[4,inf)"})
    assert (got["eval_args"]["split"], got["eval_args"]["mode"]["test"]) == ({"LS": "test_only"}, "uni5")


@pytest.mark.parametrize("dataset", ["toy", "ml-1m"])
@pytest.mark.parametrize("model", ["StageCF", "GuidedStageCF"])
def test_model_settings_reach_subclasses_under_both_entry_points(model, dataset):
    settings = {"model_settings": {"StageCF": {"n_stages": 7}}}
    assert config(model, dataset, **settings)["n_stages"] == 7 == Config(model, dataset, None, settings)["n_stages"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: " + "[" * 2000 + "]" * 2000, "nested deeper"),
        ("a: &a [*a]", "refers to itself"),
        (ALIASES, "more than the limit"),
        ("#" * MAX_BYTES + "\n", "larger than the limit"),
        (f"a: &a {'x' * 20_000}\nb: [{'*a, ' * 60}]", "larger than the limit"),
        ("a." * 2000 + "a: 1", "not valid YAML"),
        ("a." * 100 + "a: 1", "nested deeper"),
        ("a: !!python/object/apply:os.mkdir [made]", "not valid YAML"),
        ("- a list", "key: value"),
    ],
    ids=lambda text: text[:12],
)
def test_yaml_past_a_limit_is_refused(capsys, text, cause):
    Path("settings.yaml").write_text(text)
    assert cause in refusal(capsys, *TRAIN, "--config_files=settings.yaml")


def test_the_limits_hold_for_words_and_calls_and_spare_ordinary_aliases(capsys):
    assert "nested deeper" in refusal(capsys, *TRAIN, "--topk=" + "[" * 2000)
    loop = []
    loop.append(loop)
    with pytest.raises(UserError, match="nested deeper"):
        config(topk=loop)
    Path("fine.yaml").write_text(f"a: &a {{x: 1e-3}}\nb: {{<<: *a}}\nc: {'[' * (MAX_DEPTH - 1)}{']' * (MAX_DEPTH - 1)}")
    assert read_yaml("fine.yaml")["b"] == {"x": 0.001}


@pytest.mark.parametrize(
    ("word", "advice"),
    [
        ("--learner=sparse_adam", "adamw"),
        ("--encoding=foo", "utf-8"),
        ("--encoding=hex", "utf-8"),
        ("--encoding=utf-16", "BOM"),
        ("--model_settings=3", "mapping"),
        ("--model_settings.FlowCF.n_step=3", "'n_steps'"),
        ("--topk=[100000000]", "Lower topk"),
        ("--clip_grad_norm.max=1", "max_norm"),
        ("--eval_args.mode=labeled", "'label'"),
        ("--eval_args.mode=uni2000", "mode=full"),
        ("--threshold.rating=4", "val_interval"),
        ("--val_interval.rating=[4,inf)", "load_col"),
        ("--eval_setting=TO_LS,full", "eval_args"),
        ("--config_file=mine.yaml", "config_files"),
        ("--device=cuda", "use_gpu"),
        ("--n_stages=7", "belongs to StageCF"),
        ("--loss_decimal_place=x", "whole number"),
        ("--train_batch_size=1e30", "whole number"),
        ("--normalize_field=[price]", "price"),
        ("--USER_ID_FIELD=item_id", "same field"),
        ("--unused_col.inter=[user_id]", "user_id"),
        ("--transform=flip", "flip"),
    ],
)
def test_a_setting_that_cannot_work_is_one_error_and_writes_nothing(capsys, word, advice):
    assert advice in refusal(capsys, *TRAIN, word)
    assert [path.name for path in Path().iterdir()] == ["dataset"]


@pytest.mark.parametrize("key", ["nproc", "worker"])
def test_thousands_of_processes_are_refused(key):
    with pytest.raises(UserError, match=f"{key} must be"):
        config(**{key: 100_000})  # only the settings are made, so that a failure here starts none


def test_wandb_is_asked_for_before_any_work(capsys, monkeypatch):
    monkeypatch.setattr("recbole_gencf.training.checks.find_spec", lambda name: None)
    assert "pip install wandb" in refusal(capsys, *TRAIN, "--log_wandb")


def test_data_that_cannot_be_used_is_one_error(capsys):
    some = [(user, item) for user in range(4) for item in range(user, user + 10)]
    write_inter(Path("dataset/has_all/has_all.inter"), [*some, *(("all", item) for item in range(13))])
    assert "'all' has every item" in refusal(capsys, *TRAIN, "--dataset=has_all", "--eval_args.mode=uni5")
    write_inter(Path("dataset/long/long.inter"), [*some, ("x" * 100_000, 1)])
    assert "characters" in refusal(capsys, *TRAIN, "--dataset=long")
    write_inter(Path("dataset/two/two.test.inter"), some)
    for text, cause in (("", "is empty"), ("user_id:token\titem_id:token\n", "nothing to train on")):
        Path("dataset/two/two.train.inter").write_text(text)
        assert cause in refusal(capsys, *TRAIN, "--dataset=two")


def test_times_that_are_seconds_apart_keep_their_order():
    rows = [(f"u{user}", f"i{(user + age) % 4}", 1_700_000_040 - 10 * age) for user in range(4) for age in range(4)]
    write_inter(Path("dataset/seconds/seconds.inter"), rows, TIMED)
    assert rows_to_test(config(dataset="seconds", **BY_TIME)) == [(f"u{user}", f"i{user}") for user in range(4)]


def test_a_repeat_is_tested_only_if_repeats_count():
    Path("events.csv").write_text("user_id,item_id,timestamp\n" + "".join(f"u,{i},{t}\n" for t, i in enumerate("abca")))
    assert main(["import", "events.csv", "--dataset=rebuy"]) == 0
    tested = [rows_to_test(config(dataset="rebuy", repeatable=each, **BY_TIME)) for each in (False, True)]
    assert tested == [[("u", "c")], [("u", "a")]]


def test_the_banner_says_what_was_run(toy, caplog):
    toy.rename(toy.with_name("ml-1m.inter")).parent.rename("dataset/ml-1m")
    train(dataset="ml-1m", item_inter_num_interval="[1,inf)", **{"eval_args.split.LS": "valid_and_test"})
    assert "leave-one-out" in caplog.text
    assert "8:1:1" not in caplog.text


def test_pop_ranks_by_true_counts():
    rows = [(user, item) for item in range(12) for user in range(4 * item + 1)] + [("new", 0)]
    write_inter(Path("dataset/steep/steep.inter"), rows)
    model = recbole_gencf.fit(dataset="steep", model="Pop", train_on_all=True)
    assert model.recommend(["new"], k=11)["item_id"].tolist() == [str(item) for item in range(11, 0, -1)]


def test_resuming_on_other_validation_rows_is_refused(capsys):
    rows = [(user, (user + step) % 20) for step in range(8) for user in range(20)]
    for part, own in (("train", rows[:120]), ("valid", rows[120:140]), ("test", rows[140:])):
        write_inter(Path(f"dataset/parts/parts.{part}.inter"), own)
    checkpoint = train(dataset="parts")["checkpoint"]
    assert command("train", resume=checkpoint)["checkpoint"] == checkpoint
    write_inter(Path("dataset/parts/parts.valid.inter"), rows[120:130])
    assert main(["train", f"--resume={checkpoint}"]) == 2
    assert "other validation rows" in capsys.readouterr().err
