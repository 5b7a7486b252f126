"""The docs' examples, the direction of imports, and the benchmark."""

import re
import shlex
import subprocess
import sys

import pytest
from support import ROOT, python_env, train

from recbole_gencf.cli import main


@pytest.mark.parametrize("page", ["recbole.md", "tuning.md", "recommending.md"])
def test_the_docs_examples_run(page, capsys):
    if page == "recommending.md":
        train(dataset="ml-100k", epochs=1, model_dir="my-model")
    examples = re.findall(r"```(python|sh)\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    for language, code in examples:
        capsys.readouterr()
        if language == "python":
            exec(code, vars(sys.modules[__name__]))  # here, so that a checkpoint can name a class that it defines
        else:
            assert all(main(shlex.split(line)[1:]) == 0 for line in code.splitlines())
        assert capsys.readouterr().out


def test_the_benchmark_runs():
    words = [sys.executable, "-m", "benchmarks", "--suites", "epochs", "--datasets", "200x300x3000"]
    table = subprocess.run(words, cwd=ROOT, env=python_env(), check=True, capture_output=True, text=True).stdout
    assert all(word in table for word in ("DenseFlowCF", "| FlowCF", "validation", "limit"))
