"""Users' and items' ids. They are matched as text, and given back in the type that they came in."""

from __future__ import annotations

import sys
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from recbole_gencf.data.ids import as_text
from recbole_gencf.errors import UserError
from recbole_gencf.serving.frames import Column, column_of, text_column

# The types of id that a saved model can restore, each with the way back from its text.
_KINDS: dict[str, Callable[[str], Any]] = {
    "str": str,
    "int": int,
    "float": float,
    "bool": "True".__eq__,
    "bytes": bytes.fromhex,
    "UUID": UUID,
    "Decimal": Decimal,
    "date": date.fromisoformat,
    "datetime": pd.Timestamp,
    "Timestamp": pd.Timestamp,
}


class Vocabulary(Column):
    """Ids, and their numbers from 0. Without `given`, the ids are the `texts` themselves."""

    def __init__(self, texts: Sequence[str], given: pd.Series | None = None) -> None:
        self.texts = list(texts)
        self.numbers = dict(zip(self.texts, range(len(self.texts)), strict=True))
        self.typed = given is not None
        self._are_texts = given is None or given.reset_index(drop=True).equals(pd.Series(self.texts, dtype=str))
        super().__init__(_array(self.texts, given), self.texts if self._are_texts else None)

    def __len__(self) -> int:
        return len(self.texts)

    def find(self, texts: Iterable[str]) -> np.ndarray:
        """Each id's number, or -1."""
        return numbers_of(texts, self.numbers)

    def column(self, texts: list[str], given: list[Any] | None) -> Any:
        """Any ids, known or new, in this vocabulary's type where they fit it. A file's ids come with no `given`."""
        known = self.find(texts)
        if (known >= 0).all():
            return self.take(known)
        if given is not None and self.values.dtype == np.int64 and all(type(each) is int for each in given):
            with suppress(OverflowError):  # a new visitor's call should not wait for pandas
                return np.array(given, np.int64)
        return _array(texts, None if self._are_texts and given in (None, texts) else self._in_own_type(texts, given))

    def _in_own_type(self, texts: list[str], given: list[Any] | None) -> pd.Series | None:
        if not self.typed:
            return None
        known = self.find(texts)
        values = pd.Series(texts if given is None else given, dtype=object)
        values[known >= 0] = pd.Series(self.values.take(known[known >= 0])).to_numpy(object)
        if given is None or self.values.dtype == object or values.map(type).ne(str).all():
            with suppress(ValueError, TypeError, OverflowError):
                converted = values.astype(self.values.dtype)
                if list(map(as_text, converted)) == texts:
                    return converted
        return values.infer_objects() if values.map(type).nunique() == 1 else values

    def grown(self, texts: list[str], given: list[Any] | None) -> Vocabulary:
        """This vocabulary, followed by those of the distinct `texts` that are new to it."""
        new = (self.find(texts) < 0).nonzero()[0].tolist()
        added = [texts[place] for place in new]
        values = self._in_own_type(added, None if given is None else [given[place] for place in new])
        if values is None or not new:
            return Vocabulary(self.texts + added) if new else self
        parts = [pd.Series(self.values, dtype=self.values.dtype), values]
        if parts[0].dtype != values.dtype:  # pandas would make floats of some mixtures of integers
            parts = [part.astype(object) for part in parts]
        return Vocabulary(self.texts + added, pd.concat(parts, ignore_index=True))

    def emptied(self) -> Vocabulary:
        return Vocabulary([], pd.Series(self.values[:0]) if self.typed else None)

    def stored_type(self) -> dict[str, Any] | None:
        """What `restored` needs besides the texts, as JSON."""
        if not self.typed:
            return None
        dtype, values = str(self.values.dtype), self.values.tolist()
        if pd.api.types.is_integer_dtype(self.values.dtype) or values == self.texts:
            return {"dtype": dtype}
        return {"dtype": dtype, "values": [_spelled(value) for value in values]}

    @classmethod
    def restored(cls, texts: list[str], stored: dict[str, Any] | None) -> Vocabulary:
        if stored is None:
            return cls(texts)
        values: list[Any] = texts
        if "values" in stored:
            values = [_KINDS[kind](text) for kind, text in stored["values"]]
        elif "int" in stored["dtype"].lower():
            values = list(map(int, texts))
        given = pd.Series(values, dtype=object)
        with suppress(TypeError, ValueError, NotImplementedError):  # this pandas may lack the dtype
            given = given.astype(stored["dtype"])
        return cls(texts, given)


def numbers_of(texts: Iterable[str], numbers: Mapping[str, int]) -> np.ndarray:
    """Each text's number, or -1. An accent may be part of its letter or follow it, as macOS often writes it."""

    def respelled(text: str) -> int:
        forms = () if text.isascii() else (unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text))
        return max((numbers.get(form, -1) for form in forms), default=-1)

    return np.array([numbers[text] if text in numbers else respelled(text) for text in texts], dtype=np.int64)


def _spelled(value: Any) -> tuple[str, str]:
    value = value.item() if isinstance(value, np.generic) else value
    kind = type(value).__name__
    if kind not in _KINDS:
        warn(f"Ids of the type {kind} are saved as text.")
        return "str", as_text(value)
    return kind, value.hex() if isinstance(value, bytes) else str(value)


def _array(texts: list[str], given: pd.Series | None) -> Any:
    return text_column(texts) if given is None else column_of(given)


def is_bare(ids: Any) -> bool:
    return isinstance(ids, str | bytes) or not isinstance(ids, Iterable) or getattr(ids, "shape", None) == ()


def id_list(ids: Any) -> list[Any]:
    """One bare id counts as a list of one."""
    if isinstance(ids, pd.DataFrame) and ids.shape[1] == 1:
        ids = ids.iloc[:, 0]
    if isinstance(ids, pd.DataFrame | Mapping):
        raise UserError(f"Expected a list of ids, not a {type(ids).__name__}.")
    if hasattr(ids, "tolist"):
        ids = ids.tolist()
    return [ids] if is_bare(ids) else list(ids)


def reusable(ids: Any) -> Any:
    """A generator can be read only once."""
    return list(ids) if isinstance(ids, Iterator) else ids


def few(ids: Iterable[str]) -> str:
    names = list(dict.fromkeys(ids))
    return ", ".join(repr(name[:60]) for name in names[:5]) + (f" and {len(names) - 5:,} more" if names[5:] else "")


def warn_about(texts: Sequence[str], chosen: np.ndarray, what: str) -> None:
    """Name those of `texts` for which `chosen` is true, if there are any."""
    if chosen.any():
        warn(f"{what}: {few(texts[place] for place in chosen.nonzero()[0])}.")


def warn(message: str) -> None:
    """Point at the caller's line, however deep in this package the warning arises."""
    level = 1
    while sys._getframe(level).f_globals.get("__name__", "").startswith("recbole_gencf."):
        level += 1
    warnings.warn(message, stacklevel=level + 1)
