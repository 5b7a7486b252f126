"""The data sets of the benchmark: the presets, and generated ones that nothing was tuned on."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from recbole_gencf import preset
from recbole_gencf.data.downloads.download import SOURCES, download
from recbole_gencf.files import staged
from recbole_gencf.settings.yaml_text import read_yaml

REPORTED = {"metrics": ["Recall", "NDCG"], "topk": [10, 20], "valid_metric": "NDCG@10"}


def long_tailed(n_users, n_items, n_rows, extremes):
    """Log-normal history lengths, Zipf popularity and 64 communities. Every user and item has a row."""
    rng = np.random.default_rng(0)
    activity, popularity = rng.lognormal(size=n_users), 1 / (np.arange(n_items) + 20)
    size = int(1.4 * n_rows)
    users = np.repeat(np.arange(n_users), rng.multinomial(size, activity / activity.sum()))
    items = rng.choice(n_items, size, p=popularity / popularity.sum())
    items = np.where(rng.random(size) < 0.7, (items + users % 64 * (n_items // 64)) % n_items, items)
    drawn = pd.unique(users * n_items + items)
    cover = np.arange(max(n_users, n_items))
    keys = [cover % n_users * n_items + cover % n_items]
    if extremes:  # one user with 50,000 items, and one item that everyone has
        keys += [np.arange(min(50_000, n_items)), np.arange(n_users) * n_items]
    keys = pd.unique(np.concatenate([*keys, rng.permutation(drawn)]))[:n_rows]
    return pd.DataFrame({"user_id:token": keys // n_items, "item_id:token": keys % n_items})


def settings_for(name, data_path, scratch):
    """The settings that select a data set. A name such as 20000x20000x600000 is users x items x rows."""
    if shape := re.fullmatch(r"(\d+)x(\d+)x(\d+)(\+extremes)?", name):
        file = Path(scratch, name, f"{name}.inter")
        if not file.exists():
            table = long_tailed(*map(int, shape.groups()[:3]), extremes=bool(shape[4]))
            with staged(file) as partial, partial.open("wb") as stream:
                stream.write(("\t".join(table.columns) + "\n").encode())
                csv.write_csv(pa.table(table), stream, csv.WriteOptions(include_header=False, delimiter="\t"))
        return {"data_path": str(scratch)} | REPORTED
    if name in SOURCES and not Path(data_path, name).exists():
        download(name, Path(data_path))
    settings = read_yaml(preset(name)) | {"data_path": str(data_path), "model_settings": None, "valid_users": None}
    if settings.pop("benchmark_filename", None):  # stock RecBole cannot read two parts, so split the training part
        Path(scratch, name).mkdir(exist_ok=True)
        shutil.copyfile(Path(data_path, name, f"{name}.train.inter"), Path(scratch, name, f"{name}.inter"))
        settings |= {"data_path": str(scratch), "benchmark_filename": None}
    return settings | REPORTED
