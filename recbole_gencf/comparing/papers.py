"""How a comparison's rows stand to the papers: the published figures, and the settings that no paper has."""

from typing import Any

from recbole.config import Config

from recbole_gencf.settings.shipped import properties_folder, shipped
from recbole_gencf.settings.yaml_text import read_yaml

_USUAL_SPLIT = {"split": {"RS": [0.8, 0.1, 0.1]}, "order": "RO", "group_by": "user"}
# For each paper's model, the values that turn our additions off.
_PLAIN = {"weight_init": "xavier", "average_epochs": 0}
_AS_PUBLISHED: dict[str, dict[str, Any]] = {
    "FlowCF": _PLAIN | {"normalize_input": False},
    "CFlowCF": _PLAIN | {"normalize_input": False},
    "StageCF": _PLAIN | {"graph_rank": None, "sampled_items": None},
}


def additions(config: Config) -> list[str]:
    """The settings in force that are not in the model's paper. A model with no paper has none."""
    return [key for key, off in _AS_PUBLISHED.get(config["model"], {}).items() if config[key] != off]


def published(config: Config) -> dict[str, Any]:
    """The `source` and the `models`' figures for this data set, if it is run under its preset's protocol."""
    preset = shipped("dataset").get(config["dataset"])
    if preset is None or any(config[key] for key in ("natural_noise", "random_noise", "repeatable")):
        return {}
    protocol, figures = read_yaml(preset), read_yaml(properties_folder() / "published.yaml").get(config["dataset"], {})
    filters = ("val_interval", "user_inter_num_interval", "item_inter_num_interval", "benchmark_filename")
    same_rows = all(
        config[key] == protocol[key] if key in protocol else config[key] in (None, "[0,inf)") for key in filters
    )
    same_split = config["split_by"] != "time" and config["eval_args"] | _USUAL_SPLIT == config["eval_args"]
    return figures if same_rows and same_split and config["eval_args"]["mode"]["test"] == "full" else {}
