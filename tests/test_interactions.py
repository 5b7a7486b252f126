"""DataFrames, matrices and files are read by one set of rules, which a trained model applies to later rows."""

import io
import json
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import communities

import recbole_gencf
from recbole_gencf.cli import main
from recbole_gencf.data.interactions import read_histories, read_interactions
from recbole_gencf.data.likes import LikeRule, split_likes
from recbole_gencf.data.options import ReadOptions
from recbole_gencf.data.titles import read_titles
from recbole_gencf.errors import UserError

SHOP = """Invoice,CustomerID,StockCode,Description,Quantity,InvoiceDate,Unit price,Channel
7001,501,a,Tea,6,2024-03-01 08:26:00,2.5,web
7001,501,b,Honey,2,2024-03-01 08:26:00,0,web
7002,,a,Tea,1,2024-03-01 09:00:00,2.5,web
C7003,502,c,Jam,-1,2024-03-02 10:00:00,4,"shop, north"
7004,502,d,Oats,4,2024-03-03 11:00:00,,
"""


@pytest.fixture(params=["frame", "csv", "parquet"])
def shop(request, tmp_path):
    table = pd.read_csv(io.StringIO(SHOP), parse_dates=["InvoiceDate"])
    if request.param == "frame":
        return table
    getattr(table, f"to_{request.param}")(tmp_path / "shop")
    return tmp_path / "shop"


def items(events):
    return "".join(events.table["item_id"])


def test_every_form_gives_the_same_events(shop):
    events = read_interactions(shop)
    likes, left_out, _ = split_likes(events.table, events.rule)
    assert likes.to_numpy().tolist() == [["501", "a", 1709281560], ["501", "b", 1709281560], ["502", "d", 1709463600]]
    assert left_out["item_id"].tolist() == ["c"]
    assert events.titles == {"a": "Tea", "b": "Honey", "c": "Jam", "d": "Oats"}


@pytest.mark.parametrize(
    "ids",
    [
        pd.Series([2**62 + 1, 2**62 + 2]),
        pd.Series([7, 8], dtype="int16"),
        pd.Series([7, 8], dtype="Int64"),
        pd.Series([7.0, 8.0]),
        pd.Series(["007", " 7"]),
        pd.Series([7, "x"]),
        pd.Series([7, 8], dtype="category"),
        pd.Series([uuid.UUID(int=1), uuid.UUID(int=2)]),
    ],
    ids=lambda ids: str(ids.dtype),
)
def test_ids_keep_their_type(ids):
    table = pd.DataFrame({"user": ids, "item": ids}).set_axis([5, 5])
    before, events = table.copy(), read_interactions(table)
    given = events.item_ids[events.table["item_id"]]
    assert [(type(each), each) for each in given.tolist()] == [(type(each), each) for each in ids.tolist()]
    pd.testing.assert_frame_equal(table, before)


def test_the_types_that_a_database_gives():
    table = pd.DataFrame(
        {"user": [Decimal("501.00")], "item": [b"a"], "date": pd.period_range("1970-01-02", periods=1)}
    )
    assert read_interactions(table).table.to_numpy().tolist() == [["501", "a", 86400]]


def test_ids_may_be_in_the_index():
    table = pd.DataFrame({"user": [1, 1], "item": ["a", "b"], "rating": [5, 3]}).set_index(["user", "item"])
    assert read_interactions(table).table.to_numpy().tolist() == [["1", "a", 5], ["1", "b", 3]]


@pytest.mark.parametrize("form", [sparse.coo_matrix, sparse.csr_array, sparse.csc_matrix])
def test_a_matrix(form):
    matrix = form(sparse.coo_matrix(([3, 0, -1, 1, 1], ([0, 0, 0, 2, 2], [1, 2, 3, 0, 0])), shape=(4, 5)))
    stored, events = matrix.nnz, read_interactions(matrix)
    likes, left_out, _ = split_likes(events.table, events.rule)
    assert likes.to_numpy().tolist() == [["0", "1", 3], ["2", "0", 2]] and left_out["item_id"].tolist() == ["3"]
    assert events.user_ids.tolist() == [0, 1, 2, 3] and matrix.nnz == stored


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.eye(3), "not a ndarray"),
        (pd.DataFrame(np.eye(30)), "Found no user and no item column"),
        (pd.DataFrame({"user": [1], "item": [[2, 3]]}), "lists or records"),
        (pd.DataFrame({"user": [2.0**53], "item": [1]}), "too large to keep its last digits"),
        (pd.DataFrame({"user": [None], "item": [1]}), "no row to learn from"),
    ],
)
def test_what_is_no_table_of_events_is_refused(source, message):
    with pytest.raises(UserError, match=message):
        read_interactions(source)


def test_a_filter_on_any_column(shop):
    passing = {
        "Quantity>2": "ad",
        "unit_price > 0": "ac",
        "Unit price<=2.5": "ab",
        "Unit price=4": "c",
        "Invoice!=C*": "abd",
        "StockCode==A, d": "ad",
        'Channel="shop, north"': "c",
        "Channel!=": "abc",
        "Channel!=web": "cd",
        "InvoiceDate>=2024-03-02 10:00": "cd",
        ("Quantity>0", "CustomerID=502"): "d",
    }
    assert {where: items(read_interactions(shop, ReadOptions(where=where))) for where in passing} == passing


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("Quantity", "Write it as"),
        ("Quantity=>1", "Write it as"),
        ("Quantty>0", "Did you mean 'Quantity'"),
        ("Quantity>0 and Channel=web", "one number, or one date"),
        ("Channel>1", "'web' in the column 'Channel' as a number"),
        ("Channel=wbe", "no row to learn from.*such as 'web'"),
        ({"Channel": "web"}, "a text such as"),
    ],
)
def test_a_bad_filter_is_refused(where, message):
    with pytest.raises(UserError, match=message):
        read_interactions(pd.read_csv(io.StringIO(SHOP)), ReadOptions(where=where))


