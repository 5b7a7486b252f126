"""The API and settings references are current and whole."""

import re
import runpy
from dataclasses import fields

import pytest
from support import ROOT

import recbole_gencf
from recbole_gencf.core.catalogue import MODELS
from recbole_gencf.serving.model import TrainedModel
from recbole_gencf.settings.options import OPTIONS

PAGES = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["PAGES"]


@pytest.mark.parametrize("page", PAGES)
def test_the_page_is_current(page):
    assert (ROOT / "docs" / page).read_text(encoding="utf-8") == PAGES[page](), "Run: python docs/make_reference.py"


def test_every_setting_has_a_meaning():
    described = set(re.findall(r"(?m)^\| `(\w+)` \| .* \| \S.* \|$", PAGES["settings.md"]()))
    assert {*OPTIONS, *(key.name for model in MODELS.values() for key in fields(model.Settings))} - described == set()


def test_every_public_name_has_an_entry():
    entries = set(re.findall(r"(?m)^(?:#+ (?:TrainedModel\.)?|\| `)(\w+)", PAGES["api.md"]()))
    assert {
        name for name in (*recbole_gencf.__all__, *dir(TrainedModel)) if not name.startswith("_")
    } - entries == set()
