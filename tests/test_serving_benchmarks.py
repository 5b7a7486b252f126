"""The benchmarks of a trained model still run. Their times are not tested."""

import pandas as pd
import pytest
from served import served, trained_core
from support import communities

from benchmarks import serving, updating

pytestmark = pytest.mark.slow
WORDS = ["--datasets=toy", "--models=MaskCF", "--models_dir=."]


def test_serving(monkeypatch, capsys):
    pytest.importorskip("implicit")
    served(trained_core("MaskCF", steps=30)).save("toy-MaskCF")
    monkeypatch.setattr(serving, "BUDGET", 0)
    serving.main(WORDS)
    assert capsys.readouterr().out.count("| toy |") == 8
    serving.main([*WORDS, "--faithfulness=10"])
    assert float(capsys.readouterr().out.split("|")[-2].strip(" %")) >= 80


def test_updating(monkeypatch, capsys):
    rows = pd.DataFrame(communities(), columns=["user_id", "item_id"]).sample(frac=1, random_state=0)
    monkeypatch.setitem(updating.DATA, "toy", lambda options: (rows[200:], rows[:200]))
    updating.main([*WORDS, "--updates=2"])
    assert capsys.readouterr().out.count("| toy |") == 3
