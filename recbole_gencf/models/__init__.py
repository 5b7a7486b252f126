"""The models as RecBole's `GeneralRecommender`s: `from recbole_gencf.models import FlowCF`.

Checkpoints name their model's class as an attribute of this module.
"""

from typing import Any

import recbole  # noqa: F401  (registration imports these modules, so it must run before any of them has begun)

from recbole_gencf.models.adapters import ADAPTERS, MADE, adapter_for

__all__ = ["ADAPTERS", "adapter_for", *ADAPTERS]


def __getattr__(name: str) -> Any:
    if name not in MADE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return MADE[name]
