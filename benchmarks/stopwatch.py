"""Timing the stages of a real command from outside, by wrapping the methods that do them."""

import itertools
import resource
import statistics
import sys
import time

import wrapt


class Trained(Exception):
    """Ends a run before its test."""


def now():
    """The time, once the GPU has caught up."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds(call, repeats=1):
    """The median time of `call`."""
    times = []
    for _ in range(repeats):
        start = now()
        call()
        times.append(now() - start)
    return statistics.median(times)


def peak_gb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6 / 1.024)


class Stopwatch:
    def __init__(self):
        self.started, self.imported = now(), None
        self.laps, self.model = {}, None
        self._running, self._share = False, 1

    def _watch(self, owner, method, stage):
        """A call from inside another stage counts toward that one."""

        def timed(call, instance, args, kwargs):
            if self._running:
                return call(*args, **kwargs)
            start, self._running, self._share = now(), True, 1
            if stage == "build" and self.model is None:
                self.laps["data"], self.model = [start - self.imported], instance
            try:
                return call(*args, **kwargs)
            finally:
                self._running = False
                self.laps.setdefault(stage, []).append((now() - start) / self._share)

        wrapt.wrap_function_wrapper(owner, method, timed)

    def training(self, model, batches=None, test=True):
        """With `batches`, only so many of each loader's are run, and their time is scaled up to all."""
        from recbole.data.dataloader import AbstractDataLoader
        from recbole.trainer import Trainer
        from recbole.utils import get_model

        from recbole_gencf.core.guidance import Guided
        from recbole_gencf.host.model_trainers import GenCFTrainer
        from recbole_gencf.serving.model import TrainedModel

        self._watch(get_model(model), "__init__", "build")
        self._watch(Guided, "finish", "guide")
        self._watch(TrainedModel, "save", "write")
        for trainer in (Trainer, GenCFTrainer):
            self._watch(trainer, "_train_epoch", "epoch")
            self._watch(trainer, "_valid_epoch", "validation")
            self._watch(trainer, "_save_checkpoint", "write")
            self._watch(trainer, "evaluate", "test")
            if not test:
                wrapt.wrap_function_wrapper(trainer, "evaluate", self._only_to_validate)

        def first_batches(stock, loader, args, kwargs):
            self._share = min(1, batches * loader.step / loader.sample_size)
            return itertools.islice(stock(), batches)

        if batches:
            wrapt.wrap_function_wrapper(AbstractDataLoader, "__iter__", first_batches)
        self.imported = now()

    def _only_to_validate(self, evaluate, trainer, args, kwargs):
        if not self._running:
            raise Trained
        return evaluate(*args, **kwargs)

    def recommending(self):
        from recbole_gencf.core.scorer import Scorer
        from recbole_gencf.serving import model, ranking

        self._watch(model, "read_folder", "load")
        self._watch(Scorer, "__call__", "rank")
        self._watch(ranking, "top_k", "rank")
        self.imported = now()

    def stages(self):
        """An epoch and a validation are medians, and the other stages sums."""
        stages = {"import": (self.imported or self.started) - self.started}
        for stage, laps in self.laps.items():
            stages[stage] = statistics.median_low(laps) if stage in ("epoch", "validation") else sum(laps)
        return stages | {"peak GB": peak_gb()}
