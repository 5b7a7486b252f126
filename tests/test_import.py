"""What `import` writes, says and refuses."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from processes import heed_ctrl_c

from recbole_gencf.data.imported import events_file, read_left_out
from recbole_gencf.data.importing.importer import import_file
from recbole_gencf.data.interactions import read_histories, read_interactions
from recbole_gencf.data.options import ReadOptions
from recbole_gencf.errors import UserError


@pytest.fixture
def file(tmp_path):
    def write(text, name="in.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def rows(report):
    return [line.split("\t") for line in report.path.read_bytes().decode().split("\n")[1:-1]]


def test_ids_stay_text(file, tmp_path):
    ids = ["007", "7", "NA", "null", "1e3", "1.0", "zoë", "a b", "#1", "o'x", "=1+1", "a\\b", 'say "hi"', '"', "a,b"]
    source = file(pd.DataFrame({"user": ids, "item": ids[::-1]}).to_csv(index=False))
    report = import_file(source, "shop", tmp_path)
    written = [*ids[:-3], '"say ""hi"""', '""""', "a,b"]
    assert rows(report) == [list(pair) for pair in zip(written, written[::-1], strict=True)]
    assert read_histories(report.path).table.to_dict("list") == {"user_id": ids, "item_id": ids[::-1]}


def test_report_says_what_was_chosen_merged_and_skipped(file, tmp_path):
    source = file("userId,movieId,rating,timestamp,tag\n1,a,5,30,x\n1,b,1,10,x\n1,a,2,20,x\n,c,3,5,x\n2,a,4,40,x\n")
    report = import_file(source, "my shop", tmp_path / "it's here")
    assert rows(report) == [["1", "b", "1", "10"], ["1", "a", "5", "20"], ["2", "a", "4", "40"]]
    text = str(report)
    assert "user = 'userId', item = 'movieId', rating = 'rating', time = 'timestamp'; not used: 'tag'" in text
    assert "Merged 1 row " in text and "Skipped 1 row with no user" in text and "Low ratings too" in text
    assert "2 users, 2 items, 3 interactions" in text and "preset" not in text
    assert shlex.split(text.splitlines()[-1])[2:] == ["--dataset=my shop", f"--data_path={report.data_path}"]


def test_default_folder_and_preset_name(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = str(import_file(file("user,item\n1,2\n"), "ml-1m"))
    assert (tmp_path / "dataset/ml-1m/ml-1m.inter").read_text() == "user_id:token\titem_id:token\n1\t2\n"
    assert "preset" in text and text.endswith("recbole-gencf train --dataset=ml-1m")


def test_min_rating_judges_the_last_rating_of_a_pair(file, tmp_path):
    source = file("user,item,rating\n1,a,5\n1,a,2\n1,b,4\n2,a,NA\n2,b,3.9\n")
    report = import_file(source, "high", tmp_path, min_rating=4)
    assert rows(report) == [["1", "b", "4"]] and "left out 4 other rows" in str(report)
    assert ["2", "a", ""] in rows(import_file(source, "all", tmp_path))
    with pytest.raises(UserError, match="highest is 5"):
        import_file(source, "none", tmp_path, min_rating=9)
    with pytest.raises(UserError, match="--rating_col"):
        import_file(file("user,item\n1,a\n"), "none", tmp_path, min_rating=4)


def test_every_event_is_kept_with_its_exact_time(file, tmp_path):
    source = file("user,item,time\n1,a,2024-03-02 00:00:00.125\n1,b,2024-03-01 00:00:01\n1,a,2024-03-01 00:00:00\n")
    report = import_file(source, "shop", tmp_path)
    assert rows(report) == [["1", "b", "1709251201"], ["1", "a", "1709251200"]]
    events = events_file(tmp_path / "shop", "shop").read_text().splitlines()[1:]
    assert events == ["1\ta\t1709337600.125", "1\tb\t1709251201", "1\ta\t1709251200"]
    report.path.write_text("user_id:token\titem_id:token\n2\tc\n")
    with pytest.raises(UserError, match="has changed since"):
        events_file(tmp_path / "shop", "shop")


def test_rows_that_are_no_likes_are_kept_until_the_next_import(file, tmp_path):
    folder = tmp_path / "shop"
    import_file(file("user,item,rating\n1,a,5\n1,NA,2\n2,a,4\n2,a,5\n"), "shop", tmp_path, min_rating=4)
    rule, left_out = read_left_out(folder, "shop")
    assert rule.intervals == {"rating": "[4.0,inf)"} and left_out.to_numpy().tolist() == [["1", "NA"]]
    import_file(file("user,item\n1,a\n"), "shop", tmp_path, overwrite=True)
    rule, left_out = read_left_out(folder, "shop")
    assert not rule.intervals and left_out.empty and events_file(folder, "shop").name == "shop.inter"
    assert {path.name for path in folder.iterdir()} == {"shop.inter", "shop.import.json"}


def test_a_private_data_set_stays_private(file, tmp_path):
    import_file(file("user,item\n1,a\n"), "shop", tmp_path).path.chmod(0o600)
    import_file(file("user,item,label\n1,a,1\n1,a,1\n1,b,0\n"), "shop", tmp_path, overwrite=True)
    modes = [(tmp_path / f"shop/shop.{kind}").stat().st_mode & 0o777 for kind in ("inter", "events", "left_out")]
    assert modes == [0o600] * 3


def test_its_own_input_is_never_replaced(file, tmp_path):
    report = import_file(file("user,item\n1,a\n"), "shop", tmp_path)
    with pytest.raises(UserError, match="its own input"):
        import_file(report.path, "shop", tmp_path, overwrite=True)


def test_titles_come_from_a_catalogue_or_from_the_events(file, tmp_path):
    source, item_file = file("user,sku,product_name\n1,a,Tea\n2,a,Tea\n2,b,\n"), tmp_path / "shop/shop.item"
    import_file(source, "shop", tmp_path)
    assert item_file.read_text() == "item_id:token\ttitle:token\na\tTea\nb\t\n"
    import_file(source, "shop", tmp_path, overwrite=True, titles=file("name;id\nHoney;b\nJam;c\n", "titles.csv"))
    assert item_file.read_text() == "item_id:token\ttitle:token\na\t\nb\tHoney\n"
    with pytest.raises(UserError, match="No item has a title"):
        import_file(source, "shop", tmp_path, overwrite=True, titles=file("id,name\n1,Jam\n", "titles.csv"))
    item_file.write_text("item_id:token\tcolour:token\na\tgreen\n")
    import_file(source, "shop", tmp_path, overwrite=True)
    assert "green" in item_file.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_import_leaves_no_copy(tmp_path, stop):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    words = [sys.executable, "-m", "recbole_gencf", "import", "/dev/stdin", "--dataset=shop"]
    environment = os.environ | {"TMPDIR": str(scratch), "PYTHONPATH": str(Path(__file__).parent.parent)}
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, env=environment, preexec_fn=heed_ctrl_c, **pipes) as process:
        process.stdin.write(b"ann,1\n" * 500_000)  # returns once most of it has been copied
        process.send_signal(stop)
        said = process.communicate()[1]
    assert not list(scratch.iterdir()) and not list(tmp_path.glob("dataset/shop/*"))
    assert (process.returncode, said) == (128 + stop, b"Interrupted.\n")


def test_overwrites_only_when_asked_and_only_with_good_data(file, tmp_path):
    first = import_file(file("user,item\n1,a\n"), "shop", tmp_path)
    with pytest.raises(UserError, match="--overwrite"):
        import_file(file("user,item\n2,b\n"), "shop", tmp_path)
    with pytest.raises(UserError, match="no row"):
        import_file(file("user,item\n"), "shop", tmp_path, overwrite=True)
    assert rows(first) == [["1", "a"]]
    first.path.rename(first.path.with_name("shop.train.inter"))
    with pytest.raises(UserError, match="--overwrite"):
        import_file(file("user,item\n2,b\n"), "shop", tmp_path)
    report = import_file(file("user,item\n2,b\n"), "shop", tmp_path, overwrite=True)
    assert rows(report) == [["2", "b"]] and "Left in place: shop.train.inter" in str(report)


@pytest.mark.parametrize("name", ["", "..", "../up", "a/b", "a\\b", "/abs", "a*", ".hidden"])
def test_name_must_be_a_plain_folder_name(file, tmp_path, name):
    with pytest.raises(UserError, match="plain folder name"):
        import_file(file("user,item\n1,a\n"), name, tmp_path)


def test_bad_paths(file, tmp_path):
    with pytest.raises(UserError, match=r"Cannot read .*absent"):
        import_file(tmp_path / "absent.csv", "shop", tmp_path)
    with pytest.raises(UserError, match="--data_path"):
        import_file(file("user,item\n1,a\n"), "shop", tmp_path / "in.csv")


def test_names_and_paths_are_only_text(file, tmp_path):
    file("user,item\nwrong,file\n", "a1'.csv")
    source = file("who'); DROP TABLE inter; --,{what}\n1,a\n", "a[1]'.csv")
    options = ReadOptions(user_col="who'); DROP TABLE inter; --", item_col="{what}")
    assert rows(import_file(source, "shop", tmp_path / "[o]'ut", options=options)) == [["1", "a"]]


@pytest.mark.parametrize(
    "text",
    [
        "user_id,item_id\nann,007\nann,NA\n",
        "user_id:token\titem_id:token\trating:float\nann\t007\t1\nann\tNA\tunread\n",
        "Item;User\n007;ann\nNA;ann",
        "ann,007\nann,NA\n",
    ],
)
def test_read_histories(file, text):
    assert read_histories(file(text)).table.to_dict("list") == {"user_id": ["ann", "ann"], "item_id": ["007", "NA"]}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["title", "movieId", "USER ID"], ("USER ID", "movieId")),
        (["id", "paid", "widget_id", "customer_id"], ("customer_id", "widget_id")),
        ([0, "asin", "reviewerID"], ("reviewerID", "asin")),
        (["order_id", "user", "product_id"], ("user", "product_id")),
    ],
)
def test_id_columns_are_found_by_name(names, expected):
    table = read_interactions(pd.DataFrame([names], columns=names)).table
    assert tuple(table.iloc[0]) == expected


def test_two_possible_columns_are_asked_about():
    with pytest.raises(UserError, match="'shop_id' or 'widget_id'"):
        read_interactions(pd.DataFrame([[1, 2, 3]], columns=["user_id", "shop_id", "widget_id"]))


def test_options_are_checked():
    with pytest.raises(UserError, match="Did you mean 'adjacency'"):
        ReadOptions(format="adjacent")


@pytest.mark.slow
def test_imports_are_light():
    script = """
import sys, recbole_gencf.data.downloads.download, recbole_gencf.data.options
assert not {"duckdb", "pooch", "pandas"} & set(sys.modules)
import recbole_gencf.data.importing.importer, recbole_gencf.data.downloads.fetch
assert not {"torch", "recbole"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
