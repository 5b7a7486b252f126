"""The benchmark still runs. Its figures are not tested."""

import subprocess
import sys
from contextlib import chdir

import pytest

from benchmarks.__main__ import main


@pytest.mark.slow
def test_the_benchmark_runs(warm_python, monkeypatch, capsys):
    def run(words, cwd, **options):
        with chdir(cwd):
            return warm_python.run(*words[1:])

    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setattr(sys, "argv", ["benchmarks", "--suites", "epochs", "--datasets", "200x300x3000"])
    main()
    table = capsys.readouterr().out
    assert all(word in table for word in ("DenseFlowCF", "| FlowCF", "validation", "limit"))
