"""Saved models and `recommend`."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from support import communities, python, refusal, train, write_inter

import recbole_gencf
from recbole_gencf import UserError
from recbole_gencf.cli import main
from recbole_gencf.serving import model as model_module

OWN = {f"i{item}" for user, item in communities() if user == 0}
GROUP = {f"i{item}" for item in range(15)}


@pytest.fixture
def result(toy):
    write_inter(
        toy.with_suffix(".item"), [(f"i{n}", f"Film\x1b {n}") for n in range(120)], "item_id:token\ttitle:token"
    )
    return train(epochs=15)


@pytest.fixture
def folder(result):
    return Path(result["model_dir"])


def test_known_users_new_histories_and_lists(folder):
    model = recbole_gencf.load(folder)
    known = model.recommend(["u0"], k=5)
    assert list(known.columns) == ["user_id", "rank", "item_id", "score"]
    assert set(known["item_id"]) == GROUP - OWN  # all the user's rows count as seen, whichever part they fell in
    frame = pd.DataFrame({"Item ID": sorted(OWN) * 2, "userId": "u0"})
    frame.to_csv("history.csv", sep=";", index=False)
    for histories in ({"u0": OWN}, frame, "history.csv"):
        pd.testing.assert_frame_equal(model.recommend(histories=histories, k=5), known)
    assert set(model.recommend("u0", k=15, exclude_seen=False)["item_id"]) == GROUP
    few = model.recommend("u0", allow=[*OWN, "i100", "i101"], deny=["i101"])
    assert (list(few["item_id"]), list(few["rank"])) == (["i100"], [1])
    assert len(model.recommend("u0", k=10**9)) == 110
    assert model.recommend("u0", allow=[]).empty
    assert model.recommend([]).empty


def test_unknown_and_empty_input_is_visible(folder):
    model = recbole_gencf.load(folder)
    with pytest.raises(UserError, match="'nobody'"):
        model.recommend(["u0", "nobody"])
    with pytest.warns(UserWarning, match="unknown items: 'nothing'"):
        assert model.recommend(histories={"a": ["i1", "nothing"]}).equals(model.recommend(histories={"a": ["i1"]}))
    with pytest.warns(UserWarning, match="not personal: 'a'"):
        assert len(model.recommend(histories={"a": []})) == 10
    with pytest.raises(UserError, match="k must"):
        model.recommend(k=0)


def test_batches_and_threads_change_nothing(folder, monkeypatch):
    model = recbole_gencf.load(folder)
    everyone = model.recommend()
    with ThreadPoolExecutor(4) as pool:
        pd.testing.assert_frame_equal(
            pd.concat(pool.map(model.recommend, model.users), ignore_index=True), everyone, atol=1e-5
        )
    monkeypatch.setattr(model_module, "CHUNK_CELLS", 1000)
    assert len(list(model.recommend_batches())) > 5
    pd.testing.assert_frame_equal(model.recommend(), everyone, atol=1e-5)


def test_it_needs_neither_the_data_nor_recbole(folder):
    shutil.rmtree("dataset")
    code = f"import recbole_gencf as r, sys; print(len(r.load({str(folder)!r}).recommend()), 'recbole' in sys.modules)"
    assert python(code).split() == ["1600", "False"]


def test_the_command_prints_titles_and_writes_files(folder, capsys):
    assert main(["recommend", str(folder), "--users=u0,u1", "--k=2"]) == 0
    assert capsys.readouterr().out.count("Film\\x1b ") == 4
    Path("deny.txt").write_text("\ufeffi1\r\ni2\r\n", encoding="utf-8")
    expected = recbole_gencf.load(folder).recommend(deny=["i1", "i2"])
    for name, read in (("all.csv", pd.read_csv), ("all.parquet", pd.read_parquet)):
        assert main(["recommend", str(folder), f"--output={name}", "--deny=@deny.txt"]) == 0
        pd.testing.assert_frame_equal(read(name), expected, check_dtype=False)
    assert ".parquet" in refusal(capsys, "recommend", str(folder), "--output=all.xlsx")


def test_export_with_and_without_histories(result, folder):
    assert main(["export", result["checkpoint"], "--output=again"]) == 0
    assert recbole_gencf.load("again").recommend().equals(recbole_gencf.load(folder).recommend())
    assert main(["export", result["checkpoint"], "--output=again", "--no_histories"]) == 0
    assert not any(b'"u17"' in file.read_bytes() or "histories" in file.name for file in Path("again").iterdir())
    assert len(recbole_gencf.load("again").recommend(histories={"new": ["i1"]})) == 10
    with pytest.raises(UserError, match="without users' histories"):
        recbole_gencf.load("again").recommend(["u0"])


def test_a_damaged_or_newer_folder_is_refused(folder):
    for file in folder.iterdir():
        whole = file.read_bytes()
        changed = whole.replace(b'"n_steps": 9', b'"n_steps": 8') if file.name == "model.json" else whole[:-1] + b"\xff"
        for damaged in (changed, whole[: len(whole) // 2], b""):
            file.write_bytes(damaged)
            with pytest.raises(UserError, match=f"damaged, in {file.name}"):
                recbole_gencf.load(folder)
        file.write_bytes(whole)
    (folder / "model.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(UserError, match="newer"):
        recbole_gencf.load(folder)


IDS = ["007", "7", "NA", "null", "1e3", "zoë", 'say "hi"', '"quoted"', "a,b", "[PAD]", "-3", "=1+1", "@cmd"]


def test_ids_stay_text_from_import_to_output():
    rows = [(user, item) for n, user in enumerate(IDS) for item in (IDS * 2)[n : n + 6]]
    pd.DataFrame(rows, columns=["user", "item"]).to_csv("mine.csv", index=False)
    assert main(["import", "mine.csv", "--dataset=mine"]) == 0
    folder = train(dataset="mine")["model_dir"]
    found = recbole_gencf.load(folder).recommend(k=20)
    assert set(zip(found["user_id"], found["item_id"], strict=True)) == {(u, i) for u in IDS for i in IDS} - set(rows)
    assert main(["recommend", folder, "--output=out.csv"]) == 0
    written = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert set(written["user_id"]) == set(written["item_id"]) == {*IDS[:-2], "'=1+1", "'@cmd"}


def test_a_hand_made_file_with_a_bom_and_stray_quotes():
    ids = ["NA", "007", "7", '"open', 'shut"', "zoë"]
    lines = ["\ufeffuser_id:token\titem_id:token", *(f"{user}\t{item}" for user in ids for item in ids if user != item)]
    Path("dataset/mine").mkdir(parents=True)
    Path("dataset/mine/mine.inter").write_bytes("\r\n".join(lines).encode())
    found = recbole_gencf.load(train(dataset="mine")["model_dir"]).recommend()
    assert list(found["user_id"]) == list(found["item_id"]) == ids
