"""The commands that use a saved model."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest
from served import GROUP, ITEMS, OWN, USERS, lists, served, typed
from support import refusal

import recbole_gencf
from recbole_gencf.cli import main
from recbole_gencf.data.likes import LikeRule

UNSEEN = sorted(GROUP - OWN)
IDS = ["007", "7", "NA", "1e3", "zoë", 'say "hi"', '"quoted"', "a,b", "-3", "=1+1", "@bob", "'@bob", "+15551234567"]


@pytest.fixture
def model():
    model = served(titles={item: f"Film\x1b\r{item}" for item in ITEMS})
    model.save("model")
    return model


def table(*words):
    assert main([*words, "--output=out.parquet"]) == 0
    return pd.read_parquet("out.parquet")


def test_tables_are_printed_and_written(model, capsys):
    assert main(["recommend", "model", "--users=u0,u1", "--k=2", "--explain"]) == 0
    assert capsys.readouterr().out.count("Film\\x1b\\r") == 8
    for name, read in (("all.csv", pd.read_csv), ("all.parquet", pd.read_parquet)):
        assert main(["recommend", "model", f"--output={name}", "--deny=i1,i2"]) == 0
        pd.testing.assert_frame_equal(read(name), model.recommend(deny=["i1", "i2"]), check_dtype=False)
    pd.testing.assert_frame_equal(
        table("similar", "model", "--items=i1,i2", "--k=3"), model.similar_items(["i1", "i2"], 3)
    )
    assert ".parquet" in refusal(capsys, "recommend", "model", "--output=all.xlsx")


def test_parquet_keeps_the_types_of_ids():
    typed(range(160), ["first", *range(119)]).save("model")
    found = table("recommend", "model", "--explain")
    assert (found["user_id"].dtype, found["item_id"].map(type).unique()) == ("int64", str)


@pytest.mark.parametrize("text", ["\ufeff{}\r\n{}\r\n", '"{}",\n\n {};;', "Item ID\n{}\n{}"])
@pytest.mark.filterwarnings("error")
def test_a_list_of_ids_comes_from_a_file_or_a_pipe(model, text):
    content = text.format(*UNSEEN).encode()
    Path("deny.txt").write_bytes(content)
    reader, writer = os.pipe()
    os.write(writer, content)
    os.close(writer)
    for source in ("deny.txt", f"/dev/fd/{reader}"):
        found = table("recommend", "model", "--users=u0", f"--deny=@{source}")
        assert lists(found) == lists(model.recommend("u0", deny=UNSEEN[:2]))
    os.close(reader)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), (b"u0,i1\n", "several cells"), ("i1".encode("utf-16"), "UTF-8"), (b"i\0001\0", "UTF-8")],
)
def test_a_list_that_cannot_be_read_is_an_error(model, content, cause, capsys):
    if content:
        Path("deny.txt").write_bytes(content)
    assert cause in refusal(capsys, "recommend", "model", "--deny=@deny.txt")


def test_a_files_name_is_not_taken_for_an_id(model, capsys):
    Path("deny.txt").write_text(UNSEEN[0])
    assert "--deny=@FILE" in refusal(capsys, "recommend", "model", "--deny=deny.txt")
    with pytest.raises(recbole_gencf.UserError, match="name of a file"):
        model.recommend(deny="@deny.txt")


def test_each_users_denied_items_join_those_of_everyone(model):
    Path("pairs.csv").write_text(f"user,item,label\nu0,{UNSEEN[0]},0\n")
    found = table("recommend", "model", "--users=u0,u8", "--deny_pairs=pairs.csv", f"--deny={UNSEEN[1]}")
    assert lists(found) == lists(model.recommend(["u0", "u8"], deny=[UNSEEN[:2], UNSEEN[1:2]]))


def test_later_tables_may_have_the_column_names_given_at_training():
    model = served(like_rule=LikeRule(reading={"user_col": "who", "item_col": "what", "where": ["kind=buy"]}))
    model.save("model")
    pairs = pd.DataFrame({"what": UNSEEN[:2], "who": "u0", "kind": "view"})
    pairs.to_csv("pairs.csv", index=False)
    assert set(table("recommend", "model", "--candidates=pairs.csv", "--header=yes")["item_id"]) == set(UNSEEN[:2])
    assert model.recommend("u0", deny=pairs).equals(model.recommend("u0", deny=UNSEEN[:2]))
    assert list(model.score(pairs)["score"]) == list(model.score({"u0": UNSEEN[:2]})["score"])


def test_csv_is_safe_for_spreadsheets_and_says_so_once(monkeypatch):
    model = served(users=IDS + USERS[len(IDS) :], items=IDS + ITEMS[len(IDS) :])
    model.save("model")
    monkeypatch.setattr("recbole_gencf.serving.ranking.CHUNK_CELLS", 1000)
    with pytest.warns(UserWarning, match="Drop one leading '") as caught:
        assert main(["recommend", "model", "--output=out.csv"]) == 0
    written = pd.read_csv("out.csv", dtype=str, keep_default_na=False)[["user_id", "item_id"]]
    assert len(caught) == 1
    assert not written.stack().str.match(r"[=+@]").any()
    assert lists(written.apply(lambda column: column.str.removeprefix("'"))) == lists(model.recommend())
    assert list(lists(table("recommend", "model", '--users=@bob,"a,b"'))) == ["@bob", "a,b"]


def test_candidates_are_ranked_for_each_user(model, capsys):
    pairs = pd.DataFrame([("u1", item) for item in ITEMS[100:112]] + [("u0", "i100"), ("u0", UNSEEN[0])])
    pairs.to_csv("pairs.csv", index=False, header=["user", "item"])
    expected = model.score("pairs.csv").sort_values("score", ascending=False)
    assert lists(table("recommend", "model", "--candidates=pairs.csv")) == lists(expected)
    assert lists(table("recommend", "model", "--candidates=pairs.csv", "--k=1", "--users=u0")) == {"u0": UNSEEN[:1]}
    before = Path("pairs.csv").read_bytes()
    assert "an input" in refusal(capsys, "recommend", "model", "--candidates=pairs.csv", "--output=pairs.csv")
    assert Path("pairs.csv").read_bytes() == before


def test_evaluate_and_update(model, capsys):
    Path("new.csv").write_text(f"user,item\nu0,{UNSEEN[0]}\nnew,i1\n")
    assert main(["evaluate", "model", "--test=new.csv", "--topk=[5]", "--result_file=result.json"]) == 0
    assert json.loads(Path("result.json").read_text()) == model.evaluate("new.csv", topk=5)
    assert "--test" in refusal(capsys, "evaluate", "model")
    assert main(["update", "model", "new.csv", "--output=next"]) == 0
    assert (recbole_gencf.load("next").users, recbole_gencf.load("model").users) == ([*USERS, "new"], USERS)
    assert "--overwrite" in refusal(capsys, "update", "model", "new.csv", "--output=./model")
    assert main(["update", "model", "new.csv", "--output=model", "--overwrite"]) == 0
    assert recbole_gencf.load("model").users == [*USERS, "new"]
