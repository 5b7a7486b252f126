"""Files that released versions wrote. They are never written again: a new format adds a folder of its own."""

import json
from pathlib import Path

import pandas as pd
import pytest
from support import command

import recbole_gencf
from recbole_gencf.cli import main
from recbole_gencf.host.checkpoints import read_checkpoint

MODELS = ["FlowCF", "CFlowCF", "StageCF", "GuidedFlowCF", "GuidedStageCF"]
pytestmark = [
    pytest.mark.parametrize("name", MODELS),
    pytest.mark.parametrize(
        "folder", sorted((Path(__file__).parent / "released").glob("format-*")), ids=lambda path: path.name
    ),
]


def assert_recommends_as_it_did(model_dir, folder, name):
    expected = pd.DataFrame(json.loads((folder / "recommended.json").read_bytes())[name])
    found = recbole_gencf.load(model_dir).recommend(expected["user_id"].unique(), k=3)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-4)


def test_a_saved_model_recommends_as_it_did(folder, name):
    assert_recommends_as_it_did(folder / name, folder, name)


def test_a_checkpoint_exports_and_resumes(folder, name):
    checkpoint = Path("copy.pth")
    checkpoint.write_bytes((folder / f"{name}.pth").read_bytes())
    assert main(["export", str(checkpoint), f"--data_path={folder}"]) == 0
    assert_recommends_as_it_did("copy", folder, name)
    stored = read_checkpoint(checkpoint)
    assert command("train", resume=checkpoint, data_path=folder, epochs=12)["best_epoch"] > stored["epoch"]
