"""A file as people save it gives the clean file's result, or a message with the cause and the flag."""

import bz2
import gzip
import io
import lzma
import zipfile

import pandas as pd
import pytest

from recbole_gencf.data.importing.importer import import_file
from recbole_gencf.data.options import ReadOptions
from recbole_gencf.errors import UserError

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
    "joined files": CLEAN + CLEAN,
    "other names and order": ',Date,Stars,Widget ID,CUSTOMER,note\n0,2024-02-02,3.5,10,007,"a\nb"\n'
    "1,2024-02-20,4.0,zoë,7,\n2,2024-03-02,1,10,7\n",
    "milliseconds": with_times(1706832000000, 1708387200000, 1709337600000),
    "zones": with_times("2024-02-02T00:00:00Z", "2024-02-20 01:00:00+01:00", "2024/03/02"),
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
        ("0 1 2\n1 3 4\n", "--format=adjacency", {"format": "adjacency"}, "0 1"),
        ("1~2\n3~4\n", "--separator", {"separator": "~"}, "1 2"),
        ('user\titem\n1\t"a"b\n', "line 2.*--quotes=text", {"quotes": "text"}, '1 """a""b"'),
        ("user,item\n1,2\n".encode("utf-16"), "--encoding=utf-16", {"encoding": "utf-16"}, "1 2"),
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
        ('{"user": 1, "item": 2}\n', {}, "JSON"),
        ('user,item\n1,"a\tb"\n', {}, "holds a tab"),
        ('user,item\n1,"a\nb"\n', {}, "line break"),
        ('user,item,note\n1,2,"open\n3,4,x\n', {}, "stray quote"),
        ("user,item,rating\n1,2,3\n1,3,4,5\n", {}, "item '3' has more than 3 fields"),
        ("user,item,rating\n1,2,inf\n", {}, "not a number"),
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
