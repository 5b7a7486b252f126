"""The files in `properties/`: model defaults, data set presets, search spaces and studies."""

from pathlib import Path

from recbole_gencf.errors import unknown


def properties_folder() -> Path:
    """A wheel has it inside the package, and a checkout beside it."""
    inside = Path(__file__).parent.with_name("properties")
    return inside if inside.is_dir() else inside.parent.with_name("properties")


def shipped(kind: str) -> dict[str, Path]:
    """The files of one folder, such as "dataset", by name."""
    return {file.stem: file for file in sorted((properties_folder() / kind).iterdir())}


def preset(name: str) -> str:
    """The path of a data set's protocol ("ml-1m") or of a variant ("StageCF-paper"), for `config_file_list`."""
    presets = shipped("dataset") | shipped("variant")
    if name not in presets:
        raise unknown("preset", name, presets)
    return str(presets[name])
