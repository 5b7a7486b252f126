"""Finished runs on disk, so that an interrupted search or comparison goes on where it stopped."""

import hashlib
import json
from pathlib import Path
from typing import Any

from recbole.config import Config

from recbole_gencf.errors import UserError
from recbole_gencf.files import staged
from recbole_gencf.settings.options import keys_affecting
from recbole_gencf.tuning.code_digest import object_digest

Record = dict[str, Any]

_NOT_RESULTS = {*keys_affecting("running"), "state"}


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=object_digest).encode()).hexdigest()[:16]


def run_key(config: Config, code: str, data: str, *more: Any) -> str:
    """Changes with any setting that a result depends on, and with the digests of the code and of the rows read."""
    settings = {key: config[key] for key in sorted(config.final_config_dict.keys() - _NOT_RESULTS)}
    return digest([settings, code, data, more])


def read_record(file: Path | None) -> Record | None:
    if file is None or not file.is_file():
        return None
    try:
        record = json.loads(file.read_bytes())
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict) or record.pop("checksum", None) != digest(record):
        raise UserError(f"{file} is damaged. Delete it, and the same command makes that run again.")
    return record


def write_record(file: Path | None, record: Record) -> Record:
    """Returns the record as it reads back, so that a resumed study gives what a whole one does."""
    record = json.loads(json.dumps(record, default=str))
    if file is not None:
        with staged(file) as scratch:
            scratch.write_text(json.dumps(record | {"checksum": digest(record)}), encoding="utf-8")
    return record


def failure(error: Exception) -> Record:
    cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
    return {"status": "failed", "error": " ".join(cause.split())}
