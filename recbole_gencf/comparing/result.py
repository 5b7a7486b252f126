"""What `compare` returns."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The outcome of a comparison. It prints as its table.

    Attributes:
        summary: A row a model: each test metric's mean and `std` over seeds, the times, and the `difference` in
            `valid_metric` from the `reference`, with its 95% confidence interval and its corrected `p`. After
            `tune`, it also has the number of `trials` and their `best_params`.
        runs: A row for each model and seed, as in `results.csv`.
        per_user: A row for each model, seed and test user, as in `per_user.csv`.
        markdown: The table with its notes, as in `results.md`.
        report: The path of `report.html`, or None if there was no output folder.
    """

    summary: pd.DataFrame
    runs: pd.DataFrame
    per_user: pd.DataFrame
    markdown: str
    report: Path | None

    def __repr__(self) -> str:
        return self.markdown

    def _repr_markdown_(self) -> str:
        return self.markdown
