"""The direction of imports. The contracts are in pyproject.toml."""

import ast
import graphlib

import grimp
import pytest
from importlinter.api import read_configuration
from importlinter.cli import lint_imports
from support import ROOT

CONTRACTS = str(ROOT / "pyproject.toml")
[NO_RECBOLE] = [each for each in read_configuration(CONTRACTS)["contracts_options"] if each["type"] == "forbidden"]


def test_the_contracts_hold(capsys, monkeypatch):
    monkeypatch.setattr("logging.config.dictConfig", lambda config: None)  # it would silence every other logger
    assert lint_imports(CONTRACTS, no_cache=True) == 0, capsys.readouterr().out


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("recbole_gencf", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)  # or it names the circle


@pytest.mark.parametrize("package", NO_RECBOLE["source_modules"])
def test_recbole_is_not_imported_by_name_either(package):
    """The linter reads import statements only, and would miss `import_module("recbole")`."""
    files = list(ROOT.joinpath(*package.split(".")).rglob("*.py"))
    assert files
    forbidden = tuple(f"{module}." for module in NO_RECBOLE["forbidden_modules"])
    for file in files:
        calls = [node for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.Call)]
        for call in (call for call in calls if "import" in ast.unparse(call.func)):
            texts = [str(node.value) for node in ast.walk(call) if isinstance(node, ast.Constant)]
            assert not any(f"{text}.".startswith(forbidden) for text in texts), f"{file}:{call.lineno}"
