"""The examples in today's docs and in the released ones."""

import re
from pathlib import Path

import pytest
from examples import run_examples
from support import ROOT, communities, train

import recbole_gencf

pytestmark = pytest.mark.slow

PAGES = ["docs/recbole.md", "docs/tuning.md", "docs/comparing.md", "docs/recommending.md"]
RELEASED = (ROOT / "tests/released/examples-0.1.1.md").read_text(encoding="utf-8")
RELEASED_PAGES = dict(re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", RELEASED, re.DOTALL | re.MULTILINE))


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_run(page, monkeypatch):
    if page == "docs/recommending.md":
        train(dataset="ml-100k", epochs=1, model_dir="my-model")
    run_examples((ROOT / page).read_text(encoding="utf-8"), monkeypatch)


def test_the_tutorial_on_changing_a_model(monkeypatch, capsys, caplog):
    text = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    run_examples(text, monkeypatch)
    assert re.search("SoftmaxLoss: .*", text)[0] in caplog.messages
    sizes = [int(size) for size in re.findall(r"t = 0\.\d\d: (\d+) items", capsys.readouterr().out)]
    assert [size - sizes[0] for size in sizes] == [0, 1, 2, 3]
    [ordinary] = Path("saved").glob("FlatPrior-*/model.json")
    assert len(recbole_gencf.load(ordinary.parent).recommend(users=["196"])) == 10
    with pytest.raises(recbole_gencf.UserError, match="my_models:GreedySampler"):
        recbole_gencf.load("greedy")


@pytest.mark.parametrize("page", ["recbole", "tuning"])
def test_released_examples_of_training(page, monkeypatch, capsys):
    run_examples(RELEASED_PAGES[page], monkeypatch)
    assert capsys.readouterr().out


def test_released_examples_of_recommending(monkeypatch):
    result = train(dataset="ml-100k", epochs=1, model_dir="my-model")
    Path("new_users.csv").write_text("user,item\nnew,50\nnew,181\n")
    Path("sold_out.txt").write_text("100\n172\n")
    run_examples(RELEASED_PAGES["recommending"], monkeypatch, MODEL_DIR="my-model", CHECKPOINT=result["checkpoint"])
    assert Path("everyone.parquet").is_file()


def test_released_examples_of_importing(monkeypatch):
    Path("ratings.csv").write_text("user,item,rating\n" + "".join(f"{u},{i},{3 + i % 3}\n" for u, i in communities()))
    run_examples(RELEASED_PAGES["README"], monkeypatch, more_flags=["--epochs=2"])
    assert len(Path("recommendations.csv").read_text().splitlines()) == 1 + 160 * 10
    Path("dataset").rename("earlier")
    run_examples(RELEASED_PAGES["data"], monkeypatch)
