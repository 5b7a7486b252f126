"""How alike items are."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import product
from recbole_gencf.serving.events import no_rows


@torch.inference_mode()
def similarity(scorer: Any, n_items: int, device: torch.device) -> Callable[[Rows, Tensor], Tensor]:
    """A function from rows of one item each to their likeness `[B, I]` to all items.

    It is the cosine of the items' vectors. For a network that has none, it is what liking the item adds to the scores.
    """
    if (vectors := scorer.item_vectors) is None:
        blank = scorer(no_rows(1, n_items, device))
        return lambda rows, out: scorer(rows, out).sub_(blank)
    units = torch.nn.functional.normalize(vectors)

    def cosines(rows: Rows, out: Tensor) -> Tensor:
        with torch.autocast(device.type, enabled=False):
            return product(units.index_select(0, rows.items), units, out)

    return cosines
