"""Which point of a space to try next. Each proposal follows from the seed and the trials so far, so searches resume."""

import math
import random
from typing import Any

import numpy as np

from recbole_gencf.errors import UserError
from recbole_gencf.settings.rules import choice, optional, whole
from recbole_gencf.tuning.space import Draw, Space

MAX_TRIALS = 10_000


class Search:
    """With `defaults_first`, trial 0 changes no setting, so that even a short search cannot make a model worse."""

    def __init__(
        self, space: Space, algo: str | None, max_evals: int | None, seed: int, defaults_first: bool = False
    ) -> None:
        optional(choice(["exhaustive", "random", "bayes"]))("algo", algo)
        max_evals = optional(whole(1))("max_evals", max_evals)
        only_choices = all(dimension.kind == "choice" for dimension in space.values())
        self.space, self.seed, self.defaults_first = space, seed, defaults_first
        self.algo = algo or ("exhaustive" if only_choices else "bayes")
        self.on_grid = self.algo == "exhaustive" or (self.algo == "random" and only_choices)
        self.planned: list[Draw] = [{}] if defaults_first else []
        self.size: int = max_evals or 30
        if self.on_grid:
            available = len(self.planned) + _grid_size(space)
            self.size = available if self.algo == "exhaustive" and not max_evals else min(self.size, available)
        if self.size > MAX_TRIALS:
            raise UserError(f"The search has more than the limit of {MAX_TRIALS:,} trials. Give a smaller --max_evals.")
        if self.on_grid:
            self.planned += _grid_sample(space, self.size - len(self.planned), seed)

    def propose(self, number: int, losses: list[tuple[Draw, float]]) -> Draw:
        """The draw of trial `number`, given the draws and losses of the trials that have succeeded."""
        if number < len(self.planned):
            return self.planned[number]
        from hyperopt import JOB_STATE_DONE, Domain, hp, rand, tpe  # slow to import
        from hyperopt.fmin import generate_trials_to_calculate

        ranges = {
            key: hp.choice(key, list(range(len(each.values))))
            if each.kind == "choice"
            else getattr(hp, each.kind)(key, *each.values)
            for key, each in self.space.items()
        }
        losses = [(draw, loss) for draw, loss in losses if draw]
        trials = generate_trials_to_calculate([draw for draw, _ in losses])
        for trial, (_, loss) in zip(trials._dynamic_trials, losses, strict=True):
            trial.update(state=JOB_STATE_DONE, result={"loss": loss, "status": "ok"})
        trials.refresh()
        seed = int(np.random.SeedSequence([self.seed, number]).generate_state(1)[0])
        options: dict[str, Any] = {"n_startup_jobs": 10} if self.algo == "bayes" else {}
        suggest = tpe.suggest if self.algo == "bayes" else rand.suggest
        [trial] = suggest([len(losses)], Domain(None, ranges), trials, seed, **options)
        return {key: values[0].item() for key, values in trial["misc"]["vals"].items()}


def _grid_size(space: Space) -> int:
    if continuous := [key for key, dimension in space.items() if dimension.grid_size is None]:
        raise UserError(
            f"{continuous[0]} is a continuous range, which no grid covers. Use --algo=random or --algo=bayes."
        )
    return math.prod(dimension.grid_size or 0 for dimension in space.values())


def _grid_sample(space: Space, count: int, seed: int) -> list[Draw]:
    """Distinct points of the grid, which is never built. A larger `count` starts with the same ones."""
    generator, sizes = random.Random(seed), [dimension.grid_size or 0 for dimension in space.values()]
    points: dict[tuple[int, ...], None] = {}
    while len(points) < count:
        points[tuple(map(generator.randrange, sizes))] = None
    return [
        {key: space[key].grid_draw(position) for key, position in zip(space, point, strict=True)} for point in points
    ]
