"""What the public calls share: their arguments become a `Request`, and they leave the caller's process as it was."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recbole_gencf.data.options import AUTO, ReadOptions
from recbole_gencf.errors import UserError

if TYPE_CHECKING:
    from recbole_gencf.training.request import ConfigFiles, Request
    from recbole_gencf.training.sources import GivenData

Place = str | PathLike[str]


@contextmanager
def in_isolation(settings: dict[str, Any]) -> Iterator[None]:
    from recbole_gencf.training.isolation import isolated

    with isolated(logging.INFO if settings.get("show_progress", True) else logging.WARNING):
        yield


def request_for(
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

    options = AUTO if data is None else take_reading_options(settings)
    return Request.of(
        command,
        model=model,
        dataset=dataset,
        config_files=config_files,
        data=given_data(data, min_rating, options),
        titles=titles,
        settings=settings,
        arguments=signature(call).parameters.keys() - {"settings"},
    )


def given_data(data: Any, min_rating: float | None, options: ReadOptions) -> GivenData | None:
    from recbole_gencf.training.sources import GivenData

    if data is None and min_rating is not None:
        raise UserError("min_rating goes with data. For a data set, give it to `import`, or set val_interval.")
    return None if data is None else GivenData.read(data, min_rating, options)


def take_reading_options(settings: dict[str, Any]) -> ReadOptions:
    """Takes them out of `settings`."""
    return ReadOptions(**{key.name: settings.pop(key.name) for key in fields(ReadOptions) if key.name in settings})


def optional_path(place: Place | None) -> Path | None:
    return None if place is None else Path(place)
