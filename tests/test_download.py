"""Downloads, from a loopback server that stands in for the publishers."""

import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from recbole_gencf.data.downloads import fetch
from recbole_gencf.data.downloads.download import SOURCES, download
from recbole_gencf.errors import UserError

RATINGS = "user_id:token\titem_id:token\trating:float\ttimestamp:float\n"
USERS = "user_id:token\tage:token\tgender:token\toccupation:token\tzip_code:token\n1\t25\tF\t10\t02460\n"
LISTS = {"train.txt": b"0 2 1\n1 0\n", "test.txt": b"0 0\n1 \n"}
BEAUTY = {"ratings_Beauty.csv": b"A9,0205616461,5.0,1369699200\nA1,0558925278,3.0,1355443200\n"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path[1:])
        if self.server.outages:
            return self.send_error(self.server.outages.pop(0))
        if body is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body) + self.server.missing_bytes))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def publish(monkeypatch):
    """Serve files under a data set's real description, with only the address, checksum and count replaced."""
    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv(fetch.MIRROR, raising=False)
    monkeypatch.setattr(fetch, "PAUSES", (0, 0))

    def publish(name, files, rows=None):
        server.files, server.requests, server.outages, server.missing_bytes = dict(files), [], [], 0
        remotes = []
        for remote in SOURCES[name]:
            algorithm = remote.checksum and remote.checksum.split(":")[0]
            checksum = algorithm and f"{algorithm}:{hashlib.new(algorithm, files[remote.filename]).hexdigest()}"
            url = f"http://127.0.0.1:{server.server_port}/{remote.filename}"
            remotes.append(replace(remote, url=url, checksum=checksum, rows=remote.rows and rows))
        monkeypatch.setitem(SOURCES, name, tuple(remotes))
        return server

    yield publish
    server.shutdown()
    server.server_close()


def contents(folder):
    return {path.name: path.read_bytes().decode() for path in folder.iterdir() if path.suffix != ".zip"}


def test_every_file_has_a_check_and_an_https_address():
    assert set(SOURCES) == {"ml-1m", "ml-20m", "amazon-beauty", "gowalla", "yelp2018", "amazon-book"}
    for remotes in SOURCES.values():
        assert all(remote.url.startswith("https://") and (remote.checksum or remote.rows) for remote in remotes)


