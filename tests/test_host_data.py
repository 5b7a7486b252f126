"""Times, repeats and settings that RecBole gets wrong or ignores in silence."""

import shutil
from pathlib import Path

import pytest
from recbole.config import Config
from support import command, pipeline, write_inter

from recbole_gencf import UserError
from recbole_gencf.cli import main
from recbole_gencf.host import pipeline as steps
from recbole_gencf.host.config import literal_config

HEADER = "user_id:token\titem_id:token\trating:float\ttimestamp:float"
COLUMNS = {"load_col": {"inter": ["user_id", "item_id", "rating", "timestamp"]}}
LAST_ONES_OUT = COLUMNS | {"eval_args": {"order": "TO", "split": {"LS": "valid_and_test"}}}


def split_of(rows, **settings):
    """Each part's (user, item) pairs."""
    if rows:
        write_inter(Path("dataset/t/t.inter"), rows, HEADER)
    config = literal_config("FlowCF", "t", {"clean_data": True, **LAST_ONES_OUT, **settings})
    parts = steps.split_dataset(config, steps.read_dataset(config))
    ids = [[part.id2token(field, part[field]).tolist() for field in ("user_id", "item_id")] for part in parts]
    return [list(zip(*each, strict=True)) for each in ids]


SECONDS = [(f"u{user}", f"i{user + age}", 5, 1_700_000_040 - 10 * age) for user in range(4) for age in range(5)]
BOUGHT_AGAIN = [("u", item, 5, day) for day, item in enumerate("abcdab")]


def test_times_seconds_apart_keep_their_order():
    assert split_of(SECONDS)[2] == [(f"u{user}", f"i{user}") for user in range(4)]
    assert split_of(SECONDS, eval_args={"order": "TO", "split": {"TS": [6, 2, 2]}})[2] == split_of(SECONDS)[2]


def test_a_checkpoint_of_format_1_keeps_the_split_that_it_trained_on():
    assert split_of(SECONDS, gencf_data_version=1)[2] == [(f"u{user}", f"i{user + 4}") for user in range(4)]
    assert split_of(BOUGHT_AGAIN, gencf_data_version=1, repeatable=True)[0] == [("u", "c"), ("u", "d")]


def test_an_item_is_new_at_its_first_time_and_has_its_latest_rating():
    assert split_of(BOUGHT_AGAIN[::-1]) == [[("u", "a"), ("u", "b")], [("u", "c")], [("u", "d")]]
    assert split_of([("u", "a", 1, 9), *BOUGHT_AGAIN], val_interval={"rating": "[4,5]"})[0] == [("u", "b")]


def test_repeatable_keeps_repeats_and_reads_them_from_an_imported_data_set():
    expected = [[("u", item) for item in part] for part in ("abcd", "a", "b")]
    assert split_of(BOUGHT_AGAIN, repeatable=True) == expected
    shutil.move("dataset/t/t.inter", "events.inter")
    assert main(["import", "events.inter", "--dataset=t"]) == 0
    assert len(Path("dataset/t/t.inter").read_text().splitlines()) == 5
    assert split_of(None, repeatable=True) == expected


def test_repeats_can_be_right_answers():
    rows = [(user, 5 * (user % 6) + day % 5, 5, 86400 * day) for user in range(12) for day in range(10)]
    write_inter(Path("dataset/t/t.inter"), rows, HEADER)
    settings = LAST_ONES_OUT | {"repeatable": True, "topk": [5], "valid_metric": "Recall@5"}
    assert command("train", model="ItemKNN", dataset="t", **settings)["test_result"]["recall@5"] > 0.5


@pytest.mark.parametrize(("separator", "encoding"), [("\t", "utf-8-sig"), ("::", "utf-16"), (",", "cp1252")])
def test_a_file_of_many_blocks_is_read_whole(separator, encoding, monkeypatch):
    monkeypatch.setattr("recbole_gencf.data.limits.MAX_LINE", 64)
    rows = [(f"Zoë{user}", item, "5", str(day)) for user in range(20) for day, item in enumerate(["NA", '"', "é"])]
    Path("dataset/t").mkdir(parents=True)
    Path("dataset/t/t.inter").write_text("\n".join(map(separator.join, [HEADER.split(), *rows])), encoding=encoding)
    parts = split_of(None, field_separator=separator, encoding=encoding)
    assert parts == [[row[:2] for row in rows[day::3]] for day in range(3)]


