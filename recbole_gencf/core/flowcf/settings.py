"""The rules of the flows' settings. Their property files give the defaults and the meanings."""

from dataclasses import dataclass

from recbole_gencf.core.flowcf.priors import PRIORS
from recbole_gencf.core.network import NetworkSettings
from recbole_gencf.errors import UserError
from recbole_gencf.settings.rules import checked, choice, flag, whole


@dataclass(frozen=True)
class FlowSettings(NetworkSettings):
    INFERENCE_KEYS = ("s_steps", "shortcuts")

    n_steps: int = checked(whole(1))
    s_steps: int = checked(whole(1))
    prior: str = checked(choice(PRIORS))
    normalize_input: bool = checked(flag)

    def __post_init__(self) -> None:
        if self.s_steps > self.n_steps:
            raise UserError(f"s_steps ({self.s_steps}) cannot exceed n_steps ({self.n_steps}). Lower s_steps.")
