"""A saved model's folder: damage, replacement while it is served, and what else lies there."""

import errno
import itertools
import json
import os
import shutil
import stat
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest
from safetensors.torch import load_file
from served import OWN, served, trained_core
from support import python, python_env

import recbole_gencf
from recbole_gencf import UserError
from recbole_gencf.serving import folder as folder_module
from recbole_gencf.serving.folder import read_files

NAMES = ["histories.safetensors", "ids.json", "model.json", "weights.safetensors"]
LIVE = Path("live")


@pytest.fixture(scope="module")
def old():
    return served()


@pytest.fixture(scope="module")
def new():
    """It differs from the old one in every file."""
    model = served(trained_core(steps=5), titles={"i1": "One"})
    return model.update({"u0": ["i100"]})


def which(old, new, folder=LIVE):
    found = recbole_gencf.load(folder).recommend(histories={"a": OWN})
    [name] = [
        name for name, model in (("old", old), ("new", new)) if found.equals(model.recommend(histories={"a": OWN}))
    ]
    return name


def test_the_files_are_as_documented(old):
    old.save(LIVE)
    assert sorted(os.listdir(LIVE)) == NAMES
    ids, rows = json.loads((LIVE / "ids.json").read_bytes()), load_file(LIVE / "histories.safetensors")
    start, end = rows["starts"][ids["users"].index("u0") :][:2]
    assert {ids["items"][item] for item in rows["items"][start:end]} == OWN
    assert json.loads((LIVE / "model.json").read_bytes())["model"] == "FlowCF"


@pytest.mark.slow
def test_it_needs_no_recbole(old):
    old.save(LIVE)
    calls = "len(m.recommend()), m.update({'u0': 'i100'}).evaluate({'u1': 'i100'})['rows']"
    code = f"import recbole_gencf as r, sys; m = r.load('live'); print({calls}, 'recbole' in sys.modules)"
    assert python(code).split() == ["1600", "1", "False"]


def test_a_model_without_histories_leaves_no_user_behind(old):
    old.save(LIVE)
    private = served(save_histories=False)
    assert len(private.recommend("u17")) == 10
    private.save(LIVE)
    assert not any(b'"u17"' in file.read_bytes() or "histories" in file.name for file in LIVE.iterdir())
    model = recbole_gencf.load(LIVE)
    assert model.recommend(histories={"u0": OWN}).equals(old.recommend("u0"))
    assert model.score([("u0", "i1")], {"u0": OWN}).equals(old.score([("u0", "i1")]))
    for call in (model.recommend, lambda: model.recommend("u0"), lambda: model.update({"u0": ["i1"]})):
        with pytest.raises(UserError, match="without users' histories"):
            call()


