"""The table of results in words, and in Markdown, LaTeX and HTML."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import yaml
from recbole.evaluator import smaller_metrics

from recbole_gencf.comparing import papers
from recbole_gencf.comparing.outcome import COSTS, Outcome, chief_metric, metrics_of
from recbole_gencf.safe_text import printable

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
_LATEX |= {char: "\\" + char for char in "&%$#_{}"}


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    best: set[tuple[int, int]] = field(default_factory=set)  # the (row, column) cells to stress
    notes: list[str] = field(default_factory=list)

    def _cells(self, escape: Callable[[str], str], stress: str) -> list[list[str]]:
        """The header and the rows, escaped, with the best cells put into the format `stress`."""
        return [
            [(stress if (row, at) in self.best else "%s") % escape(printable(cell)) for at, cell in enumerate(cells)]
            for row, cells in enumerate([self.header, *self.rows], -1)
        ]

    def markdown(self, title: str) -> str:
        def escape(text: str) -> str:
            return re.sub(r"[\\`*|<>\[\]&]|(?<!\w)_|_(?!\w)", r"\\\g<0>", printable(text))

        header, *rows = self._cells(escape, "**%s**")
        lines = [f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows)]
        return "\n".join([f"## {escape(title)}", "", *lines, "", *(f"- {escape(note)}" for note in self.notes), ""])

    def latex(self) -> str:
        cells = self._cells(lambda text: text.translate(str.maketrans(_LATEX)), r"\textbf{%s}")
        header, *rows = (" & ".join(row) + r" \\" for row in cells)
        columns = "l" + "r" * (len(self.header) - 2) + "l"
        return "\n".join(
            [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *rows, r"\hline", "\\end{tabular}\n"]
        )

    def html(self, style: str) -> str:
        header, *rows = self._cells(html.escape, "<b>%s</b>")
        lines = [
            f'<div class="{style}"><table><tr>' + "".join(f"<th>{cell}</th>" for cell in header) + "</tr>",
            *("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows),
            "</table></div>",
            *(f'<p class="note">{html.escape(printable(note))}</p>' for note in self.notes),
        ]
        return "\n".join(lines)


def results_table(outcomes: list[Outcome], summary: pd.DataFrame, reference: str | None) -> Table:
    """`summary` is `by_model`'s table."""
    metrics, chief, published = (
        metrics_of(outcomes),
        chief_metric(outcomes),
        [papers.published(each.config) for each in outcomes],
    )
    figures = [
        own.get("models", {}).get(each.name, {}).get(chief) for each, own in zip(outcomes, published, strict=True)
    ]
    additions = [papers.additions(each.config) for each in outcomes]
    tuned, rows = any(each.trials is not None for each in outcomes), summary.to_dict("records")
    columns = {
        "model": list(summary.index),
        "seeds": [f"{row['seeds']}" + (f" ({row['failed']} failed)" if row["failed"] else "") for row in rows],
        **({"trials": [_text("{}", each.trials) for each in outcomes]} if tuned else {}),
        **{
            name: [_text("{:.4f}", row[name]) + _text(" ± {:.4f}", row[f"{name} std"]) for row in rows]
            for name in metrics
        },
        f"{chief} difference": [_text("{:+.4f}", row["difference"]) for row in rows],
        "95% interval": [_text("{:+.4f} to {:+.4f}", row["difference_low"], row["difference_high"]) for row in rows],
        "p": ["reference" if row["reference"] == name else _p_text(row["p"]) for name, row in summary.iterrows()],
        **({f"published {chief}": [_text("{:.4f}", figure) for figure in figures]} if any(figures) else {}),
        **{cost.replace("_", " "): [_text("{:.3g}", row[cost]) for row in rows] for cost in COSTS},
        **({"our additions": ["yes" if keys else "" for keys in additions]} if any(additions) else {}),
        "inference": [each.done[0]["inference"] if each.done and each.is_ours else "" for each in outcomes],
    }
    best = set()
    for name in metrics:
        top = summary[name].min() if name.partition("@")[0] in smaller_metrics else summary[name].max()
        best |= {(row, list(columns).index(name)) for row, mean in enumerate(summary[name]) if mean == top}
    added = ", ".join(sorted({key for keys in additions for key in keys}))
    notes = [
        "Test figures, as the mean ± standard deviation over seeds. Models with one protocol share each seed's split.",
        f"The difference is from the reference ({reference or 'the best baseline, or else the first row'}), on the "
        "seeds that both have. Its interval and p are those of a two-sided paired t-test over users. p is corrected by "
        f"Holm's method for the number of comparisons, which is {summary['p'].count()}; the intervals are not.",
        *(["Trials: on the first seed's validation rows, starting with the model's defaults."] if tuned else []),
        *(f"{each.name} chose {listed(each.best_params) or 'its defaults'}." for each in outcomes if each.trials),
        *{f"Published: {own['source']}": None for own, figure in zip(published, figures, strict=True) if figure},
        *([f"Our additions: settings that the model's paper does not have, among {added}."] if added else []),
        *(
            f"{each.name}, seed {run['seed']}, failed: {run['error']}"
            for each in outcomes
            for run in each.runs
            if run["status"] != "ok"
        ),
    ]
    return Table(list(columns), [list(row) for row in zip(*columns.values(), strict=True)], best, notes)


def as_typed(value: Any) -> str:
    """A setting's value as it is written on the command line."""
    text = yaml.dump(value, default_flow_style=True, sort_keys=False, width=10**6).removesuffix("...\n").strip()
    return "~" if value is None else text


def listed(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key}={as_typed(value)}" for key, value in settings.items())


def _text(form: str, *numbers: float | None) -> str:
    return "" if pd.isna(numbers[0]) else form.format(*numbers)


def _p_text(p: float) -> str:
    return "<0.0001" if p < 0.0001 else _text("{:.2g}", p)