def test_pop_counts_rows(toy):
    config = literal_config("Pop", "toy", {})
    train_data = steps.build_loaders(config, steps.split_dataset(config, steps.read_dataset(config)))[0]
    model = steps.build_model(config, train_data.dataset)
    steps.build_trainer(config, model, files=False).fit(train_data)
    assert model.item_cnt[:, 0].tolist() == train_data.dataset["item_id"].bincount().tolist()


def test_tail_ratio_reaches_its_metric(toy):
    settings = {"model": "Pop", "dataset": "toy", "metrics": ["NDCG", "TailPercentage"]}
    shares = [command("train", **settings, tail_ratio=ratio)["test_result"]["tailpercentage@10"] for ratio in (0.1, 1)]
    assert shares == [0, 1]


IDLE = [
    ({"eval_setting": "TO_LS,full"}, "eval_args"),
    ({"lowest_val": {"rating": 4}}, "val_interval"),
    ({"min_user_inter_num": 20}, "user_inter_num_interval"),
    ({"order": "TO"}, "eval_args"),
    ({"benchmark_filename": ["train", "test"], "user_inter_num_interval": "[5,inf)"}, "clean_data"),
    ({"threshold": {"rating": 4}}, "val_interval"),
]


@pytest.mark.parametrize(("settings", "successor"), IDLE, ids=str)
def test_a_key_that_does_nothing_is_answered_with_the_one_that_does(settings, successor, caplog):
    with pytest.raises(UserError, match=successor):
        literal_config("EASE", "t", settings)
    Config("BPR", "t", config_dict=dict(settings))
    assert not caplog.messages
    Config("FlowCF", "t", config_dict=dict(settings))
    assert successor in caplog.text


def test_recboles_entry_points_say_that_they_do_not_refit(caplog):
    Config("FlowCF", "t", config_dict={"refit": False, "nproc": 1})
    assert not caplog.messages
    Config("FlowCF", "t", config_dict={"refit": True})
    assert "recbole-gencf train --refit" in caplog.text


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"threshold": {"rating": 4}}, "threshold needs the column 'rating'"),
        ({"eval_args": {"order": "TO"}}, "needs the column 'timestamp'"),
        ({"eval_args": {"mode": "labeled"}, "metrics": ["AUC"], "valid_metric": "AUC"}, "needs the column 'label'"),
        ({"eval_args": {"mode": "uni5"}}, "every item"),
        ({"benchmark_filename": ["train", "test"]}, r"t\.train\.inter gives no training rows"),
    ],
    ids=range(5),
)
def test_data_that_the_settings_cannot_use_is_refused_with_the_cause(settings, cause):
    for name, rows in (("t", BOUGHT_AGAIN[:4]), ("t.train", []), ("t.test", BOUGHT_AGAIN)):
        write_inter(Path(f"dataset/t/{name}.inter"), rows, HEADER)
    with pytest.raises(UserError, match=cause):
        pipeline(dataset="t", **settings)


def test_each_users_last_training_rows_can_validate():
    rows = [
        (f"u{user}", f"i{(7 * place) % 20}", 5, 0) for place in range(20) for user in (0, 1) if place < 20 - 19 * user
    ]
    write_inter(Path("dataset/t/t.train.inter"), rows, HEADER)
    write_inter(Path("dataset/t/t.test.inter"), [("u1", "i7", 5, 0)], HEADER)
    given = {"benchmark_filename": ["train", "test"], "load_col": {"inter": ["user_id", "item_id"]}}
    train, valid, _ = split_of(None, **given, valid_rows="last")
    assert valid == [("u0", "i6"), ("u0", "i13")]
    assert len(train) == 19