def test_a_damaged_or_newer_folder_is_refused(old):
    old.save(LIVE)
    for file in LIVE.iterdir():
        whole = file.read_bytes()
        changed = whole.replace(b'"seed": 0', b'"seed": 1') if file.name == "model.json" else whole[:-1] + b"\xff"
        for damaged in (changed, whole[: len(whole) // 2], b""):
            file.write_bytes(damaged)
            with pytest.raises(UserError, match=f"damaged, in {file.name}"):
                recbole_gencf.load(LIVE)
        file.write_bytes(whole)
    (LIVE / "model.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(UserError, match="newer"):
        recbole_gencf.load(LIVE)


def test_a_loaded_model_outlasts_its_files(old):
    old.save(LIVE)
    model = recbole_gencf.load(LIVE)
    for file in LIVE.iterdir():
        with file.open("r+b") as stream:
            stream.write(bytes(file.stat().st_size))
    assert model.recommend().equals(old.recommend())


def before_each(monkeypatch, action, *calls):
    def spied(real):
        return lambda *args, **kwargs: (action(), real(*args, **kwargs))[1]

    for owner, name in calls:
        monkeypatch.setattr(owner, name, spied(getattr(owner, name)))


@pytest.mark.parametrize("with_histories", [True, False])
def test_a_kill_at_any_step_leaves_the_old_or_the_new_model(old, new, with_histories, monkeypatch):
    old.save(LIVE)
    moments = []

    def freeze():
        """A copy is what a kill would leave."""
        moments.append(shutil.copytree(LIVE, f"moment{len(moments)}"))

    with monkeypatch.context() as patch:
        before_each(patch, freeze, (os, "replace"), (os, "fsync"), (Path, "unlink"))
        new.save(LIVE, with_histories)
    assert [name for name, _ in itertools.groupby(which(old, new, each) for each in moments)] == ["old", "new"]
    for each in moments:
        old.save(each, with_histories=False)
        assert (which(old, new, each), sorted(os.listdir(each))) == ("old", NAMES[1:])


@pytest.mark.parametrize("step", range(7))
def test_a_replacement_at_any_step_of_a_load_gives_a_whole_model(old, new, step, monkeypatch):
    old.save(LIVE)
    steps = itertools.count()
    before_each(monkeypatch, lambda: next(steps) == step and new.save(LIVE), (Path, "open"))
    model = recbole_gencf.load(LIVE)
    assert next(steps) > 7
    assert model.recommend().equals(old.recommend()) or model.recommend().equals(new.recommend())


REPLACER = """
import itertools, pathlib
from recbole_gencf.serving.folder import read_files, write_files
models = [read_files(pathlib.Path(name)) for name in ("new", "old")]
for manifest, files in itertools.cycle(models):
    write_files(pathlib.Path("live"), {key: manifest[key] for key in manifest if key != "crc32"}, files)
    print(flush=True)
"""


@pytest.mark.slow
def test_a_thousand_reads_beside_a_writer_that_is_killed_again_and_again(old, new):
    for name, model in (("old", old), ("new", new), (LIVE, old)):
        model.save(name)
    whole, found = [read_files(Path(name)) for name in ("old", "new")], Counter()
    while found.total() < 1000 or len(found) < 2:
        with subprocess.Popen([sys.executable, "-c", REPLACER], stdout=subprocess.PIPE, env=python_env()) as writer:
            try:
                assert writer.stdout.readline()
                found.update(whole.index(read_files(LIVE)) for _ in range(250))
            finally:
                writer.kill()
        assert read_files(LIVE) in whole


@pytest.mark.skipif(sys.platform == "win32", reason="writers are not locked there")
def test_a_second_writer_waits_for_the_first(old, new, monkeypatch):
    second = threading.Thread(target=new.save, args=[LIVE])

    def start_second():
        if second.ident is None:
            second.start()
            second.join(0.2)

    before_each(monkeypatch, start_second, (os, "replace"))
    old.save(LIVE)
    second.join()
    assert (which(old, new), sorted(os.listdir(LIVE))) == ("new", NAMES)


def test_a_full_disk_costs_nothing(old, new, monkeypatch):
    old.save(LIVE)
    writes = itertools.count()

    def fill():
        if next(writes) == 2:
            raise OSError(errno.ENOSPC, "full")

    before_each(monkeypatch, fill, (folder_module.os, "fsync"))
    with pytest.raises(UserError, match="No space left"):
        new.save(LIVE)
    assert (which(old, new), sorted(os.listdir(LIVE))) == ("old", NAMES)


def test_the_folder_stays_with_its_modes_and_other_files(old, new):
    (LIVE / "lost+found").mkdir(parents=True)  # as in a mount point, which cannot be renamed
    old.save(LIVE, with_histories=False)
    (LIVE / "notes.txt").write_text("mine")
    for name in NAMES[1:]:
        (LIVE / name).chmod(0o640)
    LIVE.chmod(0o700)
    before, parent = LIVE.stat(), Path().stat().st_mtime_ns
    new.save(LIVE)
    assert (LIVE.stat().st_ino, LIVE.stat().st_mode) == (before.st_ino, before.st_mode)
    assert Path().stat().st_mtime_ns == parent  # so the parent may be read-only
    assert {stat.S_IMODE((LIVE / name).stat().st_mode) for name in NAMES} == {0o640}
    assert (which(old, new), (LIVE / "notes.txt").read_text()) == ("new", "mine")


def test_another_tools_model_is_not_replaced(old):
    LIVE.mkdir()
    theirs = {"model.json": '{"format": 1, "layers": 3}', "weights.safetensors": "theirs"}
    for name, text in theirs.items():
        (LIVE / name).write_text(text)
    with pytest.raises(UserError, match="other files"):
        old.save(LIVE)
    assert {file.name: file.read_text() for file in LIVE.iterdir()} == theirs
