"""Data with a known answer, and short ways to build and run models."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch

import recbole_gencf
from recbole_gencf.cli import main
from recbole_gencf.core import catalogue
from recbole_gencf.ops.rows import Rows

ROOT = Path(__file__).parent.parent
MODELS = list(catalogue.MODELS)
IALS = pytest.param("iALS", marks=pytest.mark.skipif(not find_spec("implicit"), reason="needs the `baselines` extra"))
SMALL = {"dims_mlp": [24], "train_batch_size": 64, "learning_rate": 0.01, "epochs": 3, "show_progress": False}


def small(model):
    """SMALL, with a narrow table in place of the narrow layer for a model that has none."""
    if "MaskCF" not in str(model):
        return SMALL
    return {key: value for key, value in SMALL.items() if key != "dims_mlp"} | {"embedding_size": 24}


def communities(n_users=160, n_groups=8, group_size=15, each=10, seed=0):
    """(user, item) pairs. A user's items all come from one group, so the rest of it is the right answer."""
    rng = np.random.default_rng(seed)
    pairs = [
        (user, user % n_groups * group_size + item)
        for user in range(n_users)
        for item in rng.permutation(group_size)[:each]
    ]
    return rng.permutation(pairs)


_TOY = communities().tolist()


def write_inter(file, rows, header="user_id:token\titem_id:token"):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("\n".join([header, *("\t".join(map(str, row)) for row in rows)]) + "\n", encoding="utf-8")
    return file


def write_communities(data_path, name="toy", time_field="position"):
    """Under its usual name, the last column would make the commands split by time."""
    rows = [(f"u{user}", f"i{item}", 1 + index % 5, index) for index, (user, item) in enumerate(_TOY)]
    header = f"user_id:token\titem_id:token\trating:float\t{time_field}:float"
    return write_inter(data_path / name / f"{name}.inter", rows, header)


def community_rows(**shape):
    users, items = torch.tensor(communities(**shape)).T
    return Rows.from_pairs(users, items, int(users.max()) + 1, int(items.max()) + 1)


def random_rows(n_users, n_items, density=0.2):
    return Rows.from_dense(torch.rand(n_users, n_items) < density).with_values(None)


def core_model(model_class, train, **settings):
    from recbole_gencf.models.properties import model_defaults

    defaults = model_defaults(model_class)
    plain = {"seed": 0, "dims_mlp": [12], "average_epochs": 0}
    model = model_class(train.n_items, model_class.Settings.read(defaults | plain | settings))
    model.prepare(train)
    return model


def pipeline(model="FlowCF", dataset="toy", **settings):
    """RecBole's steps, by hand: (config, model, [train, valid, test])."""
    from recbole.config import Config
    from recbole.data import create_dataset, data_preparation
    from recbole.utils import get_model, init_seed

    config = Config(model=model, dataset=dataset, config_dict=small(model) | settings)
    init_seed(config["seed"], True)
    loaders = data_preparation(config, create_dataset(config))
    return config, get_model(model)(config, loaders[0].dataset).to(config["device"]), loaders


def trainer_of(config, model):
    from recbole.utils import get_trainer

    return get_trainer(config["MODEL_TYPE"], config["model"])(config, model)


def flags(settings):
    return [f"--{key}={value}" for key, value in settings.items()]


def command(name, **settings):
    """Run a command that has --result_file, in this process, and return its result."""
    assert main([name, *flags(settings), "--result_file=result.json"]) == 0
    return json.loads(Path("result.json").read_text())


def train(model="FlowCF", dataset="toy", **settings):
    return command("train", model=model, dataset=dataset, **small(model) | settings)


def refusal(capsys, *words):
    """The one line with which the command line refuses `words`."""
    capsys.readouterr()
    assert main(list(words)) == 2
    [line] = capsys.readouterr().err.splitlines()
    return line


def python_env(**more):
    places = [str(Path(recbole_gencf.__file__).parent.parent), str(ROOT / "tests")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(places)} | more


def python(code, cwd=None, **env):
    """Run code in a new process, and return what it prints."""
    done = subprocess.run([sys.executable, "-c", code], cwd=cwd, env=python_env(**env), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout
