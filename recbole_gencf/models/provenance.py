"""Which data a checkpoint belongs to. RecBole numbers ids by their order in the file, and stores no id map."""

import hashlib
from dataclasses import asdict, dataclass
from typing import Any

from recbole_gencf.errors import UserError
from recbole_gencf.ops.rows import Rows

CHECKPOINT_FORMAT = 2


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def rows_digest(rows: Rows) -> str:
    return _digest(rows.keys.numpy().astype("<i8", copy=False).tobytes())


@dataclass(frozen=True)
class Provenance:
    item_ids: str
    user_ids: str
    training_rows: str
    format: int = CHECKPOINT_FORMAT

    @classmethod
    def of(cls, dataset: Any, histories: Rows) -> "Provenance":
        items, users = (dataset.field2id_token[field].tolist() for field in (dataset.iid_field, dataset.uid_field))
        return cls(_digest("\n".join(items).encode()), _digest("\n".join(users).encode()), rows_digest(histories))

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def check(self, stored: dict[str, Any] | None) -> None:
        if stored is None:
            raise UserError("This checkpoint was not written by one of recbole-gencf's models.")
        if stored["format"] > CHECKPOINT_FORMAT:
            raise UserError(f"This checkpoint has the newer format {stored['format']}. Upgrade recbole-gencf.")
        for kind in ("item", "user"):
            if stored[f"{kind}_ids"] != getattr(self, f"{kind}_ids"):
                raise UserError(
                    f"The checkpoint does not match the data: the {kind} ids, or their order, have changed since it "
                    "was written. Restore the data file and its filters, or train again."
                )
        if stored["training_rows"] != self.training_rows:
            raise UserError(
                "The checkpoint does not match the data: it was trained on other rows, so some test rows may be known "
                "to it. Use the same data file, seed and split, with init_seed called before data_preparation."
                + (" With settings of your own, add gencf_data_version=1." if stored["format"] == 1 else "")
            )
