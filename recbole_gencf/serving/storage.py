"""A saved model's folder: JSON and safetensors, with a manifest that holds the version and the checksums."""

import json
import mmap
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from recbole_gencf.core.recommender import Recommender
from recbole_gencf.core.saving import SavedForm, restored, saved_form
from recbole_gencf.errors import UserError
from recbole_gencf.files import check_writable, staged
from recbole_gencf.ops.rows import Rows

FORMAT = 1
MANIFEST, IDS, WEIGHTS, HISTORIES = "model.json", "ids.json", "weights.safetensors", "histories.safetensors"


@dataclass(frozen=True)
class Contents:
    core: Recommender
    items: list[str]
    titles: dict[str, str]
    users: list[str]
    histories: Rows | None  # a row for each of `users`


def _checksum(file: Path) -> int:
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return zlib.crc32(data)


def _settings_checksum(manifest: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps([manifest["model"], manifest["settings"]], sort_keys=True).encode())


def check_target(folder: Path) -> None:
    """A saved model may replace another one, and nothing else."""
    check_writable(folder / MANIFEST)
    names = {file.name for file in folder.iterdir()} if folder.exists() else set()
    if names and not {MANIFEST, WEIGHTS} <= names <= {MANIFEST, IDS, WEIGHTS, HISTORIES}:
        raise UserError(f"{folder} holds other files than a saved model's. Choose a new or empty folder.")


def write_folder(folder: Path, contents: Contents) -> None:
    check_target(folder)
    with staged(folder) as scratch:
        scratch.mkdir()
        ids = {"items": contents.items, "titles": contents.titles, "users": contents.users}
        (scratch / IDS).write_text(json.dumps(ids), encoding="utf-8")
        form = saved_form(contents.core, contents.histories is not None)
        save_file({key: value.cpu().contiguous() for key, value in form.weights.items()}, scratch / WEIGHTS)
        if contents.histories is not None:
            rows = contents.histories.to("cpu")
            save_file({"starts": rows.starts.clone(), "items": rows.items.int()}, scratch / HISTORIES)
        manifest = {"format": FORMAT, "model": form.model, "settings": form.settings}
        checksums = {file.name: _checksum(file) for file in sorted(scratch.iterdir())}
        manifest["crc32"] = checksums | {MANIFEST: _settings_checksum(manifest)}
        (scratch / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
        for file in scratch.glob("*.safetensors"):  # the library makes them readable by their owner alone
            file.chmod((scratch / MANIFEST).stat().st_mode)


def read_folder(folder: Path) -> Contents:
    manifest = _checked_manifest(folder)
    ids = json.loads((folder / IDS).read_bytes())
    core = restored(SavedForm(manifest["model"], manifest["settings"], load_file(folder / WEIGHTS)), len(ids["items"]))
    histories = None
    if HISTORIES in manifest["crc32"]:
        rows = load_file(folder / HISTORIES)
        histories = Rows(rows["starts"], rows["items"].to(torch.int64), core.n_items)
    return Contents(core, ids["items"], ids["titles"], ids["users"], histories)


def _checked_manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        hint = (
            "Make one from a checkpoint with `recbole-gencf export`."
            if folder.is_file()
            else f"No {MANIFEST} is there."
        )
        raise UserError(f"{folder} is not a saved model's folder. {hint}")
    name = MANIFEST
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        newer = manifest["format"] > FORMAT
        if not newer:
            for name in (MANIFEST, IDS, WEIGHTS, *({HISTORIES} & manifest["crc32"].keys())):
                found = _settings_checksum(manifest) if name == MANIFEST else _checksum(folder / name)
                if found != manifest["crc32"][name]:
                    raise ValueError("it has changed since it was saved")
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise UserError(f"The saved model {folder} is damaged, in {name}: {error}.") from error
    if newer:
        raise UserError(f"{folder} has the newer format {manifest['format']}; this is {FORMAT}. Upgrade recbole-gencf.")
    return manifest
