"""A comparison's files: results.csv, a Markdown and a LaTeX table, and one self-contained page."""

import html
import re
from pathlib import Path
from typing import Any

import pandas as pd
from recbole.config import Config

from recbole_gencf.comparing.plots import figures
from recbole_gencf.comparing.study import Study
from recbole_gencf.comparing.summary import Runs, Table, successes, summarise
from recbole_gencf.files import staged
from recbole_gencf.safe_text import printable, spreadsheet_safe

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
_LATEX |= {char: "\\" + char for char in "&%$#_{}"}
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 1500px; margin: 2em auto; padding: 0 1em }
.table { overflow-x: auto } table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: 4px 10px; text-align: right; white-space: nowrap; border-bottom: 1px solid #ddd }
tr > :first-child, tr > :last-child { text-align: left; white-space: normal } .note { color: #555; margin: .3em 0 }
"""


def write_report(study: Study, config: Config, runs: Runs, folder: Path) -> None:
    table, title = summarise(study, config, runs), f"{study.title} on {config['dataset']}"
    texts = {
        "results.csv": spreadsheet_safe(_flat(runs)).to_csv(index=False, lineterminator="\n"),
        "results.md": markdown(table, title),
        "results.tex": latex(table),
        "report.html": page(table, title, study.claim, figures(successes(study, runs), config["valid_metric"].lower())),
    }
    for name, text in texts.items():
        with staged(folder / name) as scratch:
            scratch.write_text(text, encoding="utf-8")


def _flat(runs: Runs) -> pd.DataFrame:
    rest = ("valid_score", "best_epoch", "train_seconds", "test_seconds", "inference", "error")
    first = pd.DataFrame(
        [{key: run[key] for key in ("model", "seed", "status")} | run.get("metrics", {}) for run in runs]
    )
    return first.join(pd.DataFrame([{key: run.get(key) for key in rest} for run in runs]))


def _cells(table: Table, escape: Any, stress: str) -> list[list[str]]:
    """The header and the rows, escaped, with the best cells put into the format `stress`."""
    return [
        [
            (stress if (row, column) in table.best else "%s") % escape(printable(cell))
            for column, cell in enumerate(cells)
        ]
        for row, cells in enumerate([table.header, *table.rows], -1)
    ]


def markdown(table: Table, title: str) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*|<>\[\]&]|(?<!\w)_|_(?!\w)", r"\\\g<0>", printable(text))

    header, *rows = _cells(table, escape, "**%s**")
    lines = [f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows)]
    return "\n".join([f"## {escape(title)}", "", *lines, "", *(f"- {escape(note)}" for note in table.notes), ""])


def latex(table: Table) -> str:
    cells = _cells(table, lambda text: text.translate(str.maketrans(_LATEX)), r"\textbf{%s}")
    header, *rows = (" & ".join(row) + r" \\" for row in cells)
    columns = "l" + "r" * (len(table.header) - 2) + "l"
    return "\n".join(
        [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *rows, r"\hline", "\\end{tabular}\n"]
    )


def page(table: Table, title: str, claim: str, plots: list[Any]) -> str:
    header, *rows = _cells(table, html.escape, "<b>%s</b>")
    lines = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{html.escape(title)}</title>',
        f"<style>{_STYLE}</style><h1>{html.escape(title)}</h1>",
        f"<p>The paper's claim: {html.escape(claim)}</p>" if claim else "",
        '<div class="table"><table><tr>' + "".join(f"<th>{cell}</th>" for cell in header) + "</tr>",
        *("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows),
        "</table></div>",
        *(f'<p class="note">{html.escape(note)}</p>' for note in table.notes),
        *(
            plot.to_html(full_html=False, include_plotlyjs=index == 0, config={"displaylogo": False})
            for index, plot in enumerate(plots)
        ),
    ]
    return "\n".join([*lines, "</html>\n"])
