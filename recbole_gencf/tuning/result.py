"""What `tune` returns."""

from dataclasses import dataclass, field, fields
from typing import Any


@dataclass(frozen=True)
class Tuned:
    """The outcome of a search. `compare` takes it in place of a model.

    Attributes:
        best_params: The winning trial's values of the settings that were searched.
        best_valid_score: Its `valid_metric` on the validation rows.
        best_valid_result: All its metrics there.
        test_result: Its metrics on the test rows, which no other trial saw.
        best_config: The path of `best.yaml`, or None if there was no output folder.
        trials: For each trial, its `params` and its `status`, with its scores or its `error`.
        settings: All that `best.yaml` holds, the model included: `fit(data, **tuned.settings)` repeats the winner.
    """

    best_params: dict[str, Any]
    best_valid_score: float
    best_valid_result: dict[str, float]
    test_result: dict[str, float] | None
    best_config: str | None
    trials: list[dict[str, Any]] = field(repr=False)
    settings: dict[str, Any] = field(repr=False)

    def as_dict(self) -> dict[str, Any]:
        """What `--result_file` holds."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.name != "settings"}
