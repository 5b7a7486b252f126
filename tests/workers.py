"""The whole suite runs in two processes of one thread each, if pytest-xdist is there. `pytest -n 0` runs it in one."""

import os

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    """Named files, and a debugger, stay in this process: a worker takes seconds to start."""
    whole_suite = config.args_source != pytest.Config.ArgsSource.ARGS and not config.option.keyword
    is_free = getattr(config.option, "numprocesses", 0) is None and not hasattr(config, "workerinput")
    if whole_suite and is_free and not config.option.usepdb and (os.cpu_count() or 1) > 1:
        config.option.numprocesses, config.option.dist = 2, "loadfile"  # a file's tests share fixtures
        os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    return (yield)
