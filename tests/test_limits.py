"""Input past a stated limit is refused before it fills the memory or the disk. Input at the limit is read."""

import gzip
import io
import tracemalloc
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recbole_gencf.data import limits
from recbole_gencf.data.interactions import read_interactions
from recbole_gencf.errors import UserError


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "in").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_interactions(tmp_path / "in").table

    return read


def test_the_length_of_an_id(read):
    assert read(f"user,item\n1,{'é' * 2048}\n")["item_id"].str.len().tolist() == [2048]
    table = pd.DataFrame({"user": ["x" * 2049], "item": [1]})
    for attempt in (lambda: read(table.to_csv()), lambda: read(table.to_parquet()), lambda: read_interactions(table)):
        with pytest.raises(UserError, match=r"2,049 characters\. The limit is 2,048"):
            attempt()


def test_the_length_of_a_line(read):
    start = "user,item,review\n1,2,fine\n1,3,"
    assert len(read(start + "é" * (limits.MAX_LINE - 4) + "\r\n1,4,\n")) == 3
    with pytest.raises(UserError, match=r"Line 3 .* limit of 2,000,000 characters"):
        read(start + "x" * (limits.MAX_LINE - 3) + "\n")


def test_an_endless_line_is_not_read_to_its_end(tmp_path):
    with (tmp_path / "in").open("wb") as file:
        file.write(b"x" * 1000)
        file.truncate(200_000_000)
    tracemalloc.start()
    with pytest.raises(UserError, match="Line 1 "):
        read_interactions(tmp_path / "in")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000_000


def test_the_number_of_columns(read):
    with pytest.raises(UserError, match="limit of 2,000 columns"):
        read("user,item" + ",x" * 2000 + "\n1,2\n")


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rows.csv", content)
    return buffer.getvalue()


def parquet(rows, item):
    items = pa.DictionaryArray.from_arrays(pa.repeat(0, rows), [item])
    pq.write_table(pa.table({"user": pa.repeat(1, rows), "item": items}), buffer := io.BytesIO(), store_schema=False)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "make",
    [
        lambda: gzip.compress(b"1,2\n" * 600_000),
        lambda: zipped(b"1,2\n" * 600_000),
        lambda: parquet(600_000, "a"),
        lambda: parquet(2_000, "a" * 2_000),
    ],
    ids=["gzip", "zip", "many rows of Parquet", "long cells of Parquet"],
)
def test_the_unpacked_size(read, monkeypatch, make):
    monkeypatch.setattr(limits, "UNPACKED_ANYWAY", 10**6)
    with pytest.raises(UserError, match="unpacks to more than the limit of 1 MB"):
        read(make())
