"""Repairs to RecBole's general models. RecBole 1.2.1 has them, but cannot be installed on current Pythons."""

from types import ModuleType
from typing import Any

import wrapt
from torch import Tensor

from recbole_gencf.host.config import uses_own_parts
from recbole_gencf.host.patching import Stock, around, replaced

_MODELS = "recbole.model.general_recommender"


def diffrec_predict() -> None:
    """DiffRec and LDiffRec give `[B, B]` scores for `B` pairs, so sampled evaluation crashes."""

    def predict(model: Any, interaction: Any) -> Tensor:
        return model.full_sort_predict(interaction).gather(1, interaction[model.ITEM_ID][:, None])[:, 0]

    def mend(models: ModuleType) -> None:
        models.diffrec.DiffRec.predict = models.ldiffrec.LDiffRec.predict = predict

    wrapt.register_post_import_hook(mend, _MODELS)


def ngcf_dropout() -> None:
    """NGCF drops messages as it scores, too. A project's own runs keep that, and so their figures."""

    def init(stock: Stock, model: Any, config: Any, dataset: Any) -> None:
        stock(model, config, dataset)
        model.drops_as_it_scores = not uses_own_parts(config)

    def forward(stock: Stock, model: Any) -> Any:
        if model.training or model.drops_as_it_scores:
            return stock(model)
        with replaced(model, "message_dropout", 0.0):
            return stock(model)

    def mend(module: ModuleType) -> None:
        module.NGCF.drops_as_it_scores = True  # for a subclass that skips this `__init__`
        around(module.NGCF, "__init__", init)
        around(module.NGCF, "forward", forward)

    wrapt.register_post_import_hook(mend, f"{_MODELS}.ngcf")
