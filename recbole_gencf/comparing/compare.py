"""`compare`: every entry of a study on the same splits, over several seeds."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from recbole.config import Config
from tqdm import tqdm

from recbole_gencf.comparing import report, summary
from recbole_gencf.comparing.measure import measure
from recbole_gencf.comparing.method import invocation
from recbole_gencf.comparing.outcome import Outcome
from recbole_gencf.comparing.plan import Plan, plan_study
from recbole_gencf.comparing.result import Comparison
from recbole_gencf.comparing.study import Model, Study, StudySource, read_study, study_of_models
from recbole_gencf.comparing.tables import results_table
from recbole_gencf.errors import UserError, unknown
from recbole_gencf.files import check_writable
from recbole_gencf.host.config import changed
from recbole_gencf.models.base import HistoryRecommender
from recbole_gencf.settings.model_names import short_name
from recbole_gencf.settings.rules import optional, whole
from recbole_gencf.training.protocol import check_split, describe
from recbole_gencf.training.request import Request
from recbole_gencf.training.splits import Splits, data_key
from recbole_gencf.tuning.output import OutputFolder
from recbole_gencf.tuning.records import read_record, run_key, write_record
from recbole_gencf.tuning.search import MAX_TRIALS
from recbole_gencf.tuning.trials import Trials, validates

log = logging.getLogger(__name__)

MAX_RUNS = 10_000


@dataclass(frozen=True)
class _Job:
    outcome: Outcome
    config: Config
    file: Path | None


def compare(
    request: Request,
    models: Model | Iterable[Model] | None = None,
    *,
    study: StudySource | None = None,
    seeds: int = 5,
    output: str | PathLike[str] | None = None,
    tune: int | None = None,
    reference: str | type | None = None,
    reading: dict[str, Any],
) -> Comparison:
    """With no `output`, nothing is written. `reading` holds the options that `request.data` was read with."""
    seeds, tune = whole(1)("seeds", seeds), optional(whole(1, MAX_TRIALS))("tune", tune)
    chosen = _study(request, models, study)
    names = [entry.name for entry in chosen.entries]
    if sum(min(seeds, entry.seeds or seeds) for entry in chosen.entries) > MAX_RUNS:
        raise UserError(f"The comparison has more than the limit of {MAX_RUNS:,} runs. Lower --seeds.")
    reference = chosen.reference if reference is None else reference
    rival = reference if reference is None or reference in names else short_name(reference)
    if rival not in (None, *names):
        raise unknown("reference", str(rival), names)
    path = None if output is None else Path(output)
    folder = OutputFolder(path, request.inputs) if path else None
    if folder:
        folder.check(report.FILES)
        check_writable(folder.path / "runs" / "run.json")
    plans = plan_study(request, chosen, tune)

    try:
        outcomes = _run_study(chosen, plans, Splits(request.data), seeds, tune is not None, path)
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Finished runs are kept; the same command goes on from them." * bool(folder)) from None
    if not any(each.done for each in outcomes):
        raise UserError(f"Every run failed. The first: {outcomes[0].runs[0]['error']}")

    by_model = summary.by_model(outcomes, rival)
    table, title = results_table(outcomes, by_model, rival), f"{chosen.title} on {plans[0].config['dataset']}"
    page = path and path / "report.html"
    per_user = summary.by_user(outcomes)
    if request.data is not None:  # back to the types that they were given in
        per_user["user_id"] = request.data.user_ids.loc[per_user["user_id"]].array
    result = Comparison(by_model, summary.by_run(outcomes), per_user, table.markdown(title), page)
    if folder:
        command = invocation(request, chosen, study, seeds=seeds, tune=tune, reference=rival, **reading)
        folder.publish(title, report.texts(result, table, outcomes, title, chosen.claim, command))
    return result


def _study(request: Request, models: Model | Iterable[Model] | None, source: StudySource | None) -> Study:
    if source is not None:
        if models is not None:
            raise UserError("Give either models or a study, not both.")
        return read_study(source)
    if models is None:
        return study_of_models([file["model"] for file in request.files if file.get("model")])
    if isinstance(models, str):
        return study_of_models([name.strip() for name in models.split(",") if name.strip()])
    return study_of_models(list(models) if isinstance(models, Iterable) else [models])


def _run_study(
    study: Study, plans: list[Plan], splits: Splits, seeds: int, tunes: bool, output: Path | None
) -> list[Outcome]:
    # Entries that read the same rows run together. Faults in the data end the command, rather than fail every run.
    ordered = sorted(plans, key=lambda plan: data_key(plan.config))
    outcomes = {
        plan.entry.name: _outcome(plan, splits, 0 if tunes and not plan.entry.tuned else None) for plan in ordered
    }
    torch.optim.Adam([torch.zeros(1)])  # the first optimiser imports for a second, which is no model's cost
    for plan in ordered:
        _tune(plan, outcomes[plan.entry.name], splits, output)

    jobs = []
    for index in range(seeds):
        for plan in (plan for plan in ordered if index < (plan.entry.seeds or seeds)):
            outcome = outcomes[plan.entry.name]
            config = changed(outcome.config, seed=outcome.config["seed"] + index, show_progress=False)
            key = run_key(config, plan.code, outcome.data, study.by_popularity)
            jobs.append(_Job(outcome, config, output and output / "runs" / f"{key}.json"))
            read_record(jobs[-1].file)  # a damaged file is refused now
    with tqdm(jobs, unit="run", disable=not plans[0].config["show_progress"]) as bar:
        for job in bar:
            bar.set_description(f"{job.outcome.name}, seed {job.config['seed']}")
            _run(job, splits, study.by_popularity)
    return [outcomes[plan.entry.name] for plan in plans]


def _outcome(plan: Plan, splits: Splits, trials: int | None) -> Outcome:
    parts = splits.parts(plan.config)
    check_split(plan.config, parts)
    if not len(parts[2]):
        raise UserError("The split leaves no test rows to compare on. Check the data and eval_args.split.")
    if plan.config["eval_step"] and not validates(plan.config, splits):
        log.warning(
            f"No row is left for validation, so {plan.entry.name} will run all its epochs. See eval_args.split."
        )
    dataset, baseline = splits.dataset(plan.config), plan.entry.baseline
    baseline = not issubclass(plan.config.model_class, HistoryRecommender) if baseline is None else baseline
    return Outcome(plan.entry.name, plan.config, baseline, describe(plan.config, dataset), dataset.digest, trials)


def _tune(plan: Plan, outcome: Outcome, splits: Splits, output: Path | None) -> None:
    if plan.search is None:
        if outcome.trials is not None:
            log.warning(f"{outcome.name} is not tuned: it has no search space, or all of that is fixed by settings.")
        return
    trials = Trials(plan.request, plan.search, splits, plan.code)
    if output:
        trials.keep_in(output)
    trials.run_here()
    outcome.trials = len(trials.scored)
    if trials.best:
        outcome.best_params = trials.best_params
        outcome.config = plan.request.with_settings(**trials.best_params).config()


def _run(job: _Job, splits: Splits, by_popularity: bool) -> None:
    record = read_record(job.file)
    if record is None or record["status"] != "ok":
        if splits.dataset(job.config).digest != job.outcome.data:  # a study with several filters reads it again
            raise UserError("The data set's files changed during the comparison. Run it again.")
        record = write_record(job.file, measure(job.config, splits, by_popularity))
    if record["status"] != "ok":
        log.warning(f"{job.outcome.name}, seed {job.config['seed']}, failed: {record['error']}")
    job.outcome.add(record, job.config["seed"], data_key(job.config))
