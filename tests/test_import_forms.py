"""A file as people save it gives the clean file's result, or a message with the cause and the flag."""

import bz2
import gzip
import io
import lzma
import pickle
import zipfile

import openpyxl
import pandas as pd
import pytest

from recbole_gencf.data.importing.importer import import_file
from recbole_gencf.data.options import ReadOptions
from recbole_gencf.errors import UserError

pytestmark = pytest.mark.slow  # a hundred imports

HEADER = "user_id,item_id,rating,timestamp\n"
BODY = "007,10,3.5,1706832000\n7,zoë,4,1708387200\n7,10,1,1709337600\n"
CLEAN = HEADER + BODY
EXPECTED = "user_id:token\titem_id:token\trating:float\ttimestamp:float\n" + BODY.replace(",", "\t")


@pytest.fixture
def run(tmp_path):
    def run(content, name="in.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        report = import_file(tmp_path / name, "out", tmp_path, overwrite=True, options=ReadOptions(**options))
        run.said = str(report)
        return report.path.read_bytes().decode()

    return run


def with_times(*times):
    lines = [line.rpartition(",")[0] for line in BODY.splitlines()]
    return HEADER + "".join(f'{line},"{time}"\n' for line, time in zip(lines, times, strict=True))


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


SAME = {
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "no header": BODY,
    "no header, pipes": BODY.replace(",", "|"),
    "no header, ::": BODY.replace(",", "::"),
    "no header, decimal comma": BODY.replace(",", ";").replace(".", ","),
    "no header, title": "My ratings\n\n" + BODY,
    "BOM and mixed line ends": "\ufeff" + CLEAN.replace("\n", "\r\n", 2),
    "titles": "User ratings, 2024\nUser,ann\n\n" + CLEAN,
    "empty rows": HEADER + "\n,,,\n  \n" + BODY + "\n\n",
    "padded": CLEAN.replace(",", ", ").replace("\n", ",,\n"),
    "quoted title": '"Export\nof shop"\n' + CLEAN,
    "unnamed last column": CLEAN.replace("timestamp", "timestamp,").replace("000\n", "000,1\n", 1),
    "Excel's Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "JSON lines": pd.read_csv(io.StringIO(CLEAN), dtype={"user_id": str}).to_json(orient="records", lines=True),
    "JSON array": pd.read_csv(io.StringIO(CLEAN), dtype={"user_id": str}).to_json(orient="records", indent=1),
    "zones after a space": with_times("2024-02-01 20:00:00 -0400", "2024-02-20 00:00:00 UTC", "2024-03-02 05:30 +0530"),
    "joined files": CLEAN + CLEAN,
    "other names and order": ',Date,Stars,Widget ID,CUSTOMER,note\n0,2024-02-02,3.5,10,007,"a\nb"\n'
    "1,2024-02-20,4.0,zoë,7,\n2,2024-03-02,1,10,7\n",
    "milliseconds": with_times(1706832000000, 1708387200000, 1709337600000),
    "zones": with_times("2024-02-02T00:00:00Z", "2024-02-20 01:00:00+01:00", "2024/03/02"),
    "a spreadsheet's days": with_times(45324, 45342, 45353).replace("timestamp", "OrderDate"),
    "a date and a time of day": "user,item,rating,Order date,Order time\n007,10,3.5,2024-02-02,\n"
    "7,zoë,4,2024-02-20,1:00+01:00\n7,10,1,2024-03-01,23:00-01:00\n",
    "full-width digits": CLEAN.replace("3.5", "\uff13.\uff15"),
    "thin spaces": with_times("1\u202f706\u202f832\u202f000", "1\xa0708\xa0387\xa0200", 1709337600),
    "compact dates": with_times(20240202, 20240220, 20240302),
    "day first": with_times("02.02.24", "20.02.24", "02.03.24"),
    "month first": with_times("2/2/2024 12:00 AM", "2/20/2024 0:00", "3/2/2024"),
    "month names": with_times("2 Feb 2024", "February 20, 2024", "02-Mar-24"),
}


@pytest.mark.parametrize("form", SAME)
def test_same_as_the_clean_file(run, form):
    assert run(SAME[form]) == EXPECTED


@pytest.mark.parametrize(
    ("name", "pack"),
    [("a.csv.GZ", gzip.compress), ("a.bz2", bz2.compress), ("a.xz", lzma.compress), ("a.zip", lambda b: zipped(a=b))],
)
def test_compressed(run, name, pack):
    packed = pack(CLEAN.encode())
    assert run(packed, name) == EXPECTED
    with pytest.raises(UserError, match="Cannot read"):
        run(packed[:-30], name)


def test_parquet(run):
    times = pd.to_datetime([1706832000, 1708387200, 1709337600], unit="s", utc=True).tz_convert("Asia/Tokyo")
    items = pd.Categorical(["10", "zoë", "10"])
    table = pd.DataFrame({"Time": times, "item": items, "user": ["007", "7", "7"], "rating": [3.5, 4, 1]})
    assert run(table.to_parquet(), "a.parquet") == EXPECTED
    assert run(gzip.compress(table.to_parquet()), "a.parquet.gz") == EXPECTED
    with_gap = pd.DataFrame({"user": [12345678901.0, None], "item": [2, 3]})
    assert run(with_gap.to_parquet()).splitlines()[1:] == ["12345678901\t2"]
    with pytest.raises(UserError, match="Parquet"):
        run(table.to_parquet()[:-20])


def test_ids_in_parquet_lose_their_spaces_as_in_csv(run):
    table = pd.DataFrame({"user": [" a", "a"], "item": ["x", "y "]})
    assert run(table.to_parquet()) == run(table.to_csv(index=False)) and "1 user, 2 items" in run.said


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_a_folder_of_parts(tmp_path, kind):
    folder, table = tmp_path / "spark", pd.read_csv(io.StringIO(CLEAN), dtype={"user_id": str})
    folder.mkdir()
    (folder / "_SUCCESS").touch()
    for number, part in enumerate([pd.DataFrame(columns=table.columns), table[:1], table[1:]]):
        content = part.to_parquet(index=False) if kind == "parquet" else part.to_csv(index=False).strip().encode()
        (folder / f"part-0000{number}.{kind}").write_bytes(content)
    assert import_file(folder, "out", tmp_path).path.read_text(encoding="utf-8") == EXPECTED
    (folder / "notes.txt").touch()
    with pytest.raises(UserError, match="Name a file"):
        import_file(folder, "other", tmp_path)


def test_a_folders_name_may_hold_a_column(tmp_path):
    pd.DataFrame({"user": [1, 2], "item": "a", "event": ["buy", "view"]}).to_parquet("log", partition_cols=["event"])
    report = import_file(tmp_path / "log", "out", tmp_path, options=ReadOptions(where="event=buy"))
    assert report.path.read_text().splitlines()[1:] == ["1\ta"]


def test_excel(run):
    def saved():
        book.save(buffer := io.BytesIO())
        return buffer.getvalue()

    book = openpyxl.Workbook()
    days = pd.to_datetime([1706832000, 1708387200, 1709337600], unit="s").to_pydatetime()
    cells = zip(["007", 7, 7], [10, "zoë", 10.0], [3.5, 4, 1], days, strict=True)
    for row in [["Sales, by day"], [], HEADER.strip().split(","), *cells]:
        book.active.append(row)
    assert run(saved(), "a.xlsx") == EXPECTED and "Excel" in run.said
    book.create_sheet("Notes").append(["by Ann"])
    assert run(saved(), "a.xlsx") == EXPECTED
    book["Notes"].append(["user", "item"])
    with pytest.raises(UserError, match=r"'Sheet', 'Notes'.*--sheet"):
        run(saved(), "a.xlsx")
    assert run(saved(), "a.xlsx", sheet="Sheet") == EXPECTED


def test_a_short_first_row_is_no_title(run):
    assert run("ann,pear\nann,plum,5\nbob,pear,4\n").splitlines()[1] == "ann\tpear\t"


def test_words_in_a_row_do_not_make_it_the_header(run):
    assert run("1,a,view\n2,song,click\n3,b,view\n").splitlines()[1:] == ["1\ta", "2\tsong", "3\tb"]


def test_a_shops_export(run):
    content = "Name,Email,Created at,Lineitem name,Lineitem sku\n#1,a@example.com,2025-02-11 09:55:16 -0400,Tea,T1\n"
    assert run(content, user_col="Email", item_col="Lineitem sku").endswith("\na@example.com\tT1\t1739282116\n")


def test_an_order_is_never_the_item(run):
    assert run("order_id,customer_id,product_name,quantity\n9001,c1,Green tea,1\n").endswith("\nc1\tGreen tea\n")


def test_with_no_header_it_shows_rows_and_how_to_swap(run):
    content = "B001,READER1,5.0,1400000000\nB001,READER2,4.0,1400086400\n"
    run(content)
    assert "B001 READER1 5 2014-05-13 16:53:20" in " ".join(run.said.split())
    assert "To swap user and item, pass --user_col=2 --item_col=1" in run.said
    assert run(content, user_col="2", item_col="1").splitlines()[1] == "READER1\tB001\t5\t1400000000"


@pytest.mark.parametrize(
    ("name", "yes", "no"),
    [
        ("label", "1", "0"),
        ("label", "1.0", "-1"),
        ("Clicked", "TRUE", "FALSE"),
        ("target", "yes", "no"),
        ("is_returned", "0", "1"),
        ("rating", "1", "0"),
        ("rating", "1", "-1"),
        ("Quantity", "6", "-1"),
        ("Qty", '"1,200"', "(3)"),
        ("play_count", "12", "0"),
        ("status", "paid", "Refunded"),
        ("event_type", "cart", "remove_from_cart"),
    ],
)
def test_rows_that_say_no_are_not_likes(run, name, yes, no):
    written = run(f"user,item,{name}\nu1,a,{yes}\nu1,b,{no}\n")
    assert [line.split("\t")[1] for line in written.splitlines()[1:]] == ["a"] and "eft out 1 " in run.said


@pytest.mark.parametrize("users", [("501.0", "", "502.0"), ("501.0", "nan", "502"), ("501.00", "NULL", "502.00")])
def test_ids_that_a_gap_turned_into_floats(run, users):
    written = run("CustomerID,StockCode\n" + "".join(f"{user},A\n" for user in users))
    assert written.splitlines()[1:] == ["501\tA", "502\tA"]


def test_adjacency_lists(run):
    assert run("0 5 06 7 \r\n1\r\n\r\n2  5\r\n").splitlines()[1:] == ["0\t5", "0\t06", "0\t7", "2\t5"]
    assert "Skipped 1 user with no item" in run.said


def test_bytes_outside_the_encoding_stay_distinct_and_are_reported(run):
    content = "user,item\n1,zoë\n1,zoé\n".encode("cp1252")
    assert run(content).splitlines()[1:] == ["1\tzo\\xeb", "1\tzo\\xe9"] and "--encoding" in run.said
    assert run(content, encoding="cp1252").splitlines()[1:] == ["1\tzoë", "1\tzoé"]


@pytest.mark.parametrize(
    ("content", "message", "options", "first_row"),
    [
        ("user,item,date\n1,2,01/02/1970\n", "01/02/1970.*--date_format", {"date_format": "month-first"}, "1 2 86400"),
        ("user,item,date\n1,2,1970 day 2\n", "day 2.*--date_format", {"date_format": "%Y day %j"}, "1 2 86400"),
        ('user,item,rating\n1,2,"1,234"\n', "1,234.*--decimal", {"decimal": "point"}, "1 2 1234"),
        ("user,item,rating\n1,2,good\n", "good.*--rating_col=none", {"rating_col": "none"}, "1 2"),
        ("ann,pear\nbob,plum\n", "--header=no", {"header": "no"}, "ann pear"),
        ("a,b\n1,2\n", "--user_col and --item_col", {"user_col": "B", "item_col": "1"}, "2 1"),
        ("user,item,date\n1,2,24-03-15\n1,3,24-03-16\n", "year first", {"date_format": "%y-%m-%d"}, "1 2 1710460800"),
        ("user,item,time\n1,2,10:00:05\n", "10:00:05.*--time_col=none", {"time_col": "none"}, "1 2"),
        ("customer_id,store_id,Description\n1,2,Tea\n", "--item_col", {"item_col": "Description"}, "1 Tea"),
        ("0 1 2\n1 3 4\n", "--format=adjacency", {"format": "adjacency"}, "0 1"),
        ("1~2\n3~4\n", "--separator", {"separator": "~"}, "1 2"),
        ('user\titem\n1\t"a"b\n', "line 2.*--quotes=text", {"quotes": "text"}, '1 """a""b"'),
        ('u1\ta\t"open\t1\nu2\tb\tx\t2\nu3\tc\t12"\t3\n', "--quotes=text", {"quotes": "text"}, "u1 a 1"),
        ('user,item,a,b\n1,2,x,"open\n3,4,12",y\n', "--quotes=text", {"quotes": "text"}, "1 2"),
        ('user,item,note\n1,2,"so,\nyes, 3,4"\n', "--quotes=csv", {"quotes": "csv"}, "1 2"),
        (
            "0\t2021-03-01T10:10:00Z\t48.11\t70\n",
            "times.*--item_col",
            {"item_col": "4", "rating_col": "none"},
            "0 70 1614593400",
        ),
        ("0,1614593400,a\n", "times.*--item_col", {"item_col": "3"}, "0 a 1614593400"),
        ("0,48.1137,a\n", "decimal numbers.*--item_col", {"item_col": "3"}, "0 a"),
        (
            "".join(f"{n},u{n % 2},i{n % 3}\n" for n in range(20)),
            "occurs once",
            {"user_col": 2, "item_col": 3},
            "u0 i0",
        ),
        ("0,1," * 10 + "1\n", "--user_col and --item_col", {"user_col": "1", "item_col": "2"}, "0 1"),
        ("user,item,item\n1,2,3\n", "--item_col", {"item_col": "3"}, "1 3"),
    ],
)
def test_the_message_names_a_flag_that_works(run, content, message, options, first_row):
    with pytest.raises(UserError, match=message):
        run(content)
    assert run(content, **options).splitlines()[1].split("\t") == first_row.split()


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ('{"user": 1, "item": 2}\n{"user": \n', {}, "JSON"),
        ('{"user": 1, "item": [2, 3]}\n', {}, "lists or records"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", {}, r"old Excel \(.xls\)"),
        (b"\x93NUMPY\x01\x00", {}, r"NumPy array \(.npy\)"),
        ("user,item\n1,a\nitem,user\nb,2\n", {}, "header comes again"),
        ("user,item,rating\n1,2,\u0665\n", {}, "as a number"),
        (pickle.dumps([1, 2]), {}, "pickle"),
        ("<!DOCTYPE html>\n<p>Sign in, please</p>", {}, "HTML"),
        ("user,item,item\n1,2,3\n", {"item_col": "item"}, "2 columns are named"),
        ("user,item,label\n1,2,0\n", {}, "No row counts as a like"),
        ('user,item\n1,"a\tb"\n', {}, "holds a tab"),
        ('user,item\n1,"a\nb"\n', {}, "line break"),
        ('user,item,note\n1,2,"open\n3,4,x\n', {}, "stray quote"),
        ("user,item,rating\n1,2,3\n1,3,4,5\n", {}, "'1', '3' has more than 3 fields"),
        ("user,item,rating\n1,2,inf\n", {}, "'inf' in the column 'rating' as a number"),
        (CLEAN, {"item_col": "itme_id"}, "Did you mean 'item_id'"),
        (CLEAN, {"item_col": "1", "user_col": "user_id"}, "same column"),
        (CLEAN, {"encoding": "klingon"}, "--encoding"),
        (CLEAN, {"date_format": "%Q"}, "--date_format"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(run, tmp_path, content, options, message):
    with pytest.raises(UserError, match=message):
        run(content, **options)
    assert not (tmp_path / "out").exists()


def test_a_zip_of_several_files_is_refused(run):
    with pytest.raises(UserError, match="ratings, movies"):
        run(zipped(ratings=CLEAN, movies=""), "a.zip")
