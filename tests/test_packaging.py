"""What the source distribution and the wheel hold."""

import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from support import ROOT

FOLDERS = ["recbole_gencf", "properties", "tests", "docs", "benchmarks"]
FILES = ["README.md", "CHANGELOG.md", "LICENSE", "CITATION.cff", "run_recbole_gencf.py", "pyproject.toml"]


def files_in(folder):
    return {file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.slow
def test_the_sdist_holds_the_project_and_its_wheel_the_package():
    source = Path("source")  # a copy, since setuptools also packs whatever an earlier build listed
    for name in FOLDERS:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in [*FILES, "setup.cfg", "MANIFEST.in"]:
        shutil.copy(ROOT / name, source)
    project = files_in(source)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir=dist", source], check=True)

    with tarfile.open(next(Path("dist").glob("*.tar.gz"))) as sdist:
        assert project - {name.partition("/")[2] for name in sdist.getnames()} == set()
    with zipfile.ZipFile(next(Path("dist").glob("*.whl"))) as wheel:
        packed = {name.removeprefix("recbole_gencf/") for name in wheel.namelist() if ".dist-info/" not in name}
    properties = {f"properties/{name}" for name in files_in(source / "properties")}
    assert packed == files_in(source / "recbole_gencf") | properties
