"""From a trained RecBole model to the contents of a saved model."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from recbole.config import Config

from recbole_gencf.data.imported import read_left_out
from recbole_gencf.data.likes import LikeRule
from recbole_gencf.errors import UserError
from recbole_gencf.host.reading import header_cells, read_columns
from recbole_gencf.models.base import interaction_rows, training_batch_size
from recbole_gencf.ops.rows import Rows
from recbole_gencf.serving.contents import Contents
from recbole_gencf.serving.folder import check_target
from recbole_gencf.serving.result import Result
from recbole_gencf.serving.storage import write_folder
from recbole_gencf.settings.options import OPTIONS
from recbole_gencf.settings.shipped import shipped
from recbole_gencf.training.fitting import Run, on_all_rows, to_test
from recbole_gencf.training.request import Request
from recbole_gencf.training.splits import Splits
from recbole_gencf.training.stored import check_changes, with_checkpoint

log = logging.getLogger(__name__)


def learns_from_all_rows(tested: Run) -> bool:
    """By default, the model that users serve does. A preset's model stays the one that its paper's protocol tests."""
    config = tested.config
    by_default = config["dataset"] not in shipped("dataset") and tested.has_saved_model
    asked = by_default if config["train_on_all"] == "auto" else config["train_on_all"]
    return bool(asked) and (tested.valid_data is not None or tested.test_data is not None)


def contents_of(run: Run, best_epoch: int, result: Result | None = None, titles: Any = None) -> Contents:
    """A user's history is all their real rows, whichever part of the split they fell in."""
    config, data, dataset = run.config, run.splits.data, run.splits.dataset(run.config)
    users, items = ids_of(dataset)
    rule, left_out = _left_out(run)
    training = {key: config[key] for key in ("learning_rate", "weight_decay", "seed")}
    return Contents.of(
        run.model.core,
        items,
        users,
        interaction_rows(dataset, timed=run.model.core.uses_time)[1 : dataset.user_num],
        item_ids=data and data.item_ids,
        user_ids=data and data.user_ids,
        titles=titles or (data.titles if data else _titles(config)),
        left_out=left_out,
        like_rule=rule,
        result=result,
        training=training | {"train_batch_size": training_batch_size(config, len(users)), "epochs": max(best_epoch, 1)},
        save_histories=config["save_histories"],
    )


def restored_contents(request: Request, checkpoint: Path, all_rows: bool) -> Contents:
    """`request` comes from `with_checkpoint`. With `all_rows`, this is the saved model that `train` would have made."""
    config = request.config()
    run = Run.restored(config, Splits(request.data), checkpoint)
    if not run.has_saved_model:
        raise UserError(f"{config['model']} scores in RecBole's own methods, so it has only its checkpoint.")
    if all_rows and config["refit"] == "auto":  # the run may have stopped before it learned from the validation rows
        run = to_test(run)
    return contents_of(on_all_rows(run) if all_rows and learns_from_all_rows(run) else run, run.epochs)


def export_checkpoint(request: Request, checkpoint: Path, folder: Path | None) -> Path:
    folder = folder or checkpoint.with_suffix("")
    request = with_checkpoint(request, checkpoint)
    check_changes(request, request.config(), lambda key: key in OPTIONS)
    check_target(folder)
    write_folder(folder, restored_contents(request, checkpoint, all_rows=True))
    return folder


def ids_of(dataset: Any) -> tuple[list[str], list[str]]:
    """Of the users and the items, without the padding."""
    users, items = (dataset.field2id_token[field][1:].tolist() for field in (dataset.uid_field, dataset.iid_field))
    return users, items


def seen_rows(run: Run) -> Rows:
    """What each user is not to be given, with users and items numbered from 0. Under `repeatable`, no liked item."""
    dataset = run.splits.dataset(run.config)
    users, items = (pd.Index(ids) for ids in ids_of(dataset))
    liked, left_out = interaction_rows(dataset)[1 : dataset.user_num], _left_out(run)[1]
    pairs = torch.tensor(np.stack([users.get_indexer(left_out["user_id"]), items.get_indexer(left_out["item_id"])]))
    known = pairs[:, (pairs >= 0).all(0)]
    seen = liked.union(Rows.from_pairs(known[0], known[1], len(users), len(items)))
    return seen.where(~liked.contains(seen.users, seen.items)) if run.config["repeatable"] else seen


def _left_out(run: Run) -> tuple[LikeRule, pd.DataFrame]:
    """What counts as a like, and the rows that did not: the user has seen those items all the same."""
    config, data, dataset = run.config, run.splits.data, run.splits.dataset(run.config)
    rule, rows = (data.rule, data.left_out) if data else read_left_out(Path(config["data_path"]), config["dataset"])
    tables = [rows, dataset.rejected]
    intervals = dict(config["val_interval"] or {})
    if "labeled" in config["eval_args"]["mode"].values():
        negatives = dataset.inter_feat[dataset.inter_feat[dataset.label_field] <= 0]
        fields = dataset.uid_field, dataset.iid_field
        users, items = (dataset.field2id_token[field][negatives[field].numpy()] for field in fields)
        tables.append(pd.DataFrame({"user_id": users, "item_id": items}))
        intervals = {field: f"[{lowest},inf)" for field, lowest in (config["threshold"] or {}).items()} | intervals
    names = {config["RATING_FIELD"]: "rating", config["TIME_FIELD"]: "timestamp"}
    rule &= LikeRule({names.get(field, field): limit for field, limit in intervals.items()})
    return rule, pd.concat([table[["user_id", "item_id"]] for table in tables], ignore_index=True)


def _titles(config: Config) -> dict[str, str]:
    """From the item file's first column with `title` or `name` in its name, if there is one."""
    file, separator = str(Path(config["data_path"], f"{config['dataset']}.item")), config["field_separator"]
    try:
        cells = header_cells(file, separator, config["encoding"]) if Path(file).is_file() else []
        ids = [cell for cell in cells if cell.partition(":")[0] == config["ITEM_ID_FIELD"]]
        titles = [cell for cell in cells if "title" in cell.lower() or "name" in cell.lower()]
        if not ids or not titles or ids[0] == titles[0]:
            return {}
        table = read_columns(file, {ids[0]: "id", titles[0]: "title"}, separator, config["encoding"], verbatim=True)
    except UserError as error:  # titles only decorate a table, so they must not cost a trained model
        log.warning(f"The model has no titles. {error}")
        return {}
    table = table.dropna()
    return dict(zip(table["id"], table["title"].astype(str), strict=True))
