"""Results as DataFrames."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.internals import create_dataframe_from_blocks

_ARROW_TEXT = pa.large_string()
_FEW = 100


def frame(columns: dict[str, Any]) -> pd.DataFrame:
    """A DataFrame of these arrays. pandas' usual constructor takes longer than scoring a user does."""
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
    return pd.array(texts, "str")


class Column:
    """An array to take from. If it holds `texts`, a few of them make a new array sooner than pandas takes them."""

    def __init__(self, values: Any, texts: list[str] | None = None) -> None:
        self.values = values
        self._texts = texts if isinstance(values, pd.arrays.ArrowStringArray) else None

    def take(self, places: np.ndarray) -> Any:
        if self._texts is None or len(places) > _FEW:
            return self.values.take(places)
        chosen = pa.array([self._texts[place] for place in places.tolist()], _ARROW_TEXT)
        return pd.arrays.ArrowStringArray(chosen, dtype=self.values.dtype)


def with_gaps(column: Any, places: np.ndarray) -> Any:
    """The column at `places`, with a gap for each -1. Integers stay integers."""
    values = pd.array(column) if column.dtype.kind in "iu" else column
    return pd.api.extensions.take(values, places, allow_fill=True)
