"""What a training run reports."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any


@dataclass(frozen=True)
class Result:
    """The keys of `--result_file`, as attributes: `model.result.test_result["ndcg@10"]`."""

    model: str
    dataset: str
    inference: str  # how scores are made, in a few words
    best_epoch: int
    best_valid_score: float | None
    valid_score_bigger: bool
    best_valid_result: dict[str, float] | None
    test_result: dict[str, float] | None
    train_seconds: float
    checkpoint: str | None = None
    model_dir: str | None = None
    new_users_result: dict[str, float] | None = None  # in a split by time, test_result is of users with a history
    best_rule: str | None = None  # the plain rule that does best on the test rows
    best_rule_result: dict[str, float] | None = None
    settings: dict[str, Any] = field(default_factory=dict, repr=False)
    versions: dict[str, str] = field(default_factory=dict, repr=False)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "Result":
        """Keys that a later version added are passed over."""
        return cls(**{each.name: values[each.name] for each in fields(cls) if each.name in values})
