"""The commands that use a saved model. Each checks its outputs first, and takes its flags by name."""

import sys
from collections.abc import Iterable
from itertools import compress
from pathlib import Path
from typing import Any

import pandas as pd

from recbole_gencf.data.options import AUTO, ReadOptions
from recbole_gencf.errors import UserError
from recbole_gencf.files import check_output, is_stream
from recbole_gencf.serving.events import read_pairs
from recbole_gencf.serving.filters import barred_items
from recbole_gencf.serving.folder import MANIFEST, check_target
from recbole_gencf.serving.id_lists import listed_ids, named_file
from recbole_gencf.serving.ids import numbers_of
from recbole_gencf.serving.model import TrainedModel
from recbole_gencf.serving.output import check_ending, print_table, write_file


def recommend(
    model_dir: Path,
    *,
    users: str | None = None,
    history: Path | None = None,
    k: int | None = None,
    allow: str | None = None,
    deny: str | None = None,
    deny_pairs: Path | None = None,
    exclude_seen: bool | None = None,
    unknown_users: str = "error",
    candidates: Path | None = None,
    explain: bool = False,
    titles: Path | None = None,
    output: Path | None = None,
    model: str | None = None,
    device: str = "cpu",
    options: ReadOptions = AUTO,
) -> None:
    """With `candidates`, each user's own are ranked, all of them unless `k` is given."""
    _check_table(output, model_dir, history, candidates, deny_pairs, titles, *map(named_file, (users, allow, deny)))
    trained = _load(model_dir, device, model, titles)
    asked: Any = listed_ids(users, trained.users, options.encoding)
    allowed: Any = listed_ids(allow, trained.items, options.encoding)
    denied: Any = listed_ids(deny, trained.items, options.encoding)
    if deny_pairs is not None:
        if denied is not None:  # a call has one `deny`, so the list for everyone becomes one to allow
            allowed = _all_but(trained, denied, allowed)
        denied = deny_pairs
    if candidates is not None:
        lists = _candidates(trained, candidates, allowed, options)
        asked, allowed = list(lists) if asked is None else asked, lists
        k = max([1, *map(len, lists.values())]) if k is None else k
    batches = trained.recommend_batches(
        asked,
        history,
        10 if k is None else k,
        allow=allowed,
        deny=denied,
        exclude_seen=exclude_seen,
        unknown_users=unknown_users,
        explain=explain,
        options=options,
        progress=output is not None,
    )
    _show(batches, output)


def similar(
    model_dir: Path,
    *,
    items: str | None = None,
    k: int = 10,
    titles: Path | None = None,
    output: Path | None = None,
    model: str | None = None,
    device: str = "cpu",
) -> None:
    _check_table(output, model_dir, titles, named_file(items))
    trained = _load(model_dir, device, model, titles)
    _show([trained.similar_items(listed_ids(items, trained.items), k, progress=output is not None)], output)


def update(
    model_dir: Path,
    file: Path,
    *,
    output: Path,
    overwrite: bool = False,
    titles: Path | None = None,
    model: str | None = None,
    device: str = "cpu",
    options: ReadOptions = AUTO,
) -> None:
    check_target(output)
    if not overwrite and output.exists() and model_dir.exists() and output.samefile(model_dir):
        raise UserError(f"--output names the old model, {model_dir}. Choose another folder, or pass --overwrite.")
    old = _load(model_dir, device, model)
    new = old.update(file, titles=titles, options=options)
    new.save(output)
    print(f"New users: {len(new.users) - len(old.users):,}. New items: {len(new.items) - len(old.items):,}.")
    print(f"Saved model: {output}")


def _all_but(trained: TrainedModel, denied: list[str], allowed: list[str] | None) -> list[str]:
    barred = barred_items(trained._contents, "deny", denied)
    if allowed is not None:
        barred |= barred_items(trained._contents, "allow", allowed)
    return list(compress(trained._contents.items.texts, ~barred))


def _candidates(
    trained: TrainedModel, file: Path, allowed: list[str] | None, options: ReadOptions
) -> dict[str, list[str]]:
    pairs = read_pairs(file, trained._contents.like_rule, options)
    lists: dict[str, list[str]] = {user: [] for user in pairs.users.texts}
    wanted = numbers_of(pairs.items.texts, dict.fromkeys(pairs.items.texts if allowed is None else allowed, 0)) == 0
    for user, item in zip(pairs.users.codes.tolist(), pairs.items.codes.tolist(), strict=True):
        if wanted[item]:
            lists[pairs.users.texts[user]].append(pairs.items.texts[item])
    return lists


def _load(model_dir: Path, device: str, model: str | None, titles: Path | None = None) -> TrainedModel:
    trained = TrainedModel.load(model_dir, device, model)
    return trained if titles is None else trained.with_titles(titles)


def _check_table(output: Path | None, model_dir: Path, *inputs: Path | None) -> None:
    check_output(output, model_dir / MANIFEST, *inputs)
    check_ending(output)


def _show(batches: Iterable[pd.DataFrame], output: Path | None) -> None:
    if output is None:
        print_table(batches)
    else:
        print(
            f"Wrote {write_file(batches, output):,} rows to {output}.", file=sys.stderr if is_stream(output) else None
        )