@pytest.mark.parametrize(
    ("name", "members"),
    [
        (
            "ml-1m",
            {
                "ratings.dat": "2::9::5::978300760\n1::3::3.5::978302109\n",
                "movies.dat": '3::Café, Le (1995)::Drama|War\n9::The "X": II::War\n'.encode("latin-1"),
                "users.dat": "1::F::25::10::02460\n",
            },
        ),
        (
            "ml-20m",
            {
                "ratings.csv": "userId,movieId,rating,timestamp\r\n2,9,5.0,978300760\r\n1,3,3.5,978302109\r\n",
                "movies.csv": 'movieId,title,genres\r\n3,"Café, Le (1995)",Drama|War\r\n9,"The ""X"": II",War\r\n',
            },
        ),
    ],
)
def test_movielens(publish, tmp_path, name, members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for member, content in members.items():
            archive.writestr(f"{name}/{member}", content)
    publish(name, {f"{name}.zip": buffer.getvalue()})
    assert contents(download(name, tmp_path)) == {
        f"{name}.inter": RATINGS + "2\t9\t5\t978300760\n1\t3\t3.5\t978302109\n",
        f"{name}.item": "item_id:token\tmovie_title:token_seq\trelease_year:token\tgenre:token_seq\n"
        '3\tCafé, Le\t1995\tDrama War\n9\t"The ""X"": II"\t\tWar\n',
    } | ({"ml-1m.user": USERS} if name == "ml-1m" else {})


def test_amazon_keeps_leading_zeros(publish, tmp_path):
    publish("amazon-beauty", BEAUTY, rows=2)
    expected = RATINGS + "A9\t0205616461\t5\t1369699200\nA1\t0558925278\t3\t1355443200\n"
    assert contents(download("amazon-beauty", tmp_path))["amazon-beauty.inter"] == expected


def test_lightgcn_split(publish, tmp_path):
    publish("amazon-book", LISTS, rows=3)
    assert contents(download("amazon-book", tmp_path)) == {
        **{name: content.decode() for name, content in LISTS.items()},
        "amazon-book.train.inter": "user_id:token\titem_id:token\n0\t2\n0\t1\n1\t0\n",
        "amazon-book.test.inter": "user_id:token\titem_id:token\n0\t0\n",
    }


@pytest.mark.parametrize(
    ("name", "changes", "missing_bytes", "cause"),
    [
        ("gowalla", {"test.txt": None}, 0, "404"),
        ("gowalla", {"test.txt": b"0 1\n"}, 0, "checksum"),
        ("gowalla", {}, 50, "train.txt"),
        ("amazon-book", {"train.txt": b"0 2 1\n"}, 0, "2 rows, not the published 3"),
    ],
)
def test_a_broken_download_keeps_only_finished_files(publish, tmp_path, name, changes, missing_bytes, cause):
    server = publish(name, LISTS, rows=3)
    server.files.update(changes)
    server.missing_bytes = missing_bytes
    with pytest.raises(UserError, match=cause) as caught:
        download(name, tmp_path)
    assert SOURCES[name][1].url in str(caught.value) and str(tmp_path / name) in str(caught.value)
    finished = ["train.txt"] if "test.txt" in changes else []
    assert [path.name for path in tmp_path.glob("*/*")] == finished
    server.files, server.missing_bytes, server.requests = LISTS, 0, []
    assert f"{name}.test.inter" in contents(download(name, tmp_path))
    assert server.requests == [f"/{file}" for file in LISTS if file not in finished]


def test_a_passing_fault_is_retried(publish, tmp_path):
    server = publish("amazon-beauty", BEAUTY, rows=2)
    server.outages = [503, 500, 502]
    with pytest.raises(UserError, match="502"):
        download("amazon-beauty", tmp_path)
    server.outages = [503, 500]
    assert "amazon-beauty.inter" in contents(download("amazon-beauty", tmp_path)) and len(server.requests) == 6


def test_a_mirror_is_held_to_the_same_checksum(publish, tmp_path, monkeypatch, capsys):
    server = publish("gowalla", LISTS)
    monkeypatch.setenv(fetch.MIRROR, f"http://ann:secret@127.0.0.1:{server.server_port}/copy/")
    server.files = {"copy/gowalla/train.txt": LISTS["train.txt"], "copy/gowalla/test.txt": b"0 1\n"}
    with pytest.raises(UserError, match="checksum") as caught:
        download("gowalla", tmp_path)
    assert "secret" not in str(caught.value) + capsys.readouterr().err
    server.files["copy/gowalla/test.txt"] = LISTS["test.txt"]
    assert contents(download("gowalla", tmp_path))["gowalla.test.inter"].endswith("\n0\t0\n")


@pytest.mark.slow
def test_recbole_converts_a_file_that_was_put_in_place(publish, tmp_path):
    from recbole.config import Config
    from recbole.data import create_dataset

    server, folder = publish("amazon-beauty", BEAUTY, rows=2), tmp_path / "dataset" / "amazon-beauty"
    folder.mkdir(parents=True)
    (folder / "ratings_Beauty.csv").write_bytes(BEAUTY["ratings_Beauty.csv"])
    assert create_dataset(Config(model="BPR", dataset="amazon-beauty")).inter_num == 2 and server.requests == []


def test_files_supplied_by_hand_are_checked_kept_and_need_no_network(publish, tmp_path):
    server = publish("gowalla", LISTS)
    folder = tmp_path / "gowalla"
    folder.mkdir()
    (folder / "train.txt").write_bytes(LISTS["train.txt"])
    (folder / "test.txt").write_bytes(b"mine")
    with pytest.raises(UserError, match=r"Cannot use .*test\.txt.*checksum"):
        download("gowalla", tmp_path)
    assert contents(folder) == {"train.txt": "0 2 1\n1 0\n", "test.txt": "mine"}
    (folder / "test.txt").write_bytes(LISTS["test.txt"])
    assert contents(download("gowalla", tmp_path))["gowalla.test.inter"] == "user_id:token\titem_id:token\n0\t0\n"
    assert server.requests == []


def test_unknown_name(tmp_path):
    with pytest.raises(UserError, match="Did you mean 'gowalla'"):
        download("gowala", tmp_path)