def test_later_rows_are_read_as_the_training_rows_were():
    table = pd.DataFrame({"who": 1, "what": list("abcd"), "kind": ["buy", "view"] * 2, "qty": 0, "date": [1, 2, 3, 4]})
    options = ReadOptions(user_col="who", item_col="2", quantity_col="none", where=["kind=buy", "date<3"])
    trained = read_interactions(table, options)
    rule = LikeRule.from_dict(json.loads(json.dumps(trained.rule.as_dict())))
    later = read_histories(table, rule)
    assert (items(trained), items(later)) == ("a", "ac") and rule.keeps(later.table).all()
    assert items(read_histories(table, rule, ReadOptions(where="none"))) == "abcd"
    assert items(read_histories(pd.DataFrame({"user_id": [1], "item_id": ["e"]}), rule)) == "e"
    with pytest.warns(UserWarning, match="kind=buy"):
        assert read_histories(table[1:2], rule).user_ids.tolist() == [1]


@pytest.mark.parametrize("text", ["what,who\npear,ann\n", "item_id,user_id\npear,ann\n", "ann,pear,5\nann,pear,5\n"])
def test_later_files_may_use_the_models_column_names_or_the_usual_ones(tmp_path, text):
    (tmp_path / "later.csv").write_text(text)
    later = read_histories(tmp_path / "later.csv", LikeRule(reading={"user_col": "who", "item_col": "what"}))
    assert later.table.iloc[0].tolist() == ["ann", "pear"]


@pytest.mark.slow
@pytest.mark.parametrize("way", ["fit", "import"])
def test_a_saved_model_keeps_the_filter_the_titles_and_what_was_seen(way):
    table = pd.DataFrame(communities(), columns=["who", "sku"]).assign(kind="buy", qty=1)
    table["product_name"] = "No. " + table["sku"].astype(str)
    viewed, returned = sorted(set(range(15)) - set(table["sku"][table["who"] == 0]))[:2]
    table.loc[len(table)] = [0, viewed, "view", 1, None]
    table.loc[len(table)] = [0, returned, "buy", -1, None]
    table.to_csv("shop.csv", index=False)
    source = {"data": table, "user_col": "who", "where": ["kind=buy", "sku<200"]}
    if way == "import":
        assert (
            main(["import", "shop.csv", "--dataset=shop", "--user_col=who", "--where=kind=buy", "--where=sku<200"]) == 0
        )
        source = {"dataset": "shop"}
    recbole_gencf.fit(model="FlowCF", epochs=1, dims_mlp=[8], **source).save("model")
    model = recbole_gencf.load("model")
    known = model.recommend(users=[0], k=200)
    assert known["item_id"].map(type).unique().tolist() == [int if way == "fit" else str]
    assert f"No. {viewed}" in set(known["title"]) and f"No. {returned}" not in set(known["title"])
    given = model.recommend(histories=table[table["who"] == 0], k=200)
    assert given["title"].tolist() == known["title"].tolist()


def test_histories_have_times_only_where_they_are_needed():
    table = pd.DataFrame({"user": 1, "item": ["a", "b", "a"], "rating": [1, 5, 5], "date": [9, 5, 3]})
    assert read_histories(table, with_times=True).table["timestamp"].tolist() == [9, 5, 3]
    assert list(read_histories(table.assign(date="soon")).table) == ["user_id", "item_id"]
    rule = LikeRule.from_min_rating(4)
    assert rule.keeps(read_histories(table, rule).table).tolist() == [False, True, False]


def test_a_rule_may_judge_any_column():
    rule = LikeRule({"watch_ratio": "(0.5,inf)", "device": ["tv"]}) & LikeRule({"watch_ratio": "[0,2]"})
    table = pd.DataFrame({"user": 1, "item": range(4), "Watch ratio": [0.5, 1, 3, 1], "device": [*["tv"] * 3, "pc"]})
    assert rule.keeps(read_histories(table, rule).table).tolist() == [False, True, False, False]


@pytest.mark.parametrize(
    "source",
    [
        {1: "Tea", 2: "Oats,\nrolled"},
        pd.Series(["Tea", "Oats, rolled", None], index=[1.0, 2.0, 3.0]),
        pd.DataFrame({"brand": "x", "name": ["Tea", "Oats, rolled"], "product_id": [1, 2]}),
        'movieId,title,genres\n1,Tea,a|b\n2,"Oats, rolled",c\n',
        "1::Tea::a|b\n2::Oats, rolled::c\n",
        "1|Tea|01-Jan-1995|0\n2|Oats, rolled|01-Jan-1995|1\n",
        "item_id:token\tmovie_title:token_seq\n1\tTea\n2\tOats, rolled\n",
    ],
)
def test_titles(source, tmp_path):
    if isinstance(source, str):
        (tmp_path / "titles").write_text(source)
        source = tmp_path / "titles"
    assert read_titles(source) == {"1": "Tea", "2": "Oats, rolled"}


def test_the_titles_of_reviews_are_not_the_items():
    table = pd.DataFrame({"user": [1, 2, 3], "item": "a", "title": ["Great", "Awful", "So-so"]})
    assert read_interactions(table).titles == {}
