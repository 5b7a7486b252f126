"""What brings the settings and weights of an earlier format up to this one."""

import re
from typing import Any

from torch import Tensor

from recbole_gencf.core.guidance.format_1 import migrate_guide
from recbole_gencf.core.recommender import Recommender
from recbole_gencf.core.timing.forecast import Forecast

# Settings that format 1 lacks, by the class that gained them, with the values that give its behaviour.
_ADDED_IN_2: dict[str, dict[str, Any]] = {"Generative": {"shortcuts": True}, "CFlowCF": {"normalize_input": False}}
# Format 1 named these otherwise, and a guided model held its network's state beside the guide's.
_FORMAT_1_NAMES = {"trained": "network", "averaged": "average", "clock": "time_embedding"}
_FORMAT_1_GUIDE = re.compile(r"(guide|reranker)\.|(ridge|weight|scales)$")


def migrate_settings(model: type[Recommender], stored: dict[str, Any]) -> dict[str, Any]:
    if "shortcuts" in stored:
        return stored
    return stored | {
        key: value for each in model.lineage() for key, value in _ADDED_IN_2.get(each.__name__, {}).items()
    }


def migrate_weights(core: Recommender, state: dict[str, Tensor], prefix: str = "") -> None:
    """Rename, in place, the keys that stand at `prefix`."""
    if f"{prefix}trained.clock.weight" not in state:
        return
    guided = core.base is not core
    for key in [key for key in state if key.startswith(prefix)]:
        name = key.removeprefix(prefix)
        if not (guided and _FORMAT_1_GUIDE.match(name)):
            name = "wrapped." * guided + ".".join(_FORMAT_1_NAMES.get(part, part) for part in name.split("."))
        state[prefix + name] = state.pop(key)
    if guided:
        migrate_guide(state, prefix)
        state |= Forecast().state_dict(prefix=f"{prefix}forecast.")
