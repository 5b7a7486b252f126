"""Running inside someone else's program: a notebook, a service, or the command line."""

import logging
import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

PACKAGE_LOG = logging.getLogger("recbole_gencf")


@contextmanager
def isolated(level: int = logging.INFO) -> Iterator[None]:
    """Show our notes from `level` up, and leave the caller's logging, warnings and random numbers as they were."""
    with _notes_shown(level), _generators_kept(), warnings.catch_warnings(), torch.inference_mode(False):
        warnings.filterwarnings("ignore", module=r"recbole\.")  # its use of deprecated calls, which users cannot mend
        warnings.filterwarnings("ignore", "IProgress not found")  # a notebook with no widgets gets a bar in text
        # Only the outermost autocast empties the cache, so enable_amp would train against the first step's weights.
        with torch.enable_grad(), torch.autocast("cpu", enabled=False, cache_enabled=False), _out_of_memory_as_such():
            yield


@contextmanager
def _out_of_memory_as_such() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, torch.cuda.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise MemoryError("Lower train_batch_size, eval_batch_size or the model's width.") from error
        raise


@contextmanager
def _notes_shown(level: int) -> Iterator[None]:
    """A program that has set up logging keeps its own handlers and levels."""
    root, handler, before = logging.getLogger(), logging.StreamHandler(), PACKAGE_LOG.level
    handler.addFilter(lambda record: record.name.startswith(PACKAGE_LOG.name) or record.levelno >= logging.ERROR)
    if not PACKAGE_LOG.hasHandlers():
        root.addHandler(handler)
        PACKAGE_LOG.setLevel(before or level)
    try:
        yield
    finally:
        root.removeHandler(handler)
        PACKAGE_LOG.setLevel(before)


@contextmanager
def _generators_kept() -> Iterator[None]:
    """RecBole seeds the global generators, and sets cuDNN's flags."""
    cudnn = torch.backends.cudnn
    python, numpy, flags = random.getstate(), np.random.get_state(), (cudnn.benchmark, cudnn.deterministic)
    try:
        with torch.random.fork_rng(range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
        cudnn.benchmark, cudnn.deterministic = flags
