"""The rules of MaskCF's settings. Its property file gives the defaults and the meanings."""

import math
from dataclasses import dataclass

from recbole_gencf.core.generative import GenerativeSettings
from recbole_gencf.errors import UserError
from recbole_gencf.settings.rules import checked, optional, positive, rate, whole


@dataclass(frozen=True)
class MaskSettings(GenerativeSettings):
    INFERENCE_KEYS = ("shortcuts",)

    embedding_size: int | None = checked(optional(whole(1)))
    max_embedding_size: int = checked(whole(1))
    temperature: float | None = checked(optional(positive))
    mask_rate: float = checked(rate)
    sampled_items: int | None = checked(optional(whole(1)))

    def width(self, n_items: int) -> int:
        return self.embedding_size or min(32 * math.ceil(n_items**0.5 / 8), self.max_embedding_size)

    def __post_init__(self) -> None:
        if not self.mask_rate:
            raise UserError("mask_rate must be above 0: with no item masked, there is nothing to learn.")
