"""The report's plots."""

import html
from itertools import cycle

import numpy as np
import plotly.graph_objects as go
from plotly.colors import qualitative

from recbole_gencf.comparing.summary import Runs

# Plotly's own ticks would label both 2 and 200 as "2".
_SECONDS = {
    "title": "seconds",
    "type": "log",
    "tickvals": [n * 10.0**power for power in range(-3, 6) for n in (1, 2, 5)],
}


def figures(runs_by_name: dict[str, Runs], metric: str) -> list[go.Figure]:
    # Plotly reads some HTML in labels.
    groups = {html.escape(name, quote=False): runs for name, runs in runs_by_name.items() if runs}
    if not groups:
        return []
    colours = dict(zip(groups, cycle(qualitative.D3 + qualitative.Dark24)))
    bars = {"yaxis": {"autorange": "reversed", "type": "category"}, "height": 160 + 30 * len(groups)}

    scores = _figure(f"Test {metric}: a point for each seed", xaxis_title=metric, showlegend=False, **bars)
    curves = _figure("Learning curves, first seed", xaxis=_SECONDS, yaxis_title=f"validation {metric}", height=520)
    costs = _figure("Cost, mean over seeds", xaxis=_SECONDS, **bars)
    for name, runs in groups.items():
        values = [run["metrics"].get(metric) for run in runs]
        scores.add_scatter(x=values, y=[name] * len(runs), mode="markers", marker={"color": colours[name], "size": 9})
        seconds, score = ([point[key] for point in runs[0]["curve"]] for key in ("seconds", "score"))
        # Models that fit themselves as they are built have one point, which belongs at the end of their time.
        seconds = seconds if len(seconds) > 1 else [runs[0]["train_seconds"]]
        curves.add_scatter(x=seconds, y=score, name=name, mode="lines" if len(score) > 1 else "markers")
        curves.data[-1].update(line_color=colours[name], marker={"color": colours[name], "size": 9})
    for key, label, symbol in (("train_seconds", "training", "circle"), ("test_seconds", "inference", "diamond")):
        means = [np.mean([run[key] for run in runs]) for runs in groups.values()]
        costs.add_scatter(x=means, y=list(groups), name=label, mode="markers", marker={"size": 10, "symbol": symbol})
    return [scores, curves, costs]


def _figure(title: str, **layout: object) -> go.Figure:
    return go.Figure().update_layout(title=title, template="plotly_white", margin={"t": 60, "b": 50}, **layout)
