"""The file that `result_file` names."""

import json
from pathlib import Path
from typing import Any

from recbole_gencf.errors import UserError
from recbole_gencf.files import check_output, staged


def check_result_file(file: Path | None, config: Any, *inputs: Any) -> None:
    """Refuse, before the work, a file that cannot be written or that would replace what the run reads or writes."""
    check_output(file, *inputs, config["data_path"])
    if file is None:
        return
    if config["model_dir"] and file.resolve().is_relative_to(Path(config["model_dir"]).resolve()):
        raise UserError(f"{file} lies in the saved model's folder, which holds nothing else. Choose another file.")
    for key in ("checkpoint_dir", "model_dir"):
        if config[key] and Path(config[key]).resolve().is_relative_to(file.resolve()):
            raise UserError(f"{file} is a folder of {key}. Choose another file.")


def write_result(file: Path | None, result: Any, model: Any = None) -> None:
    """If this fails, the error carries the `result` and the `model`, so that the work is not lost."""
    if file is None:
        return
    values = result if isinstance(result, dict) else result.as_dict()
    try:
        with staged(file) as scratch:
            scratch.write_text(json.dumps(values, indent=2, default=str) + "\n", encoding="utf-8")
    except (UserError, OSError) as error:
        vars(error).update(result=result, model=model)
        raise
