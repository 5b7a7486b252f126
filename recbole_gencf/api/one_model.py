"""The calls that train, open, score and save one model."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recbole_gencf.api.arguments import (
    Place,
    given_data,
    in_isolation,
    optional_path,
    request_for,
    take_reading_options,
)
from recbole_gencf.data.options import AUTO
from recbole_gencf.errors import UserError

if TYPE_CHECKING:
    from recbole_gencf.serving.model import TrainedModel
    from recbole_gencf.training.request import ConfigFiles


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
    with in_isolation(settings):
        from recbole_gencf.training.train import train

        request = request_for("train", fit, data, min_rating, settings, titles, model, dataset, config_files)
        return train(request, optional_path(resume), optional_path(result_file), save)  # type: ignore[return-value]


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

    return TrainedModel.load(Path(model_dir), device, model)


def evaluate(
    source: Place,
    test: Any = None,
    *,
    history: Any = None,
    include_seen: bool = False,
    model: str | type | None = None,
    data: Any = None,
    min_rating: float | None = None,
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
        data, min_rating: what `fit` was given, for a checkpoint of a run on such data.
        device: such as "cuda".
        result_file: where to write the figures as JSON.
        settings: `topk`, `metrics`, the model's settings of inference, and the options for reading `test`.
            A checkpoint also takes `eval_args={"mode": ...}` and `data_path`.

    Example:
        recbole_gencf.evaluate(model.result.checkpoint, topk=[5, 50], s_steps=1)["recall@50"]
    """
    from recbole_gencf.files import check_output
    from recbole_gencf.training.outputs import write_result

    source, file = Path(source), optional_path(result_file)
    check_output(file, source, *(each for each in (test, history, data) if isinstance(each, str | PathLike)))
    if not source.exists():
        raise UserError(f"There is no saved model or checkpoint {source}.")
    if test is None and (history is not None or include_seen or source.is_dir()):
        raise UserError("Give rows that the model has not seen, with --test=FILE. Only a checkpoint has its own.")
    options = AUTO if test is None and data is None else take_reading_options(settings)
    if source.is_dir():
        if data is not None or min_rating is not None:
            raise UserError("data and min_rating go with a checkpoint. A saved model keeps its own rule for ratings.")
        trained = load(source, device, model)
    else:
        with in_isolation(settings):
            from recbole_gencf.training import evaluation

            checkpoint = evaluation.Checkpoint(source, model, given_data(data, min_rating, options), device)
            if test is None:
                figures = checkpoint.on_test_rows(settings, file)
                write_result(file, figures)
                return figures
            trained = checkpoint.as_trained_model(settings.pop("data_path", None))
    exclude_seen = settings.pop("exclude_seen", False if include_seen else None)
    figures = trained.evaluate(test, histories=history, exclude_seen=exclude_seen, options=options, **settings)
    write_result(file, figures)
    return figures


def export(
    checkpoint: Place,
    output: Place | None = None,
    *,
    model: str | type | None = None,
    data: Any = None,
    min_rating: float | None = None,
    **settings: Any,
) -> Path:
    """Write the saved model that the checkpoint's run makes, or would have made had it finished. Returns its folder.

    Args:
        checkpoint: of one of our models, from `train` or from RecBole's entry points.
        output: the folder. The default lies beside the checkpoint.
        model: your own class, or "my_module:MyModel", if the checkpoint is of one.
        data, min_rating: what `fit` was given, for a run on such data.
        settings: `data_path` if the data has moved, and `save_histories` or `train_on_all` to differ from the run.

    Example:
        recbole_gencf.load(recbole_gencf.export(trainer.saved_model_file, "my-model"))
    """
    with in_isolation(settings):
        from recbole_gencf.training.export import export_checkpoint

        request = request_for("export", export, data, min_rating, settings, model=model)
        return export_checkpoint(request, Path(checkpoint), optional_path(output))


def register[Model: type](model_class: Model, properties: Place | None = None) -> Model:
    """Make RecBole and our calls find a subclass of one of our models by its name. Also works as a decorator.

    Args:
        model_class: it inherits its parents' defaults.
        properties: a YAML file that adds to them.

    Example:
        @recbole_gencf.register
        class MyFlowCF(FlowCF): ...
    """
    from recbole_gencf.host.registry import register_model

    register_model(model_class, optional_path(properties))
    return model_class
