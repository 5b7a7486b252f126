"""StageCF's settings. Its property file says what each one means."""

from dataclasses import dataclass
from itertools import pairwise

from recbole_gencf.core.network import NetworkSettings
from recbole_gencf.core.stagecf.decays import DECAYS
from recbole_gencf.core.stagecf.gains import GAINS
from recbole_gencf.errors import UserError
from recbole_gencf.settings.rules import checked, choice, flag, number, optional, positive, whole

_SCHEME_SAMPLERS = {"M0": "one_pass", "M1": "one_pass", "M2": "mean", "M3": "bridge"}


@dataclass(frozen=True)
class StageSettings(NetworkSettings):
    INFERENCE_KEYS = ("sampler", "sampling_time", "sampling_steps", "burn_up_share", "shortcuts")
    normalize_input = True  # not a setting: the input is in stages, and means nothing to the network at that scale

    n_stages: int = checked(whole(1, 100_000))
    gamma: float = checked(number(0))
    graph_rank: int | None = checked(optional(whole(1)))
    diffusion_time: float = checked(positive)
    n_steps: int = checked(whole(1))
    decay: str = checked(choice(DECAYS))
    decay_rate: float = checked(positive)
    scheme: str = checked(choice(_SCHEME_SAMPLERS))
    noise: str = checked(choice(["burn_down", "gaussian"]))
    noise_scale: float = checked(number(1e-4, 0.999))
    objective: str = checked(choice(["instantaneous", "finite_time"]))
    importance_weight: bool = checked(flag)
    sampled_items: int | None = checked(optional(whole(1)))
    sampler: str = checked(choice(["auto", "one_pass", *GAINS]))
    sampling_time: float = checked(positive)
    sampling_steps: int | None = checked(optional(whole(1)))
    burn_up_share: float = checked(number(0, 1))
    seed: int = checked(whole(0, 2**32 - 1))

    def __post_init__(self) -> None:
        if self.sampling_time > self.diffusion_time:
            raise UserError(
                f"sampling_time ({self.sampling_time:g}) cannot exceed diffusion_time ({self.diffusion_time:g}): "
                "the network never sees such times. Lower sampling_time."
            )
        if self.noise == "gaussian" and (self.scheme not in ("M2", "M3") or self.sampler != "auto"):
            raise UserError(
                "noise=gaussian has its own sampler and two schemes. Set scheme=M2 or M3, and sampler=auto."
            )
        if self.scheme == "M0" and self.chosen_sampler != "one_pass":
            raise UserError(f"scheme=M0 has no diffusion for sampler={self.sampler} to reverse. Set scheme=M3.")

    @property
    def chosen_sampler(self) -> str:
        return _SCHEME_SAMPLERS[self.scheme] if self.sampler == "auto" else self.sampler

    @property
    def step_length(self) -> float:
        return self.diffusion_time / self.n_steps

    @property
    def sampling_times(self) -> list[tuple[float, float]]:
        """The (start, end) of each reverse step that is taken, from `T'` down."""
        count = self.sampling_steps or max(1, round(self.sampling_time / self.step_length))
        times = [self.sampling_time * left / count for left in range(count, -1, -1)]
        return list(pairwise(times))[: max(1, round(count * self.burn_up_share))]
