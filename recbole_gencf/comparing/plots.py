"""The report's plots."""

import html
from itertools import cycle, pairwise
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from recbole_gencf.comparing.measure import HISTORY, THIRDS
from recbole_gencf.comparing.outcome import Outcome, chief_metric

# Okabe and Ito's colours for colour-blind readers, less yellow. Later models get other dashes, and four more colours.
_SAFE_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#000000", "#E69F00", "#CC79A7", "#56B4E9"]
_COLOURS = [*_SAFE_COLOURS, "#882255", "#999999", "#7733DD", "#999933"]
_SYMBOLS = ["circle", "square", "diamond", "triangle-up", "x", "star", "triangle-down", "cross"]
_DASHES = ["solid", "dash", "dot", "dashdot", "longdash"]
# Plotly's own ticks would label both 2 and 200 as "2".
_SECONDS = {"type": "log", "tickvals": [n * 10.0**power for power in range(-3, 6) for n in (1, 2, 5)]}

Styled = list[tuple[Outcome, dict[str, Any]]]


def figures(outcomes: list[Outcome]) -> list[go.Figure]:
    metric, styled = chief_metric(outcomes), []
    for index, (each, colour, symbol) in enumerate(zip(outcomes, cycle(_COLOURS), cycle(_SYMBOLS))):
        line = {"color": colour, "dash": _DASHES[index // len(_SAFE_COLOURS) % len(_DASHES)]}
        marker = {"color": colour, "symbol": symbol, "size": 10}
        name = html.escape(each.name, quote=False)  # Plotly reads some HTML in labels
        styled += [(each, {"name": name, "line": line, "marker": marker})] if each.values(metric) else []
    plots = [
        _by_seed(styled, metric),
        _against_time(styled, metric, "train_seconds", "training"),
        _against_time(styled, metric, "test_seconds", "inference"),
        _learning_curves(styled, metric),
        _by_history(styled, metric),
        *_reach(styled),
    ]
    return [plot for plot in plots if plot.data]


def _figure(title: str, x: dict[str, Any], y: dict[str, Any], **layout: Any) -> go.Figure:
    axis = {"automargin": True, "zeroline": False}
    common = {"template": "none", "margin": {"t": 60, "b": 50}, "height": 440, "showlegend": True}
    return go.Figure(layout={"title": title, "xaxis": x | axis, "yaxis": y | axis} | common | layout)


def _row_for_each(title: str, label: str, styled: Styled) -> go.Figure:
    rows = {"autorange": "reversed", "type": "category"}
    return _figure(title, {"title": label}, rows, showlegend=False, height=max(440, 160 + 30 * len(styled)))


def _by_seed(styled: Styled, metric: str) -> go.Figure:
    figure = _row_for_each("Accuracy: a point for each seed", f"test {metric}", styled)
    for each, style in styled:
        figure.add_scatter(x=each.values(metric), y=[style["name"]] * len(each.done), mode="markers", **style)
    return figure


def _against_time(styled: Styled, metric: str, cost: str, label: str) -> go.Figure:
    seconds = _SECONDS | {"title": f"seconds of {label}"}
    figure = _figure(f"Accuracy against {label} time", seconds, {"title": f"test {metric}"})
    for each, style in styled:
        figure.add_scatter(x=[max(each.mean(cost), 0.001)], y=[each.mean(metric)], mode="markers", **style)
    return figure


def _learning_curves(styled: Styled, metric: str) -> go.Figure:
    figure = _figure("Learning curves, first seed", _SECONDS | {"title": "seconds"}, {"title": f"validation {metric}"})
    for each, style in styled:
        seconds, scores = ([point[key] for point in each.done[0]["curve"]] for key in ("seconds", "score"))
        if scores:
            figure.add_scatter(x=seconds, y=scores, mode="lines+markers", marker_maxdisplayed=5, **style)
    return figure


def _by_history(styled: Styled, metric: str) -> go.Figure:
    """Up to five groups of about as many users each, the same for all models."""
    lengths = {"title": "the user's training rows", "type": "category"}
    figure = _figure("Accuracy by history length", lengths, {"title": f"test {metric}"})
    users = [(pd.concat(run["per_user"] for run in each.done), style) for each, style in styled]
    users = [(table, style) for table, style in users if metric in table]
    if not users:
        return figure
    history = pd.concat(table[HISTORY] for table, _ in users).astype(int)
    edges = sorted({history.min() - 1, *history.quantile([0.2, 0.4, 0.6, 0.8, 1], interpolation="lower")})
    labels = [f"{low + 1} to {high}" if high > low + 1 else f"{high}" for low, high in pairwise(edges)]
    for table, style in users:
        means = table[metric].groupby(pd.cut(table[HISTORY].to_numpy(), edges), observed=False).mean()
        figure.add_scatter(x=labels, y=means.tolist(), mode="lines+markers", **style)
    return figure


def _reach(styled: Styled) -> list[go.Figure]:
    styled = [(each, style) for each, style in styled if "reach" in each.done[0]]
    if not styled:
        return []
    k = styled[0][0].done[0]["reach"]["k"]
    share = {"title": f"share of test rows found in the top {k}"}
    found = _figure(
        "Accuracy by item popularity", {"title": "items, in groups with a third of the training rows each"}, share
    )
    coverage = _row_for_each("Coverage: a point for each seed", f"share of the items in someone's top {k}", styled)
    for each, style in styled:
        means = pd.DataFrame([run["reach"]["found"] for run in each.done], columns=THIRDS).mean()
        found.add_scatter(
            x=["most popular", "middle", "least popular"], y=means.tolist(), mode="lines+markers", **style
        )
        shares = [run["reach"]["coverage"] for run in each.done]
        coverage.add_scatter(x=shares, y=[style["name"]] * len(shares), mode="markers", **style)
    return [found, coverage]
