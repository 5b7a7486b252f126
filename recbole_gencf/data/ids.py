"""The one rule by which an id of any type becomes text."""

import numpy as np
import pandas as pd
import pyarrow as pa

from recbole_gencf.errors import UserError


def as_text(value: object) -> str:
    """Ids are text, with no spaces around it. 7 means "7", and so does 7.0, which pandas makes of it beside a gap."""
    if isinstance(value, str):
        return str.strip(value)
    if isinstance(value, float | np.floating) and value.is_integer():
        if abs(value) >= 2 ** (np.finfo(type(value)).nmant + 1):
            raise UserError(f"The id {value} is a float too large to keep its last digits. Load the ids as text.")
        return str(int(value))
    if isinstance(value, bytes):
        text = value.decode(errors="backslashreplace")
        return text.strip() if text.isprintable() else value.hex()
    if getattr(value, "shape", None) == () and not isinstance(value, np.generic):  # one element of a tensor
        return as_text(value.item())  # type: ignore[attr-defined]
    return str(value)


def as_texts(values: pd.Series) -> pd.Series:
    """`as_text` for a whole column, in order. A missing id becomes ""."""
    codes, texts, _ = distinct_ids(values)
    return pd.Series(texts.array.take(codes, allow_fill=True, fill_value=""), index=values.index)


def distinct_ids(values: pd.Series) -> tuple[np.ndarray, pd.Series, pd.Series]:
    """Each row's number among the distinct values (-1 for a gap), their texts, and the values as given."""
    try:
        codes, found = pd.factorize(values)
    except (TypeError, NotImplementedError) as error:
        raise UserError(f"The column {values.name!r} holds lists or records. Give one user and item a row.") from error
    given = pd.Series(found)
    if isinstance(given.dtype, pd.CategoricalDtype):
        given = given.astype(given.dtype.categories.dtype)
    if pd.api.types.is_integer_dtype(given):
        return codes, pa.array(given).cast(pa.string()).to_pandas(), given
    if pd.api.types.is_string_dtype(given) and given.dtype != object:
        return codes, given.astype(str).str.strip(), given
    return codes, pd.Series([as_text(value) for value in given.array], dtype=str), given
