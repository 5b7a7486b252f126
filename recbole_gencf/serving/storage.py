"""A saved model's files: JSON and safetensors, and no pickle."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from recbole_gencf.core.catalogue import MODELS
from recbole_gencf.core.recommender import Recommender
from recbole_gencf.core.saving import SavedForm, restored, saved_form
from recbole_gencf.data.likes import LikeRule
from recbole_gencf.errors import UserError, unknown
from recbole_gencf.ops.rows import Rows, Times
from recbole_gencf.serving.contents import Contents
from recbole_gencf.serving.events import no_rows
from recbole_gencf.serving.folder import HISTORIES, IDS, WEIGHTS, read_files, write_files
from recbole_gencf.serving.ids import Vocabulary
from recbole_gencf.serving.result import Result
from recbole_gencf.settings.model_names import named_class


def write_folder(folder: Path, contents: Contents) -> None:
    if not contents.save_histories:
        contents = contents.without_users()
    ids = {
        "items": contents.items.texts,
        "titles": contents.titles,
        "users": contents.users.texts,
        "item_type": contents.items.stored_type(),
        "user_type": contents.users.stored_type(),
        "seen_outside": contents.seen_outside,
    }
    form = saved_form(contents.core, contents.histories is not None)
    files = {IDS: json.dumps(ids).encode(), WEIGHTS: _packed(form.weights)}
    if contents.histories is not None:
        files[HISTORIES] = _packed(_tensors(contents.histories) | _tensors(contents.seen_only, "seen_"))
    manifest = {
        "model": form.model,
        "settings": form.settings,
        "likes": contents.like_rule.as_dict(),
        "training": contents.training,
        "last_time": contents.last_time,
        "result": contents.result and contents.result.as_dict(),
    }
    write_files(folder, json.loads(json.dumps(manifest, default=str)), files)


def read_folder(folder: Path, definition: type[Recommender] | None = None) -> Contents:
    """Format 1 only lacks some parts: the ids' types, the seen items, the likes, the training and the result."""
    manifest, files = read_files(folder)
    ids = json.loads(files.pop(IDS))
    items = Vocabulary.restored(ids["items"], ids.get("item_type"))
    users = Vocabulary.restored(ids["users"], ids.get("user_type"))
    form = SavedForm(manifest["model"], manifest["settings"], safetensors.torch.load(files.pop(WEIGHTS)))
    tensors = safetensors.torch.load(files[HISTORIES]) if HISTORIES in files else {}

    def rows(prefix: str) -> Rows:
        if prefix + "starts" not in tensors:
            return no_rows(len(users), len(items), torch.device("cpu"))
        times = Times(tensors["time_starts"], tensors["times"]) if prefix + "times" in tensors else None
        return Rows(tensors[prefix + "starts"], tensors[prefix + "items"].long(), len(items), times=times)

    return Contents(
        core=restored(form, len(items), definition),
        items=items,
        users=users,
        histories=rows("") if tensors else None,
        seen_only=rows("seen_"),
        seen_outside=ids.get("seen_outside", {}),
        titles=ids["titles"],
        like_rule=LikeRule.from_dict(manifest.get("likes", {})),
        result=Result.from_dict(manifest["result"]) if manifest.get("result") else None,
        training=manifest.get("training", {}),
        last_time=manifest.get("last_time"),
    )


def definition_of(model: str | type | None) -> type[Recommender] | None:
    """The definition that the user named. A RecBole adapter stands for its own."""
    if model is None:
        return None
    named = MODELS[model] if model in MODELS else named_class(model)
    definition = getattr(named, "core_class", named)
    if not issubclass(definition, Recommender):
        raise UserError(f"{named.__name__} does not descend from one of recbole-gencf's models.")
    return definition


def with_settings(core: Recommender, settings: dict[str, Any]) -> Recommender:
    """The same weights, under other settings for scoring."""
    for key in settings.keys() - set(core.Settings.INFERENCE_KEYS):
        raise unknown("setting for scoring", key, core.Settings.INFERENCE_KEYS)
    form = SavedForm(type(core).__name__, asdict(core.settings) | settings, core.scoring_state(True))
    return restored(form, core.n_items, type(core))


def _tensors(rows: Rows, prefix: str = "") -> dict[str, Tensor]:
    tensors = {prefix + "starts": rows.starts.clone(), prefix + "items": rows.items.int()}
    return tensors | ({"time_starts": rows.times.starts, "times": rows.times.values} if rows.times else {})


def _packed(tensors: dict[str, Tensor]) -> bytes:
    return safetensors.torch.save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})
