"""The benchmark still runs. Its figures are not tested."""

import subprocess
import sys

import pytest
from support import ROOT, python_env


@pytest.mark.slow
def test_the_benchmark_runs():
    words = [sys.executable, "-m", "benchmarks", "--suites", "epochs", "--datasets", "200x300x3000"]
    table = subprocess.run(words, cwd=ROOT, env=python_env(), check=True, capture_output=True, text=True).stdout
    assert all(word in table for word in ("DenseFlowCF", "| FlowCF", "validation", "limit"))
