"""RecBole's splits by ratio, by leaving one out and by time, with no loop over rows, and what they need of data."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from recbole.data.dataset import Dataset

from recbole_gencf.errors import UserError
from recbole_gencf.host.parts import subset
from recbole_gencf.settings.rules import choice


def check_columns(dataset: Dataset) -> None:
    args, columns = dataset.config["eval_args"], dataset.inter_feat
    needs_time = not dataset.benchmark_filename_list and (args["order"] == "TO" or "TS" in args["split"])
    if needs_time and dataset.time_field not in columns:
        asked = "order=TO" if args["order"] == "TO" else "split=TS"
        raise UserError(f"eval_args.{asked} needs the column {dataset.time_field!r}. List it in load_col.")
    if "labeled" in args["mode"].values() and dataset.label_field not in columns:
        raise UserError(
            f"eval_args.mode=labeled needs the column {dataset.label_field!r}. List it in load_col, "
            "or make it from ratings with threshold={rating: 4}."
        )


def check_parts(split: list[Dataset]) -> None:
    if not len(split[0]):
        given = split[0].benchmark_filename_list
        place = f"{split[0].dataset_name}.{given[0]}.inter" if given else "the split"
        raise UserError(f"There is nothing to train on: {place} gives no training rows.")


def by_ratio(dataset: Dataset, ratios: list[float], group_by: str) -> list[Dataset]:
    """`RS`: each group's rows are cut in the given ratios."""
    shares = [ratio / sum(ratios) for ratio in ratios]

    def cuts(sizes: np.ndarray, _: np.ndarray) -> np.ndarray:
        # Groups of one size are cut at the same places, so RecBole's rule is asked once a size.
        distinct, size_of_group = np.unique(sizes, return_inverse=True)
        return np.array([dataset._calcu_split_ids(size, shares) for size in distinct])[size_of_group]

    return _cut_groups(dataset, group_by, cuts, np.zeros(len(dataset), dtype=bool))


def leave_one_out(dataset: Dataset, group_by: str, mode: str) -> list[Dataset]:
    """`LS`: each group's last rows are held out, but never its only one."""
    cuts_from_end = {"valid_and_test": [2, 1], "valid_only": [1, 0], "test_only": [1, 1]}
    from_end = cuts_from_end[choice(cuts_from_end)("eval_args.split.LS", mode)]
    none_late = np.zeros(len(dataset), dtype=bool)
    return _cut_groups(dataset, group_by, lambda sizes, _: np.maximum(sizes[:, None] - from_end, 1), none_late)


def by_time(dataset: Dataset) -> list[Dataset]:
    """`TS`, which RecBole has from 1.2.1: the latest rows of all are tested, and each user's others cut by ratio."""
    args = dataset.config["eval_args"]
    dataset.shuffle() if args["order"] == "RO" else dataset.sort(by=dataset.time_field)
    shares = [ratio / sum(args["split"]["TS"]) for ratio in args["split"]["TS"]]
    times = dataset.inter_feat[dataset.time_field].numpy()
    late = times > np.percentile(times, 100 * (1 - shares[-1]))

    def cuts(_: np.ndarray, early: np.ndarray) -> np.ndarray:
        trained = [(early * (shares[0] / (1 - shares[2]))).astype(int)] if len(shares) == 3 else []
        return np.stack([*trained, early], axis=1)

    return _cut_groups(dataset, dataset.uid_field, cuts, late)


def _cut_groups(
    dataset: Dataset, group_by: str, cuts: Callable[[np.ndarray, np.ndarray], np.ndarray], late: np.ndarray
) -> list[Dataset]:
    """Line up each group's rows, the `late` ones last, and cut them at `cuts(sizes, sizes without the late)`."""
    groups = pd.factorize(dataset.inter_feat[group_by].numpy())[0]
    order, sizes = torch.from_numpy(2 * groups + late).sort(stable=True).indices, np.bincount(groups)
    places = cuts(sizes, sizes - np.bincount(groups[late], minlength=len(sizes)))
    lengths = np.diff(places, prepend=0, append=sizes[:, None]).astype(int)
    part_of_row = torch.from_numpy(np.repeat(np.tile(np.arange(lengths.shape[1]), len(sizes)), lengths.ravel()))
    dataset._drop_unused_col()
    return [subset(dataset, order[part_of_row == part]) for part in range(lengths.shape[1])]
