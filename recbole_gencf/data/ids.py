"""The one rule by which an id of any type becomes text."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

from recbole_gencf.data.limits import check_id_lengths
from recbole_gencf.data.notes import Notes
from recbole_gencf.errors import UserError

ESCAPED_BYTE = r"\\x[89a-f][0-9a-f]"
_GAP = r"nan|NaN|NA|N/A|#N/A|NULL|null|None|\\N"
_SUSPECTS = {
    f"^(?:{_GAP})$": "Kept {} such as {example} as written. If that marks a gap, pass --where='COLUMN!=THAT'.",
    ESCAPED_BYTE: "Kept bytes that are not valid text as \\xNN in {}, as in {example}. "
    "To read them as letters, pass the file's encoding, such as --encoding=cp1252.",
    r"^\d+\.0$|^\d[.,]\d+[eE]\+\d+$": "Kept {} such as {example} as written. "
    "A spreadsheet may have rewritten them as numbers: if so, export the ids as text.",
}


def as_text(value: object) -> str:
    """Ids are text, with no spaces around it. 7 means "7", and so does 7.0, which pandas makes of it beside a gap."""
    if isinstance(value, str):
        return str.strip(value)
    if isinstance(value, float | np.floating) and float(value).is_integer():
        if abs(value) >= 2 ** (np.finfo(type(value)).nmant + 1):
            raise UserError(f"The id {value} is a float too large to keep its last digits. Load the ids as text.")
        return str(int(value))
    if isinstance(value, Decimal) and value.is_finite() and value == value.to_integral_value():
        return f"{value.to_integral_value():f}"
    if isinstance(value, bytes):
        text = value.decode(errors="backslashreplace")
        return text.strip() if text.isprintable() else value.hex()
    if getattr(value, "shape", None) == () and not isinstance(value, np.generic):  # one element of a tensor
        return as_text(value.item())  # type: ignore[attr-defined]
    return str(value)


def as_texts(values: pd.Series) -> pd.Series:
    """`as_text` for a whole column, in order. A missing id becomes ""."""
    codes, texts, _ = _distinct(values)
    return _spread(texts, codes).set_axis(values.index)


def checked_ids(values: pd.Series, source: str, notes: Notes, from_file: bool) -> tuple[pd.Series, pd.Series]:
    """`as_texts` for a column of events, and each text -> the id as given. Refuses what cannot be an id."""
    codes, texts, given = _distinct(values)
    if not pd.api.types.is_numeric_dtype(given):
        _check_storable(texts, source)
    if from_file:
        texts = given = _as_written(texts, given, notes)
    index = pd.Index(texts)
    first = ~index.duplicated() & (index != "")
    return _spread(texts, codes), pd.Series(given.array[first], index[first], dtype=given.dtype)


def _check_storable(texts: pd.Series, source: str) -> None:
    check_id_lengths(texts, source)
    if (broken := texts.str.contains(r"[\t\r\n\x00]")).any():
        raise UserError(
            f"The id {texts[broken].iloc[0][:60]!r} holds a tab, a line break or a NUL, which an atomic file cannot "
            "store. Mend it or, if a stray quote is the cause, pass --quotes=text."
        )


def _as_written(texts: pd.Series, given: pd.Series, notes: Notes) -> pd.Series:
    """Undo, or point out, what programs do to ids when they write a file."""
    if pd.api.types.is_string_dtype(given):
        notes.add_count((given.str.len() > texts.str.len()).sum(), "Removed the spaces around {}.", "id")
    filled = texts[~texts.str.fullmatch(f"({_GAP})?")]
    if len(filled) and filled.str.fullmatch(r"\[.*\]|\{.*:.*\}").all():
        raise UserError(f"The ids would be lists or records, as {filled.iloc[0][:60]!r}. Give one user and item a row.")
    floats = filled[filled.str.endswith(".0") | filled.str.endswith(".00")]
    if len(floats) and filled.str.fullmatch(r"-?(0|[1-9]\d*)(\.0+)?").all():  # one gap makes pandas write numbers so
        notes.append(f"Read ids such as {floats.iloc[0]} as whole numbers.")
        return texts.str.replace(rf"\.0+$|^({_GAP})$", "", regex=True)
    for pattern, advice in _SUSPECTS.items():
        if len(found := texts[texts.str.contains(pattern)]):
            notes.add_count(len(found), advice.format("{}", example=repr(found.iloc[0])), "id")
    return texts


def _spread(texts: pd.Series, codes: np.ndarray) -> pd.Series:
    return pd.Series(texts.array.take(codes, allow_fill=True, fill_value=""), dtype=texts.dtype)


def _distinct(values: pd.Series) -> tuple[np.ndarray, pd.Series, pd.Series]:
    """Each row's number among the distinct values (-1 for a gap), their texts, and the values as given."""
    try:
        codes, found = pd.factorize(values)
    except (TypeError, NotImplementedError) as error:
        raise UserError(f"The column {values.name!r} holds lists or records. Give one user and item a row.") from error
    given = pd.Series(found, dtype=found.dtype)
    if isinstance(given.dtype, pd.CategoricalDtype):
        given = given.astype(given.dtype.categories.dtype)
    if pd.api.types.is_integer_dtype(given):
        return codes, pa.array(given).cast(pa.string()).to_pandas(), given
    if pd.api.types.is_string_dtype(given) and given.dtype != object:
        return codes, given.astype(str).str.strip(), given
    texts = [as_text(value).encode(errors="backslashreplace").decode() for value in given.array]  # a lone surrogate
    return codes, pd.Series(texts, dtype=str), given
