"""A kept result's key follows the code behind it, wherever that code lies."""

import importlib
import sys
from pathlib import Path
from types import ModuleType

import pytest

from recbole_gencf.models import FlowCF
from recbole_gencf.tuning import code_digest as module
from recbole_gencf.tuning.code_digest import code_digest

NOTEBOOK = """
import functools, numpy as np, torch
from recbole_gencf.models import FlowCF

SCALE, WEIGHTS, TABLE, LAYER = 1.0, torch.ones(3), np.ones(2000), torch.nn.Dropout(0.1)

def penalty(loss, power=2):
    return loss**power if "a" in {"a", "b", "c", "d"} else penalty(loss)

@functools.cache
def cached():
    return 7

def scaled(factor):
    return lambda loss: factor * loss

class Parent(FlowCF):
    rate: float = 0.5
    shrink = staticmethod(scaled(0.9))

    @property
    def size(self):
        return 11

class Mine(Parent):
    @torch.no_grad()
    def extra(self):
        return [each + 13 for each in TABLE]

    def calculate_loss(self, interaction):
        return LAYER(SCALE * WEIGHTS.sum() * penalty(super().calculate_loss(interaction)) + cached())
"""


def in_notebook(monkeypatch, cells):
    monkeypatch.setitem(sys.modules, "__main__", ModuleType("__main__"))
    exec(cells, vars(sys.modules["__main__"]))
    return code_digest(sys.modules["__main__"].Mine)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("+ cached()", "- cached()"),
        ("= 1.0,", "= 2.0,"),
        ("torch.ones(3)", "torch.zeros(3)"),
        ("np.ones(2000)", "np.ones(2000) + (np.arange(2000) == 1000)"),
        ("Dropout(0.1)", "Dropout(0.2)"),
        ("power=2", "power=3"),
        ("return 7", "return 8"),
        ("scaled(0.9)", "scaled(0.8)"),
        ("float = 0.5", "float = 0.6"),
        ("return 11", "return 12"),
        ("each + 13", "each + 14"),
    ],
)
def test_any_change_to_what_a_notebooks_class_uses_counts(monkeypatch, old, new):
    assert in_notebook(monkeypatch, NOTEBOOK.replace(old, new)) != in_notebook(monkeypatch, NOTEBOOK)


@pytest.mark.slow
def test_other_cells_and_a_restart_do_not_count(monkeypatch, warm_python):
    printing = "from recbole_gencf.tuning.code_digest import code_digest; print(code_digest(Mine))"
    Path("cells.py").write_text(f"unrelated = 1\n\n{NOTEBOOK}\n{printing}")
    restarted = warm_python.run("cells.py").stdout  # it has another seed for hashes
    monkeypatch.setattr(module, "_PACKAGES_AT_IMPORT", module._packages_digest())
    assert restarted.strip() == in_notebook(monkeypatch, NOTEBOOK)


def test_moving_a_class_or_reading_its_annotations_does_not_count(monkeypatch):
    assert in_notebook(monkeypatch, f"\n{NOTEBOOK}\nParent.__annotations__") == in_notebook(monkeypatch, NOTEBOOK)


def test_a_method_assigned_to_a_shipped_class_counts(monkeypatch):
    before = code_digest(FlowCF)
    monkeypatch.setattr(FlowCF, "calculate_loss", lambda self, interaction: 0, raising=False)
    assert code_digest(FlowCF) != before


@pytest.fixture
def project(tmp_path, monkeypatch):
    files = {
        "lab_base": "from recbole_gencf.models import FlowCF\nclass Base(FlowCF):\n    rate = 1\n",
        "lab_losses": "def scaled(loss):\n    return 1 * loss\n",
        "lab_late": "SCALE = 1\n",
        "lab_model": "import lab_base, lab_losses\nclass Mine(lab_base.Base):\n    def calculate_loss(self, batch):\n"
        "        from lab_late import SCALE\n        return lab_losses.scaled(SCALE * 1)\n",
    }
    for name, text in files.items():
        Path(f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def imported():
        for name in files:
            sys.modules.pop(name, None)
        return importlib.import_module("lab_model").Mine

    yield imported
    for name in files:
        sys.modules.pop(name, None)


@pytest.mark.parametrize("name", ["lab_model", "lab_base", "lab_losses", "lab_late"])
def test_an_edit_to_any_of_a_models_files_counts(project, name):
    before = code_digest(project())
    assert code_digest(project()) == before
    Path(f"{name}.py").write_text(Path(f"{name}.py").read_text().replace("1", "2"))
    assert code_digest(project()) != before


@pytest.mark.skipif(sys.version_info < (3, 15), reason="lazy imports came with Python 3.15")
def test_an_edit_to_a_lazily_imported_file_counts(project):
    Path("lab_model.py").write_text(
        Path("lab_model.py").read_text().replace("import lab_base,", "import lab_base\nlazy import")
    )
    before = code_digest(project())
    Path("lab_losses.py").write_text("def scaled(loss):\n    return 2 * loss\n")
    assert code_digest(project()) != before


def test_code_that_was_edited_after_its_import_is_not_taken_for_the_new_code(project):
    loaded = project()
    Path("lab_base.py").write_text(Path("lab_base.py").read_text().replace("1", "2"))
    assert code_digest(loaded) != code_digest(project())


def test_an_edit_to_the_package_counts(tmp_path, monkeypatch):
    assert (module._PACKAGES["recbole_gencf"] / "core" / "__init__.py").is_file()
    monkeypatch.setitem(module._PACKAGES, "recbole_gencf", tmp_path)
    Path("core").mkdir()
    digests = set()
    for text in ("loss = 1", "loss = 2"):
        Path("core/losses.py").write_text(text)
        digests.add(code_digest(FlowCF))
    assert len(digests) == 2
