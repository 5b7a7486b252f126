"""The public calls. Each imports what it needs when it runs, so that importing the package stays quick."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from recbole_gencf.data.options import ReadOptions
from recbole_gencf.errors import UserError

if TYPE_CHECKING:
    from recbole_gencf.comparing.result import Comparison
    from recbole_gencf.serving.model import TrainedModel
    from recbole_gencf.training.request import ConfigFiles, Request
    from recbole_gencf.tuning.result import Tuned

Place = str | PathLike[str]
Model = TypeVar("Model", bound=type)


def fit(
    data: Any = None,
    model: str | type | None = None,
    *,
    dataset: str | None = None,
    min_rating: float | None = None,
    titles: Any = None,
    config_files: ConfigFiles = None,
    resume: Place | None = None,
    result_file: Place | None = None,
    save: bool = False,
    **settings: Any,
) -> TrainedModel:
    """Train a model, test it on held-out rows, and return it. Its `result` has the figures.

    Unless the data set has a preset, the model then goes on to learn from the held-out rows too. No file is written
    unless you ask for one. RecBole's own models come back as a `RecBoleModel`, with `result` and `recommend` only.

    Args:
        data: events of users and items, as a DataFrame, a SciPy matrix or the path of a file that `import` reads.
        model: a name such as "FlowCF", your own class, or "my_module:MyModel". The default is the most accurate.
        dataset: in place of `data`, a preset such as "ml-1m", or a data set's folder under `data_path`.
        min_rating: only the rows of `data` with at least this rating are likes. The rest count as seen.
        titles: items' titles, as a catalogue file, a DataFrame or a mapping.
        config_files: YAML files of settings, or the names of presets and variants.
        resume: a checkpoint to go on from, with its settings.
        result_file: where to write `result` as JSON.
        save: write the checkpoint and the saved model as the `train` command does, by default under `saved`.
        settings: any RecBole or model setting, such as `epochs=50` or `model_dir="my-model"`, and the options for
            reading `data`, such as `user_col="customer"`.

    Example:
        model = recbole_gencf.fit(ratings, min_rating=4)
        model.result.test_result["ndcg@10"]
        model.recommend(users=[196], k=5)
    """
    with _isolated(settings):
        from recbole_gencf.training.train import train

        request = _request("train", fit, data, min_rating, settings, titles, model, dataset, config_files)
        return train(request, _path(resume), _path(result_file), save)  # type: ignore[return-value]


def load(model_dir: Place, device: str = "cpu", model: str | type | None = None) -> TrainedModel:
    """Open a saved model. It needs neither the data set nor RecBole.

    Args:
        model_dir: the folder that `train` or `model.save` wrote.
        device: such as "cuda".
        model: your own class, or "my_module:MyModel", if the saved model needs its code. A folder never names code.

    Example:
        recbole_gencf.load("my-model").recommend(users=[196])
    """
    from recbole_gencf.serving.model import TrainedModel

    return TrainedModel.load(model_dir, device, model)


def evaluate(
    source: Place,
    test: Any = None,
    *,
    history: Any = None,
    include_seen: bool = False,
    model: str | type | None = None,
    device: str = "cpu",
    result_file: Place | None = None,
    **settings: Any,
) -> dict[str, float]:
    """Score a saved model on new rows, or a checkpoint on its own test rows. Nothing is trained.

    Beside accuracy, the figures hold catalogue coverage, mean popularity, and counts of the users, items and rows
    that the model did not know.

    Args:
        source: a saved model's folder, or a checkpoint.
        test: rows that the model has not seen, in any form that `fit` takes. A checkpoint needs none.
        history: with `test`, users' items in place of those that the model holds.
        include_seen: with `test`, a user's earlier items can be right answers.
        model: your own class, or "my_module:MyModel", if `source` needs its code.
        device: such as "cuda".
        result_file: where to write the figures as JSON.
        settings: `topk`, `metrics`, the model's settings of inference, and the options for reading `test`.
            A checkpoint also takes `eval_args={"mode": ...}` and `data_path`.

    Example:
        recbole_gencf.evaluate(model.result.checkpoint, topk=[5, 50], s_steps=1)["recall@50"]
    """
    from recbole_gencf.files import check_output
    from recbole_gencf.training.outputs import write_result

    source, file = Path(source), _path(result_file)
    check_output(file, *(each for each in (test, history) if isinstance(each, str | PathLike)))
    options = _reading_options(settings) if test is not None else None
    if test is None and (history is not None or include_seen or source.is_dir()):
        raise UserError("Give rows that the model has not seen, with --test=FILE. Only a checkpoint has its own.")
    if not source.exists():
        raise UserError(f"There is no saved model or checkpoint {source}.")
    if source.is_dir():
        trained = load(source, device, model)
    else:
        with _isolated(settings):
            from recbole_gencf.training import evaluation

            if test is None:
                figures = evaluation.on_test_rows(source, model, device, settings)
                write_result(file, figures)
                return figures
            trained = evaluation.as_trained_model(source, model, device, settings.pop("data_path", None))
    figures = trained.evaluate(test, histories=history, exclude_seen=not include_seen, options=options, **settings)
    write_result(file, figures)
    return figures


def export(checkpoint: Place, output: Place | None = None, *, model: str | type | None = None, **settings: Any) -> Path:
    """Write the saved model that the checkpoint's run makes, or would have made had it finished. Returns its folder.

    Args:
        checkpoint: of one of our models, from `train` or from RecBole's entry points.
        output: the folder. The default lies beside the checkpoint.
        model: your own class, or "my_module:MyModel", if the checkpoint is of one.
        settings: `data_path` if the data has moved, and `save_histories` or `train_on_all` to differ from the run.

    Example:
        recbole_gencf.load(recbole_gencf.export(trainer.saved_model_file, "my-model"))
    """
    with _isolated(settings):
        from recbole_gencf.training.export import export_checkpoint

        request = _request("export", export, None, None, settings, model=model)
        return export_checkpoint(request, Path(checkpoint), _path(output))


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
            `{"dims_mlp": [[300], [600]], "dropout": "uniform 0,0.3"}`. The default is the model's, or its parent's.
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
    with _isolated(settings):
        from recbole_gencf.training.outputs import check_result_file, write_result
        from recbole_gencf.tuning.tune import tune as search

        request = _request("tune", tune, data, min_rating, settings, None, model, dataset, config_files)
        space_file = params_file if isinstance(params_file, str | PathLike) else None
        check_result_file(_path(result_file), request.config(), *request.inputs, space_file)
        if result_file and output and Path(result_file).resolve() == Path(output, "best.yaml").resolve():
            raise UserError(f"The search writes its own {result_file}. Choose another result_file.")
        choices: dict[str, Any] = {"tool": tool, "algo": algo, "max_evals": max_evals, "ray_address": ray_address}
        tuned = search(request, params_file, **choices, output=output, always_keep=save)
        write_result(_path(result_file), tuned)
        return tuned


def compare(
    data: Any = None,
    models: Sequence[str | type | Tuned] | None = None,
    *,
    dataset: str | None = None,
    min_rating: float | None = None,
    config_files: ConfigFiles = None,
    study: Place | None = None,
    seeds: int = 5,
    tune: int | None = None,
    reference: str | None = None,
    output: Place | None = None,
    **settings: Any,
) -> Comparison:
    """Run several models on the same splits, over several seeds.

    Args:
        data, dataset, min_rating: as in `fit`.
        models: names, classes, "my_module:MyModel" texts, or results of `tune`.
        config_files: YAML files of settings. One that names a model applies to that model.
        study: in place of `models`, a study's YAML file or a shipped one's name.
        seeds: how many, counting up from the setting `seed`.
        tune: first give each model this many trials on the validation rows.
        reference: the row that the others are tested against. The default is the best baseline.
        output: a folder for the report and the finished runs, from which the same call goes on.
        settings: as in `fit`. Each applies to the models that have it.

    Example:
        recbole_gencf.compare(ratings, ["GuidedStageCF", "EASE", "Pop"], seeds=3).summary
    """
    with _isolated(settings):
        from recbole_gencf.comparing.compare import compare as run_all

        request = _request("compare", compare, data, min_rating, settings, None, None, dataset, config_files)
        return run_all(request, models, study=study, seeds=seeds, output=output, tune=tune, reference=reference)


def register(model_class: Model, properties: Place | None = None) -> Model:
    """Make RecBole and our calls find a subclass of one of our models by its name. Also works as a decorator.

    Args:
        model_class: it inherits its parents' defaults.
        properties: a YAML file that adds to them.

    Example:
        @recbole_gencf.register
        class MyFlowCF(FlowCF): ...
    """
    from recbole_gencf.host.registry import register_model

    register_model(model_class, properties)
    return model_class


@contextmanager
def _isolated(settings: dict[str, Any]) -> Iterator[None]:
    from recbole_gencf.training.isolation import isolated

    with isolated(logging.INFO if settings.get("show_progress", True) else logging.WARNING):
        yield


def _request(
    command: str,
    call: Callable[..., Any],
    data: Any,
    min_rating: float | None,
    settings: dict[str, Any],
    titles: Any = None,
    model: str | type | None = None,
    dataset: str | None = None,
    config_files: ConfigFiles = None,
) -> Request:
    from recbole_gencf.training.request import Request
    from recbole_gencf.training.sources import GivenData

    if data is None and min_rating is not None:
        raise UserError("min_rating goes with data. For a data set, give it to `import`, or set val_interval.")
    return Request.of(
        command,
        model=model,
        dataset=dataset,
        config_files=config_files,
        data=None if data is None else GivenData.read(data, min_rating, _reading_options(settings)),
        titles=titles,
        settings=settings,
        arguments=signature(call).parameters.keys() - {"settings"},
    )


def _reading_options(settings: dict[str, Any]) -> ReadOptions:
    """Takes them out of `settings`."""
    return ReadOptions(**{key.name: settings.pop(key.name) for key in fields(ReadOptions) if key.name in settings})


def _path(place: Place | None) -> Path | None:
    return None if place is None else Path(place)
