"""What `import` writes, says and refuses."""

import shlex
import subprocess
import sys

import pandas as pd
import pytest

from recbole_gencf.data.importing.importer import import_file
from recbole_gencf.data.importing.tables import find_id_columns, read_histories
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
    assert read_histories(report.path).to_dict("list") == {"user_id": ids, "item_id": ids[::-1]}


def test_report_says_what_was_chosen_merged_and_skipped(file, tmp_path):
    source = file("userId,movieId,rating,timestamp,tag\n1,a,5,30,x\n1,b,1,10,x\n1,a,2,20,x\n,c,3,5,x\n2,a,4,40,x\n")
    report = import_file(source, "my shop", tmp_path / "it's here")
    assert rows(report) == [["1", "a", "5", "30"], ["1", "b", "1", "10"], ["2", "a", "4", "40"]]
    text = str(report)
    assert "user = 'userId', item = 'movieId', rating = 'rating', time = 'timestamp'; not used: 'tag'" in text
    assert "Merged 1 row " in text and "Skipped 1 row with no user" in text and "low ratings too" in text
    assert "2 users, 2 items, 3 interactions" in text and "preset" not in text
    assert shlex.split(text.splitlines()[-1])[3:] == ["--dataset=my shop", f"--data_path={report.data_path}"]


def test_default_folder_and_preset_name(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = str(import_file(file("user,item\n1,2\n"), "ml-1m"))
    assert (tmp_path / "dataset/ml-1m/ml-1m.inter").read_text() == "user_id:token\titem_id:token\n1\t2\n"
    assert "preset" in text and text.endswith("recbole-gencf train --model=FlowCF --dataset=ml-1m")


def test_min_rating_judges_the_last_rating_of_a_pair(file, tmp_path):
    source = file("user,item,rating\n1,a,5\n1,a,2\n1,b,4\n2,a,NA\n2,b,3.9\n")
    report = import_file(source, "high", tmp_path, min_rating=4)
    assert rows(report) == [["1", "b", "4"]] and "skipped 3 other rows" in str(report)
    assert ["2", "a", ""] in rows(import_file(source, "all", tmp_path))
    with pytest.raises(UserError, match="highest is 4"):
        import_file(source, "none", tmp_path, min_rating=9)
    with pytest.raises(UserError, match="--rating_col"):
        import_file(file("user,item\n1,a\n"), "none", tmp_path, min_rating=4)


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
    assert read_histories(file(text)).to_dict("list") == {"user_id": ["ann", "ann"], "item_id": ["007", "NA"]}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["title", "movieId", "USER ID"], ("USER ID", "movieId")),
        (["id", "paid", "widget_id", "customer_id"], ("customer_id", "widget_id")),
        ([0, "asin", "reviewerID"], ("reviewerID", "asin")),
        (["order_id", "user", "product_id"], ("user", "product_id")),
    ],
)
def test_find_id_columns(names, expected):
    assert find_id_columns(names) == expected


def test_find_id_columns_does_not_guess():
    with pytest.raises(UserError, match="'shop_id' or 'widget_id'"):
        find_id_columns(["user_id", "shop_id", "widget_id"])


def test_options_are_checked():
    with pytest.raises(UserError, match="Did you mean 'adjacency'"):
        ReadOptions(format="adjacent")


def test_imports_are_light():
    script = """
import sys, recbole_gencf.data.downloads.download, recbole_gencf.data.options
assert not {"duckdb", "pooch", "pandas"} & set(sys.modules)
import recbole_gencf.data.importing.importer, recbole_gencf.data.downloads.fetch
assert not {"torch", "recbole"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
