"""torch is imported late here, since the process that hands out the tests would keep the workers waiting for it."""

import logging
import sys

import pytest
from processes import warm_python  # noqa: F401
from workers import pytest_cmdline_main  # noqa: F401

import recbole_gencf  # noqa: F401


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """RecBole writes logs to the working folder, and reads settings from the command line."""
    import torch

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["test"])
    torch.manual_seed(0)
    torch.set_anomaly_enabled(False)  # importing RecBole's sequential models turns it on
    logging.getLogger("recbole_gencf").setLevel(logging.NOTSET)  # the command line sets it for its whole process


@pytest.fixture
def toy(tmp_path):
    """The data set `toy`, in the default data_path."""
    from support import write_communities

    return write_communities(tmp_path / "dataset")
