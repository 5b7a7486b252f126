"""Outputs: what is kept of the file before, and what may not be one."""

import errno
import os
import stat
from pathlib import Path

import pandas as pd
import pytest

from recbole_gencf import UserError
from recbole_gencf.files import check_output, staged
from recbole_gencf.safe_text import spreadsheet_safe


def write(file, text="new"):
    with staged(file) as scratch:
        scratch.write_text(text)


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode_and_its_links(mode):
    Path("real").touch()
    Path("real").chmod(mode)
    Path("link").symlink_to("real")
    with staged("link") as scratch:
        scratch.write_text("new")
        assert stat.S_IMODE(scratch.stat().st_mode) == 0o600
    assert (Path("real").read_text(), stat.S_IMODE(Path("real").stat().st_mode)) == ("new", mode)
    assert Path("link").is_symlink()


def test_a_pipe_and_standard_output_are_written_to(capfd):
    os.mkfifo("pipe")
    check_output(Path("pipe"))
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    write("pipe")
    assert (os.read(reader, 9), Path("pipe").is_fifo()) == (b"new", True)
    os.close(reader)
    os.write(1, b"before ")
    write("/dev/stdout")
    assert capfd.readouterr().out == "before new"


def test_a_full_disk_is_one_error_and_keeps_the_old_file():
    write("file", "old")
    with pytest.raises(UserError, match="Cannot write file: No space left"), staged("file") as scratch:
        scratch.write_text("half")
        raise OSError(errno.ENOSPC, "full")
    assert {file.name: file.read_text() for file in Path().iterdir()} == {"file": "old"}


@pytest.mark.parametrize(
    "name", ["in.csv", "link.csv", "hard.csv", "parts/a.csv", "toy.inter", "run.pth", "m/model.json", "m/ids.json"]
)
def test_an_output_may_not_name_what_a_run_needs(name):
    for file in ("in.csv", "parts/a.csv", "m/weights.safetensors", "earlier.csv"):
        write(file)
    os.symlink("in.csv", "link.csv")
    os.link("in.csv", "hard.csv")
    with pytest.raises(UserError, match="Will not write"):
        check_output(Path(name), "in.csv", None, "parts")
    for fine in ("earlier.csv", "model.json", "m/result.json"):
        check_output(Path(fine), "in.csv", None, "parts")


def test_text_for_spreadsheets_is_safe_and_reversible():
    texts = ["@bob", "'@bob", "''", "+15551234567", " =1", "-1+1", "-7", "it's", "\tx"]
    safe = spreadsheet_safe(pd.DataFrame({"id": texts}))["id"]
    assert list(safe.str.removeprefix("'")) == texts
    assert [text for text in safe if not text.startswith("'")] == ["-7", "it's"]
