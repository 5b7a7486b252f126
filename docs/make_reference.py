"""Writes docs/api.md and docs/settings.md from the code: `python docs/make_reference.py`."""

import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import recbole

import recbole_gencf
from recbole_gencf.comparing.result import Comparison
from recbole_gencf.comparing.tables import as_typed
from recbole_gencf.data.options import ReadOptions
from recbole_gencf.serving.model import TrainedModel
from recbole_gencf.serving.result import Result
from recbole_gencf.settings.options import INHERITED, OPTIONS
from recbole_gencf.settings.shipped import shipped
from recbole_gencf.settings.yaml_text import read_yaml
from recbole_gencf.training.baseline import RecBoleModel
from recbole_gencf.tuning.result import Tuned

_MADE = "<!-- Made from the code by `python docs/make_reference.py`. Edit the code, and not this page. -->"
_FIRST_CALLS = ("fit", "load", "evaluate", "tune", "compare")
_OPTION_GROUPS = {
    "rows": "Which rows are read",
    "split": "The split",
    "metrics": "Metrics",
    "training": "Training",
    "running": "Files, progress and the rest",
}
_SETTINGS_INTRO = """\
Give a setting as `--epochs=50` on the command line, as `epochs=50` in a call, or as `epochs: 50` in a config file.
`~` means none, which is `None` in Python. A model's default wins over the general one, and a
[preset](data.md#presets)'s over both. RecBole's other settings, and those of its own models, work too."""


def api_page() -> str:
    names = dict.fromkeys([*_FIRST_CALLS, *recbole_gencf.__all__])
    public = [getattr(recbole_gencf, name) for name in names]
    calls = [each for each in public if inspect.isfunction(each)]
    classes: list[type] = [TrainedModel, Result, RecBoleModel, Tuned, Comparison, *filter(inspect.isclass, public)]
    everything: list[Any] = [*calls, *classes]
    links = ", ".join(f"[`{each.__name__}`](#{each.__name__.lower()})" for each in everything)
    blocks = ["# API reference", _MADE, f"{links}. The settings have [their own page](settings.md)."]
    for call in calls:
        blocks += [f"## {call.__name__}", _signature("recbole_gencf", call), *_docstring(call)]
    for owner in classes:
        blocks += [f"## {owner.__name__}", *_docstring(owner), *_members(owner)]
    return "\n\n".join(blocks) + "\n"


def _members(owner: type) -> Iterator[str]:
    if is_dataclass(owner) and "Attributes:" not in str(owner.__doc__):
        yield f"Its attributes are {', '.join(f'`{each.name}`' for each in fields(owner))}."
    public = {name: each for name, each in vars(owner).items() if not name.startswith("_")}
    attributes = [
        (f"`{name}`", inspect.getdoc(each) or "")
        for name, each in public.items()
        if isinstance(each, property) or hasattr(each, "attrname")  # the latter is a cached property
    ]
    if attributes:
        yield _table(["attribute", "meaning"], attributes)
    for name, method in public.items():
        if inspect.isfunction(method) and method.__name__ == name and method.__doc__:
            variable = "model" if owner in (TrainedModel, RecBoleModel) else owner.__name__.lower()
            yield from [f"### {owner.__name__}.{name}", _signature(variable, method), *_docstring(method)]


def _signature(prefix: str, function: Any) -> str:
    signature = inspect.signature(function)
    parameters = [each.replace(annotation=each.empty) for name, each in signature.parameters.items() if name != "self"]
    text = f"{prefix}.{function.__name__}{inspect.Signature(parameters)}"
    text = re.sub(r"=ReadOptions\(.*?\)", "=ReadOptions()", text)
    return f"```python\n{textwrap.fill(text, 110, subsequent_indent='    ')}\n```"


def _docstring(documented: Any) -> Iterator[str]:
    prose, *sections = re.split(r"(?m)^(Args|Attributes|Returns|Example):\n", inspect.getdoc(documented) or "")
    yield prose.strip()
    for title, indented in zip(sections[::2], sections[1::2], strict=True):
        body = textwrap.dedent(indented).strip()
        if title == "Example":
            yield f"For example:\n\n```python\n{body}\n```"
        elif title == "Returns":
            yield f"Returns: {body}"
        else:
            entries = (entry.partition(": ") for entry in re.split(r"\n(?=\S)", body))
            rows = [(re.sub(r"\w+", r"`\g<0>`", names), meaning) for names, _, meaning in entries]
            yield _table(["argument" if title == "Args" else "attribute", "meaning"], rows)


def settings_page() -> str:
    blocks = ["# Settings reference", _MADE, _SETTINGS_INTRO, "## The models", *_model_sections(), "## Every run"]
    stock = Path(recbole.__file__).with_name("properties")
    defaults = read_yaml(stock / "overall.yaml") | read_yaml(stock / "dataset" / "sample.yaml")
    for effect, title in _OPTION_GROUPS.items():
        rows = [
            (f"`{key}`", _value(defaults.get(key) if option.default is INHERITED else option.default), option.meaning)
            for key, option in OPTIONS.items()
            if option.affects == effect
        ]
        blocks += [f"### {title}", _table(["setting", "default", "meaning"], rows)]
    reading = [
        (
            f"`{each.name}`",
            ", ".join(f"`{choice}`" for choice in each.metadata.get("choices", ())),
            each.metadata["help"],
        )
        for each in fields(ReadOptions)
    ]
    blocks += ["## Reading a table", *_docstring(ReadOptions), _table(["option", "choices", "meaning"], reading)]
    return "\n\n".join(blocks) + "\n"


def _model_sections() -> Iterator[str]:
    """A section for each property file. A key with no comment there has the meaning that it has elsewhere."""
    files = shipped("base") | shipped("model")
    texts = {name: file.read_text(encoding="utf-8") for name, file in files.items()}
    comments = {name: dict(re.findall(r"(?m)^(\w+):.*? +# (.*)", text)) for name, text in texts.items()}
    general = {key: option.meaning for key, option in OPTIONS.items()}
    for name, file in files.items():
        meanings = general | comments.get(name.removeprefix("Guided"), {}) | comments[name]
        rows = [(f"`{key}`", _value(value), meanings.get(key, "")) for key, value in read_yaml(file).items()]
        heading = re.match(r"(#.*\n)*", texts[name])
        yield from [f"### {name}", re.sub(r"(?m)^# ?", "", heading[0] if heading else "").strip()]
        yield from [_table(["setting", "default", "meaning"], rows)] if rows else []


def _value(value: Any) -> str:
    return f"`{as_typed(value)}`"


def _table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def _cell(text: str) -> str:
    """A tilde or a star outside code would start Markdown's emphasis."""
    pieces = " ".join(text.split()).replace("|", r"\|").split("`")
    pieces[::2] = [re.sub(r"[*<]", r"\\\g<0>", piece).replace("~", "`~`") for piece in pieces[::2]]
    return "`".join(pieces)


PAGES = {"api.md": api_page, "settings.md": settings_page}

if __name__ == "__main__":
    for page, make in PAGES.items():
        Path(__file__).with_name(page).write_text(make(), encoding="utf-8", newline="\n")
