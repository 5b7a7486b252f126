"""Which point of a space to try next. Each proposal follows from the seed and the trials so far, so searches resume."""

from typing import Any

import numpy as np

from recbole_gencf.errors import needs_extra
from recbole_gencf.tuning.space import Space, grid

Draw = dict[str, float]


class Search:
    def __init__(self, space: Space, algo: str | None, max_evals: int | None, seed: int) -> None:
        only_choices = all(dimension.kind == "choice" for dimension in space.values())
        self.space, self.seed = space, seed
        self.algo = algo or ("exhaustive" if only_choices else "bayes")
        self.grid = grid(space) if self.algo == "exhaustive" or (self.algo == "random" and only_choices) else None
        if self.grid is None:
            with needs_extra("tune"):
                import hyperopt  # noqa: F401
            self.size = max_evals or 30
        else:  # shuffled, so that part of a grid is a fair sample of it
            self.grid = [self.grid[index] for index in np.random.default_rng(seed).permutation(len(self.grid))]
            self.size = min(max_evals or (len(self.grid) if self.algo == "exhaustive" else 30), len(self.grid))

    def propose(self, number: int, losses: list[tuple[Draw, float]]) -> Draw:
        """The draw of trial `number`, given the draws and losses of the trials that have succeeded."""
        if self.grid is not None:
            return self.grid[number]
        from hyperopt import JOB_STATE_DONE, Domain, hp, rand, tpe
        from hyperopt.fmin import generate_trials_to_calculate

        ranges = {
            key: hp.choice(key, list(range(len(each.values))))
            if each.kind == "choice"
            else getattr(hp, each.kind)(key, *each.values)
            for key, each in self.space.items()
        }
        trials = generate_trials_to_calculate([draw for draw, _ in losses])
        for trial, (_, loss) in zip(trials._dynamic_trials, losses, strict=True):
            trial.update(state=JOB_STATE_DONE, result={"loss": loss, "status": "ok"})
        trials.refresh()
        seed = int(np.random.SeedSequence([self.seed, number]).generate_state(1)[0])
        options: dict[str, Any] = {"n_startup_jobs": 10} if self.algo == "bayes" else {}
        suggest = tpe.suggest if self.algo == "bayes" else rand.suggest
        [trial] = suggest([len(losses)], Domain(None, ranges), trials, seed, **options)
        return {key: values[0].item() for key, values in trial["misc"]["vals"].items()}
