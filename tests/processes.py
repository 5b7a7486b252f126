"""New processes that start with torch and RecBole loaded, since importing them takes longer than a small run does.

A test of what gets imported needs `support.python` instead.
"""

import multiprocessing
import os
import runpy
import signal
import sys
import time
from multiprocessing import forkserver
from pathlib import Path
from subprocess import CompletedProcess

import pytest


def heed_ctrl_c():
    """For a new process. One in the background inherits "ignore"."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def _as_python(words, folder):
    heed_ctrl_c()
    for number, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(folder / name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), number)
    if words[0] == "-m":
        sys.argv = words[1:]
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = words
        runpy.run_path(words[0], run_name="__main__")


class Python:
    """Runs `python WORDS` in the working folder."""

    def __init__(self, folder):
        self.folder, self.words, self.process = folder, None, None

    def start(self, *words):
        self.words = list(map(str, words))
        self.process = multiprocessing.get_context("forkserver").Process(
            None, _as_python, args=(self.words, self.folder)
        )
        self.process.start()
        return self.process

    def wait(self):
        self.process.join(240)
        printed = ((self.folder / name).read_text() for name in ("stdout", "stderr"))
        return CompletedProcess(self.words, self.process.exitcode, *printed)

    def run(self, *words):
        self.start(*words)
        done = self.wait()
        assert done.returncode == 0, done.stderr[-3000:]
        return done


@pytest.fixture
def warm_python(tmp_path_factory):
    multiprocessing.set_forkserver_preload(["recbole_gencf.training.train", "torch._dynamo", __name__])
    forkserver.ensure_running()
    python = Python(tmp_path_factory.mktemp("printed"))
    yield python
    if python.process:
        python.process.kill()


def wait_for_a_checkpoint(is_running):
    while is_running() and not list(Path("saved").glob("*.pth")):
        time.sleep(0.05)
