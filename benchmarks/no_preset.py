"""GuidedMaskCF at its defaults beside tuned EASE and tuned iALS, on small data sets under random splits.

python -m benchmarks.no_preset NAME... --data_path=dataset [--core=5]

EASE's penalty is chosen on each seed's validation rows, and iALS's settings on those of the first seed.
"""

import argparse
from itertools import product

import numpy as np
import torch
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import InputType, ModelType

from recbole_gencf.training.fitting import fit
from recbole_gencf.training.request import Request
from recbole_gencf.training.splits import Splits

PENALTIES = [25, 50, 100, 200, 400, 800, 1600]
ALS_GRID = {"factors": [16, 64, 256], "regularization": [3, 10, 30, 100], "alpha": [1, 3, 10]}


class DualEASE(GeneralRecommender):
    """EASE's scores by Woodbury's identity, which inverts users x users in place of items x items."""

    input_type, type = InputType.POINTWISE, ModelType.TRADITIONAL

    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        x = torch.from_numpy(dataset.inter_matrix(form="csr").toarray()).double()
        solved = torch.linalg.solve(x @ x.T + config["reg_weight"] * torch.eye(len(x)), x)
        # With `Q = X' solved`, an unseen item's score is `(X Q)_i / (1 - Q_ii)`, and `X Q = X - reg_weight solved`.
        self.scores = torch.nn.Parameter(((x - config["reg_weight"] * solved) / (1 - (x * solved).sum(0))).float())

    def calculate_loss(self, interaction):
        return torch.zeros(1, requires_grad=True)

    def full_sort_predict(self, interaction):
        return self.scores[interaction[self.USER_ID]].flatten()


def figures(dataset, options):
    """Test NDCG@10 of EASE, iALS and GuidedMaskCF, for each seed."""
    common = {"data_path": options.data_path, "split_by": "random", "show_progress": False, "use_gpu": False}
    common |= {f"{kind}_inter_num_interval": f"[{options.core},inf)" for kind in ("user", "item")}
    splits, als_grid = Splits(), [dict(zip(ALS_GRID, each, strict=True)) for each in product(*ALS_GRID.values())]

    def best(model, seed, grid, **fixed):
        def run(settings):
            request = Request.of("train", model=model, dataset=dataset, settings=common | fixed | {"seed": seed})
            config = request.config()
            config.final_config_dict.update(settings)
            return fit(config, splits), settings

        chosen, settings = max(map(run, grid), key=lambda each: each[0].valid_score)
        return chosen.test()["ndcg@10"], settings

    for seed in range(2020, 2020 + options.seeds):
        ease, penalty = best(DualEASE, seed, [{"reg_weight": each} for each in PENALTIES], train_neg_sample_args=None)
        als, settings = best("iALS", seed, als_grid)
        als_grid, ours = [settings], best("GuidedMaskCF", seed, [{}])[0]
        print(
            f"{dataset}, seed {seed}: EASE {ease} with {penalty}, iALS {als} with {settings}, ours {ours}", flush=True
        )
        yield ease, als, ours


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+")
    parser.add_argument("--data_path", default="dataset")
    parser.add_argument("--core", type=int, default=0, help="keep the users and items with at least so many rows")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    for dataset in options.datasets:
        ease, als, ours = np.mean(list(figures(dataset, options)), 0)
        lead = ours / max(ease, als) - 1
        print(f"{dataset}, mean: EASE {ease:.4f}, iALS {als:.4f}, GuidedMaskCF {ours:.4f}, {lead:+.1%}", flush=True)


if __name__ == "__main__":
    main()
