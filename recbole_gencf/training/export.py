"""From a trained RecBole model to a saved model."""

from pathlib import Path
from typing import Any

from recbole.config import Config

from recbole_gencf import models
from recbole_gencf.errors import UserError
from recbole_gencf.host.checkpoints import restore
from recbole_gencf.host.reading import header_cells, read_columns
from recbole_gencf.models.base import interaction_rows
from recbole_gencf.serving.storage import Contents, write_folder


def can_export(model: Any) -> bool:
    """A subclass may score in its own way, which a saved model could not repeat without its code."""
    return type(model) in (getattr(models, name) for name in models.__all__)


def export(config: Config, model: Any, parts: list[Any], folder: Path, with_histories: bool = True) -> None:
    """A user's saved history is all their rows, whichever part of the split they fell in."""
    data = parts[0]
    items, users = (data.field2id_token[field][1:].tolist() for field in (data.iid_field, data.uid_field))
    histories = interaction_rows(*parts)[1 : data.user_num] if with_histories else None
    write_folder(
        folder, Contents(model.core, items, _titles(config, items), users if with_histories else [], histories)
    )


def export_checkpoint(checkpoint: Path, folder: Path | None, data_path: Path | None, with_histories: bool) -> Path:
    config, model, _, *loaders = restore(checkpoint, data_path, log=False)
    if not can_export(model):
        raise UserError(f"{config['model']} has only its checkpoint: saved models are for {', '.join(models.__all__)}.")
    folder = folder or checkpoint.with_suffix("")
    export(config, model, [loader.dataset for loader in loaders], folder, with_histories)
    return folder


def _titles(config: Config, items: list[str]) -> dict[str, str]:
    """From the item file's first column with `title` or `name` in its name, if there is one."""
    file, separator = str(Path(config["data_path"], f"{config['dataset']}.item")), config["field_separator"]
    cells = header_cells(file, separator, config["encoding"]) if Path(file).is_file() else []
    ids = [cell for cell in cells if cell.partition(":")[0] == config["ITEM_ID_FIELD"]]
    titles = [cell for cell in cells if "title" in cell.lower() or "name" in cell.lower()]
    if not ids or not titles or ids[0] == titles[0]:
        return {}
    try:
        table = read_columns(file, {ids[0]: "id", titles[0]: "title"}, separator, config["encoding"], verbatim=True)
    except UserError:  # titles only decorate a table, so they must not cost a trained model
        return {}
    table = table[table["id"].isin(items)].dropna()
    return dict(zip(table["id"], table["title"].astype(str), strict=True))
