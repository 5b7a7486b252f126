"""The calls that make many runs: a search for settings, and a comparison of models."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recbole_gencf.api.arguments import Place, in_isolation, optional_path, request_for
from recbole_gencf.data.options import ReadOptions
from recbole_gencf.errors import UserError

if TYPE_CHECKING:
    from recbole_gencf.comparing.result import Comparison
    from recbole_gencf.training.request import ConfigFiles
    from recbole_gencf.tuning.result import Tuned


def tune(
    data: Any = None,
    model: str | type | None = None,
    *,
    dataset: str | None = None,
    min_rating: float | None = None,
    config_files: ConfigFiles = None,
    params_file: Any = None,
    tool: str = "hyperopt",
    algo: str | None = None,
    max_evals: int | None = None,
    ray_address: str | None = None,
    output: Place | None = None,
    result_file: Place | None = None,
    save: bool = False,
    **settings: Any,
) -> Tuned:
    """Search for a model's best settings on the validation rows, and test the winner once.

    Args:
        data, model, dataset, min_rating, config_files, settings: as in `fit`.
        params_file: the search space: a `.hyper` file, a shipped one's name, or a mapping such as
            `{"dims_mlp": [[300], [600]], "dropout": "uniform 0,0.3"}`. The default is the model's, or its parent's,
            less the settings that you give.
        tool: "hyperopt", or "ray" to run trials side by side and prune the weak ones.
        algo: "exhaustive", "random" or "bayes". The default is exhaustive for choices only, and otherwise bayes.
        max_evals: the number of trials. The default is the whole grid, or 30.
        ray_address: a running Ray cluster.
        output: a folder for `best.yaml` and the finished trials, from which the same call goes on.
        result_file: where to write the result as JSON.
        save: with no `output`, use a folder under `checkpoint_dir`, as the `tune` command does.

    Example:
        tuned = recbole_gencf.tune(ratings, "StageCF", max_evals=10)
        model = recbole_gencf.fit(ratings, **tuned.settings)
    """
    with in_isolation(settings):
        from recbole_gencf.training.outputs import check_result_file, write_result
        from recbole_gencf.tuning.tune import tune as search

        request = request_for("tune", tune, data, min_rating, settings, None, model, dataset, config_files)
        space_file = params_file if isinstance(params_file, str | PathLike) else None
        check_result_file(optional_path(result_file), request.config(), *request.inputs, space_file)
        if result_file and output and Path(output, "best.yaml").resolve().is_relative_to(Path(result_file).resolve()):
            raise UserError(f"The search needs {result_file} for its own results. Choose another result_file.")
        choices: dict[str, Any] = {"tool": tool, "algo": algo, "max_evals": max_evals, "ray_address": ray_address}
        tuned = search(request, params_file, **choices, output=output, always_keep=save)
        write_result(optional_path(result_file), tuned)
        return tuned


def compare(
    data: Any = None,
    models: str | Sequence[Place | type | Tuned] | None = None,
    *,
    dataset: str | None = None,
    min_rating: float | None = None,
    config_files: ConfigFiles = None,
    study: Place | Mapping[str, Any] | None = None,
    seeds: int = 5,
    tune: int | None = None,
    reference: str | None = None,
    output: Place | None = None,
    **settings: Any,
) -> Comparison:
    """Run several models on the same splits, over several seeds.

    Args:
        data, dataset, min_rating: as in `fit`.
        models: names, classes, "my_module:MyModel" texts, or results of `tune` (or their `best.yaml`).
        config_files: YAML files of settings. One that names a model applies to that model.
        study: in place of `models`, a study's YAML file, a shipped one's name, or a mapping of that form.
        seeds: how many, counting up from the setting `seed`.
        tune: first give each model this many trials on the validation rows.
        reference: the row that the others are tested against. The default is the best baseline.
        output: a folder for the report and the finished runs, from which the same call goes on.
        settings: as in `fit`. Each applies to the models that have it.

    Example:
        recbole_gencf.compare(ratings, ["GuidedStageCF", "EASE", "Pop"], seeds=3).summary
    """
    with in_isolation(settings):
        from recbole_gencf.comparing.compare import compare as run_all

        reading = {key.name: settings.get(key.name) for key in fields(ReadOptions)} | {"min_rating": min_rating}
        request = request_for("compare", compare, data, min_rating, settings, None, None, dataset, config_files)
        choices: dict[str, Any] = {"study": study, "seeds": seeds, "tune": tune, "reference": reference}
        return run_all(request, models, **choices, output=output, reading={} if data is None else reading)
