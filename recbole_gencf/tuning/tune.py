"""`tune`: trials on validation rows, and one test for the winner."""

import logging
from os import PathLike
from pathlib import Path
from typing import Any

import yaml
from recbole.config import Config

from recbole_gencf.errors import UserError
from recbole_gencf.settings.options import OPTIONS
from recbole_gencf.settings.rules import choice
from recbole_gencf.settings.yaml_text import merged
from recbole_gencf.training.fitting import Run, fit, to_test
from recbole_gencf.training.request import Request
from recbole_gencf.training.splits import Splits
from recbole_gencf.tuning.code_digest import code_digest
from recbole_gencf.tuning.output import OutputFolder
from recbole_gencf.tuning.records import digest, read_record, write_record
from recbole_gencf.tuning.result import Tuned
from recbole_gencf.tuning.search import Search
from recbole_gencf.tuning.space import Space, SpaceSource, read_space, shipped_space, without_fixed
from recbole_gencf.tuning.trials import Trials

log = logging.getLogger(__name__)

BEST = "best.yaml"


def tune(
    request: Request,
    params_file: SpaceSource | None = None,
    *,
    tool: str = "hyperopt",
    algo: str | None = None,
    max_evals: int | None = None,
    output: str | PathLike[str] | None = None,
    ray_address: str | None = None,
    always_keep: bool = False,
) -> Tuned:
    """With no `output`, nothing is written, unless `always_keep` asks for a folder under `checkpoint_dir`."""
    if choice(["hyperopt", "ray"])("tool", tool) != "ray" and ray_address:
        raise UserError("ray_address is for a search on Ray. Add --tool=ray.")
    config = request.config()
    search = Search(_space(request, config, params_file), algo, max_evals, config["seed"])
    trials = Trials(request, search, Splits(request.data), code_digest(config.model_class), tool)
    title, folder = f"{config['model']}-{config['dataset']}", None
    if output is not None or always_keep:
        default = Path(config["checkpoint_dir"], f"tune-{title}-{trials.key[:8]}")
        inputs = [*request.inputs, *([Path(params_file)] if isinstance(params_file, str | PathLike) else [])]
        folder = OutputFolder(default if output is None else Path(output), inputs)
        folder.check([BEST])
        trials.keep_in(folder.path)

    log.info(f"Searching {', '.join(search.space)} in {search.size} trials.")
    try:
        winner = _run(trials, tool, ray_address)
        chosen = request.with_settings(**trials.best_params)
        config = chosen.config()
        settings = _settings_to_repeat(chosen, config)
        if folder:
            named = settings | {"model": chosen.model_reference}
            folder.publish(title, {BEST: yaml.safe_dump(named, default_flow_style=None)})
        test_result = _test_once(trials, config, winner)
    except KeyboardInterrupt:
        kept = f"{len(trials.scored)} trials are kept; the same command goes on from them."
        raise KeyboardInterrupt(kept if folder else "") from None
    if failed := search.size - len(trials.scored):
        log.warning(
            f"{failed} of {search.size} trials failed.{' The same command tries them again.' if folder else ''}"
        )
    return Tuned(
        best_params=trials.best_params,
        best_valid_score=trials.winner["best_valid_score"],
        best_valid_result=trials.winner["best_valid_result"],
        test_result=test_result,
        best_config=str((folder.path / BEST).absolute()) if folder else None,
        trials=[{k: v for k, v in trial.items() if k != "draw"} for _, trial in sorted(trials.records.items())],
        settings=settings,
    )


def _space(request: Request, config: Config, source: SpaceSource | None) -> Space:
    """A space that the user names is searched whole. The default one leaves out the settings that were typed."""
    if source is not None:
        return read_space(source)
    if not (name := shipped_space(config.model_class)):
        raise UserError(f"No search space ships for {config['model']}. Name your own with --params_file.")
    if not (space := without_fixed(read_space(name), merged(request.typed), config.model_class)):
        raise UserError(f"You have set all that the search space {name} holds. Leave some out, or give --params_file.")
    return space


def _run(trials: Trials, tool: str, ray_address: str | None) -> Run | None:
    if tool != "ray":
        return trials.run_here()
    from recbole_gencf.tuning.ray_search import search_on_ray

    search_on_ray(trials, ray_address)
    return None


def _test_once(trials: Trials, config: Config, winner: Run | None) -> dict[str, float] | None:
    file = trials.file(f"test-{digest(trials.best_params)}")
    if stored := read_record(file):
        return stored["test"]
    tested = to_test(winner or fit(config, trials.splits))
    return write_record(file, {"test": tested.test()})["test"]


def _settings_to_repeat(chosen: Request, config: Config) -> dict[str, Any]:
    """Everything that `train` was told, the preset included, so that the file also serves RecBole's entry points."""
    settings = config.external_config_dict | {key: config[key] for key in ("seed", "benchmark_filename")}
    if "data_path" in settings:
        settings["data_path"] = str(Path(settings["data_path"]).absolute())
    if chosen.data is not None:
        del settings["dataset"]
    idle = {key for key, option in OPTIONS.items() if option.commands_only or "tune" not in option.commands}
    idle |= {key for key, value in settings.items() if value is None}
    left_out = idle - chosen.given.keys()
    return {key: value for key, value in settings.items() if key not in left_out} | {"model": chosen.model}
