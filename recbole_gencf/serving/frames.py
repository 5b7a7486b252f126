"""Results as DataFrames."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

try:
    from pandas.api.internals import create_dataframe_from_blocks
except ImportError:  # before pandas 3
    create_dataframe_from_blocks = None

_TEXT = pd.Series([], dtype=str).dtype  # plain objects before pandas 3


def frame(columns: dict[str, Any]) -> pd.DataFrame:
    """A DataFrame of these arrays. pandas' usual constructor takes longer than scoring a user does."""
    if create_dataframe_from_blocks is None:
        return pd.DataFrame(columns, copy=False)
    blocks = [
        (column[None] if isinstance(column, np.ndarray) else column, np.array([place]))
        for place, column in enumerate(columns.values())
    ]
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(blocks[0][0].shape[-1]), _header(*columns).view())


@cache
def _header(*names: str) -> pd.Index:
    return pd.Index(names)


def joined(batches: Iterable[pd.DataFrame]) -> pd.DataFrame:
    frames = list(batches)
    return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)


def column_of(series: pd.Series) -> Any:
    """The array that a DataFrame would hold: NumPy's, or one of pandas' own."""
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def text_column(texts: list[str]) -> Any:
    return np.array(texts, object) if np.dtype(object) == _TEXT else pd.array(texts, _TEXT)


def with_gaps(column: Any, places: np.ndarray) -> Any:
    """The column at `places`, with a gap for each -1. Integers stay integers."""
    values = pd.array(column) if column.dtype.kind in "iu" else column
    return pd.api.extensions.take(values, places, allow_fill=True)
