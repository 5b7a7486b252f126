"""A comparison's files: two CSV tables, a Markdown and a LaTeX table, and one self-contained page."""

import html
import logging

import pandas as pd

from recbole_gencf.comparing.method import protocol_table, settings_table
from recbole_gencf.comparing.outcome import Outcome
from recbole_gencf.comparing.plots import figures
from recbole_gencf.comparing.result import Comparison
from recbole_gencf.comparing.tables import Table
from recbole_gencf.safe_text import spreadsheet_safe

log = logging.getLogger(__name__)

FILES = ("results.csv", "per_user.csv", "results.md", "results.tex", "report.html")
# Plotly's whole toolbar has a button that uploads the figures.
_TOOLBAR = {"displaylogo": False, "modeBarButtons": [["toImage", "zoom2d", "pan2d", "resetScale2d"]]}
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 1500px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: 4px 8px; text-align: left; vertical-align: top; border-bottom: 1px solid #ddd }
.figures, .words { overflow-x: auto } .note { color: #555; margin: .3em 0 } pre { white-space: pre-wrap }
.figures tr > :not(:first-child, :last-child) { text-align: right } .figures td { white-space: nowrap }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(600px, 100%), 1fr)); gap: 1.5em 0 }
"""


def texts(
    result: Comparison, table: Table, outcomes: list[Outcome], title: str, claim: str, command: str
) -> dict[str, str]:
    """The content of each of `FILES`."""
    plots = [
        # Plotly's own ids are random, and the same results should give the same page.
        plot.to_html(full_html=False, include_plotlyjs=not index, div_id=f"plot-{index}", config=_TOOLBAR)
        for index, plot in enumerate(figures(outcomes))
    ]
    page = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{html.escape(title)}</title>',
        f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style><h1>{html.escape(title)}</h1>',
        f"<p>The claim under test: {html.escape(claim)}</p>" if claim else "",
        table.html("figures"),
        '<h2>Plots</h2><div class="plots">',
        *plots,
        "</div><h2>Method</h2>",
        protocol_table(outcomes).html("words"),
        "<h3>Settings</h3>",
        settings_table(outcomes).html("words"),
        "<h3>Command</h3>",
        f"<pre>{html.escape(command)}</pre>",
        "</html>\n",
    ]
    contents = [
        _csv(result.runs, "results.csv"),
        _csv(result.per_user, "per_user.csv"),
        result.markdown,
        table.latex(),
        "\n".join(page),
    ]
    return dict(zip(FILES, contents, strict=True))


def _csv(table: pd.DataFrame, name: str) -> str:
    if (safe := spreadsheet_safe(table)) is not table:
        log.warning(f"In {name}, text that a spreadsheet would run starts with an added apostrophe. Drop it to join.")
    return safe.to_csv(index=False, lineterminator="\n")
