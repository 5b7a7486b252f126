"""A RecBole project that knows nothing of the plugin. As a script it runs without it, and prints its results."""

import json
import os
import sys
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.model.context_aware_recommender.deepfm import DeepFM
from recbole.model.general_recommender.bpr import BPR
from recbole.model.sequential_recommender.gru4rec import GRU4Rec
from recbole.utils import get_trainer, init_seed


class Phase(Enum):
    WARM = 1


@dataclass
class Notes:
    phase: Phase
    steps: int = 0


def halve(loss):
    return loss / 2


class MyMF(BPR):
    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        self.scale, self.notes, self.other_parameter_name = config["scale"], Notes(Phase.WARM), ["notes"]

    def calculate_loss(self, interaction):
        self.notes.steps += 1
        return self.scale(super().calculate_loss(interaction))


class FlowCF(BPR):
    """It only shares its name with one of the plugin's models."""


COLUMNS = {"inter": ["user_id", "item_id", "rating", "timestamp"]}
CACHES = {"save_dataset": True, "save_dataloaders": True}
SETTINGS = {
    BPR: {"clean_data": True, "refit": True, **CACHES},  # keys of its own, which mean something to the plugin
    GRU4Rec: {"load_col": COLUMNS, "train_neg_sample_args": None, "hidden_size": 8, "MAX_ITEM_LIST_LENGTH": 4},
    DeepFM: {"load_col": COLUMNS, "threshold": {"rating": 3}, "mlp_hidden_size": [8]},
    MyMF: {"scale": halve, "layer": torch.nn.ReLU, "notes": Path("notes.txt")},
    FlowCF: {},
}


def run(model_class, folder):
    common = {"epochs": 2, "embedding_size": 8, "learning_rate": 0.05, "checkpoint_dir": Path(folder), "gpu_id": ""}
    config = Config(model_class, "toy", config_dict=common | SETTINGS[model_class])
    init_seed(config["seed"], True)
    train, valid, test = data_preparation(config, create_dataset(config))
    model = model_class(config, train.dataset)
    trainer = get_trainer(config["MODEL_TYPE"], config["model"])(config, model)
    trainer.fit(train, valid)
    found = {
        "metrics": {name: float(value) for name, value in trainer.evaluate(test).items()},
        "weights": sum(weight.double().abs().sum().item() for weight in model.parameters()),
        "settings": sorted(config.final_config_dict),
        "parts": [type(part).__name__ for part in (train.dataset, train, valid, trainer)],
        "next draws": [torch.rand(1).item(), np.random.rand()],
    }
    return found, os.path.abspath(trainer.saved_model_file)


def main():
    # What people do to get RecBole running on today's libraries.
    vars(np).update(float_=np.float64, complex_=np.complex128, unicode_=np.str_)
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    sys.modules["ray"] = SimpleNamespace(tune=None)
    results = {each.__name__: run(each, f"before/{each.__name__}") for each in SETTINGS}
    assert "recbole_gencf" not in sys.modules
    print(json.dumps(results))
