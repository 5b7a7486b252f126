"""Finished runs on disk, so that an interrupted search or comparison goes on where it stopped."""

import hashlib
import json
from pathlib import Path
from typing import Any

from recbole.config import Config

from recbole_gencf.errors import UserError
from recbole_gencf.files import staged

_NOT_RESULTS = {"show_progress", "checkpoint_dir", "device", "state", "model_settings"}


def run_key(config: Config, *more: Any) -> str:
    """Changes with any setting that a result depends on, and with the data set's files."""
    settings = {key: value for key, value in config.final_config_dict.items() if key not in _NOT_RESULTS}
    files = [
        (file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in Path(config["data_path"]).glob("*.*")
    ]
    text = json.dumps([settings, sorted(files), more], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def read_record(file: Path) -> dict[str, Any] | None:
    return json.loads(file.read_bytes()) if file.is_file() else None


def write_record(file: Path, record: dict[str, Any]) -> dict[str, Any]:
    with staged(file) as scratch:
        scratch.write_text(json.dumps(record), encoding="utf-8")
    return record


def failure(error: Exception) -> dict[str, Any]:
    cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
    return {"status": "failed", "error": " ".join(cause.split())}
