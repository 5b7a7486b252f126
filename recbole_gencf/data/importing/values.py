"""Ratings, times, labels and quantities, from the ways people spell them to numbers."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_gencf.data.importing.columns import KINDS_OF_EVENT, plain
from recbole_gencf.data.notes import Notes
from recbole_gencf.data.options import AUTO, DATE_ORDERS, ReadOptions
from recbole_gencf.errors import UserError

_GAPS = ["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "-", "?"]
_UNDONE = "(return|refund|cancell?)(ed)?|disliked?|remove.?from.?cart"
_NO = r"f(alse)?|no?|neg(ative)?|\D*0[0.,]*\D*|\D*[-" "\u2212" r"(]\D*[\d.,]+\D*|[\d.,]+-"
NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_TIME = (
    r"^(?P<day>.*?)(?:[ T,]+(?P<clock>\d\d?:\d\d)(?::(?P<seconds>[0-6]\d(?:[.,]\d+)?))?"
    r"(?P<half>\s?[AaPp][Mm])? ?(?:Z|UTC|GMT)?(?P<zone> ?[-+]\d\d?(?::?\d\d)?)?(?P<year> \d{4})?)?$"
)
_DATE = r"\d[-/.]\d\d?[-/.]\d"
_DAY_AND_MONTH = r"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d+)"
_DAY = 86_400  # seconds
_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")


def read_numbers(values: pd.Series, options: ReadOptions, flags: str = "--decimal") -> np.ndarray:
    if (numbers := _plain_numbers(values)) is not None:
        return numbers
    codes, texts = _spellings(values)
    return _spread(_numbers(texts, options), codes, texts, f"as a number. Mend it, or see {flags}")


def read_marks(values: pd.Series, is_guessed_label: bool, notes: Notes) -> np.ndarray:
    """Labels or quantities, of which 0 or less marks a row that is no like. Of `$1,200` or `yes` the sign is kept."""
    name = plain(str(values.name))
    is_kind = is_guessed_label and any(re.fullmatch(pattern, name) for pattern in KINDS_OF_EVENT)
    if is_kind or (numbers := _plain_numbers(values)) is None:
        codes, texts = _spellings(values)
        is_no = texts.str.fullmatch(_UNDONE if is_kind else f"{_UNDONE}|{_NO}", case=False, na=False)
        signs = np.select([texts.isna() | texts.str.contains(_DATE, na=False), is_no], [np.nan, 0], 1)
        numbers = np.append(signs if is_kind else pd.Series(_as_floats(texts)).fillna(pd.Series(signs)), np.nan)[codes]
        if is_kind and len(kinds := texts[signs == 1].str[:40].tolist()) > 1:
            notes.append(f"{values.name!r} has {str(kinds[:8])[1:-1]}, which count alike. --where picks among them.")
    if is_guessed_label and not np.isin(numbers[~np.isnan(numbers)], [-1, 0, 1]).all():
        return np.full(len(numbers), np.nan)  # classes or counts, such as a review's likes
    return np.where(numbers > 0, 0.0, 1.0) if re.fullmatch(f"(is)?({_UNDONE})", name) else numbers


def read_times(values: pd.Series, options: ReadOptions, notes: Notes) -> np.ndarray:
    """Seconds since 1970. A time with no zone is taken as UTC."""
    pattern = None if options.date_format in DATE_ORDERS else options.date_format
    values = values.dt.to_timestamp() if isinstance(values.dtype, pd.PeriodDtype) else values
    if pd.api.types.is_datetime64_any_dtype(values):
        return _seconds(values)
    if not pattern and (numbers := _plain_numbers(values)) is not None:
        return _numbers_as_times(numbers, values.name, notes)
    for zone in (None, "UTC") if not pattern and pd.api.types.is_string_dtype(values) else ():
        if (moments := _cast(values, pa.timestamp("us", zone))) is not None:
            return _seconds(moments)
    codes, texts = _spellings(values)
    advice = "as a time. Mend it, give a pattern such as --date_format='%d/%m/%Y %H:%M', or pass --time_col=none"
    are_numbers = texts.dropna()[:1000].str.fullmatch(r"-?[\d,\s]*\.?\d*([eE]\+?\d+)?|\d+(\.\d{3})+(,\d+)?")
    if not pattern and 2 * are_numbers.sum() >= len(are_numbers):
        return _numbers_as_times(_spread(_numbers(texts, options), codes, texts, advice), values.name, notes)
    return _spread(_seconds(texts, pattern) if pattern else _dates(texts, options), codes, texts, advice)


def with_clock(times: np.ndarray, clocks: pd.Series) -> np.ndarray:
    """Add the times of day, if `times` are whole days."""
    if (times % _DAY > 0).any():
        return times
    texts = clocks.astype("string[pyarrow]").str.strip()
    texts = "1970-01-01 " + texts.where(texts.str.match(r"\d\d?:\d\d", na=False), "00:00")
    return times + read_times(texts.rename(clocks.name), AUTO, Notes())


def _cast(values: pd.Series, kind: pa.DataType) -> pd.Series | None:
    """The column as numbers or times, if it has them only as programs write them. This is many times faster."""
    with suppress(pa.ArrowException, OverflowError):
        column = pa.array(values, from_pandas=True)
        column = column.cast(pa.string()) if column.type == pa.float32() else column  # 4.1 stays 4.1
        column[:100].cast(kind, safe=False)  # failing is slow
        return column.cast(kind, safe=False).to_pandas()
    return None


def _plain_numbers(values: pd.Series) -> np.ndarray | None:
    numbers = _cast(values, pa.float64())
    return None if numbers is None or np.isinf(numbers).any() else numbers.to_numpy()


def _spellings(values: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each row's number among the distinct texts, and those texts, of which `NA` and its like are missing."""
    codes, distinct = pd.factorize(values.astype("string[pyarrow]"))
    texts = pd.Series(distinct, name=values.name).str.normalize("NFKC").str.strip()  # full-width digits, thin spaces
    return codes, texts.mask(texts.str.lower().isin(_GAPS))


def _spread(read: np.ndarray, codes: np.ndarray, texts: pd.Series, advice: str) -> np.ndarray:
    """The value of each row, from that of each distinct text. The first that could not be read is refused."""
    if len(unread := texts[texts.notna() & ~np.isfinite(read)]):
        raise UserError(f"Cannot read {unread.iloc[0][:60]!r} in the column {texts.name!r} {advice}.")
    return np.append(read, np.nan)[codes]


def _as_floats(texts: pd.Series) -> np.ndarray:
    return np.asarray(pa.array(texts.where(texts.str.fullmatch(NUMBER, na=False))).cast(pa.float64()))


def _numbers(texts: pd.Series, options: ReadOptions) -> np.ndarray:
    """Numbers with a decimal comma, or with marks between the thousands."""
    is_comma = options.decimal == "comma"
    marked = texts[texts.str.fullmatch(r"[-\d., ]*(,|\.\d{3}\.)[\d.,]+([eE][-+]?\d+)?", na=False)]
    if options.decimal == "auto" and len(marked):
        is_comma = marked.str.contains(r",(?:\d\d?|\d{4,})$|^-?(?:0|\d{4,}),|\..*[.,]|[eE]").any()
        if is_comma == marked.str.contains(",.*[.,]").any():
            raise UserError(
                f"The comma in {marked.iloc[0]!r}, in the column {texts.name!r}, could mark decimals or thousands. "
                "Pass --decimal=comma or --decimal=point."
            )
    mark, group = (",", "[. ']") if is_comma else (".", "[, ']")
    grouped = texts.str.fullmatch(rf"-?\d{{1,3}}({group}\d{{3}})+([{mark}]\d+)?", na=False)
    return _as_floats(texts.mask(grouped, texts.str.replace(group, "", regex=True)).str.replace(mark, "."))


def _numbers_as_times(numbers: np.ndarray, column: object, notes: Notes) -> np.ndarray:
    known = numbers[~np.isnan(numbers)]
    middle = np.median(known) if len(known) else 0
    for scale, pattern in ((1e4, "%Y%m%d"), (1e10, "%Y%m%d%H%M%S")):
        if len(known) and known.min() >= 1900 * scale and known.max() < 2100 * scale and (known % 1 == 0).all():
            seconds = _seconds(pd.Series(numbers, dtype="Int64").astype("string"), pattern)
            if np.isfinite(seconds).sum() == len(known):
                return seconds
    if 30_000 < middle < 60_000 and "date" in str(column).lower():
        notes.append("Times: read as a spreadsheet's numbers of days.")
        return np.round((numbers - 25_569) * _DAY, 3)
    for unit, scale in (("nanoseconds", 1e9), ("microseconds", 1e6), ("milliseconds", 1e3)):
        if middle > 1e8 * scale:
            notes.append(f"Times: read as {unit} since 1970.")
            return numbers / scale
    return numbers


def _seconds(times: pd.Series, pattern: str = "mixed") -> np.ndarray:
    """The one call that reads dates. What it cannot read is NaN."""
    try:
        moments = pd.to_datetime(times, format=pattern, utc=True, errors="coerce", cache=False)
    except ValueError as error:
        raise UserError(f"Cannot use --date_format={pattern}: {error}") from error
    return (moments - _EPOCH).dt.total_seconds().to_numpy(float, na_value=np.nan)


def _dates(texts: pd.Series, options: ReadOptions) -> np.ndarray:
    """Days and minutes are read apart: millions of times have only thousands of each, so any spelling is fast."""
    parts = pc.extract_regex(pa.array(texts), _TIME).flatten()
    day, clock, seconds, half, offset, year = (pd.Series(part, dtype="string[pyarrow]") for part in parts)
    day_of_row, days = pd.factorize(day + year, use_na_sentinel=False)
    clock_of_row, clocks = pd.factorize(clock + half + offset, use_na_sentinel=False)
    days = _month_first(pd.Series(days).where(days.str.len().fillna(0) < 100), options)
    days = days.where(
        days.str.contains(r"\w[^\w:]+\w+[^\w:]+\d|^\d{8}", na=False)
    )  # the library would fill in missing parts
    minutes = _seconds(days)[day_of_row] + _seconds(("1970-01-01 " + pd.Series(clocks)).str.strip())[clock_of_row]
    return minutes + _as_floats("0" + seconds.str.replace(",", "."))


def _month_first(days: pd.Series, options: ReadOptions) -> pd.Series:
    """One order for the whole column. The library would choose it afresh for each date, and never ask."""
    first, second, third = (column.astype(float) for _, column in days.str.extract(_DAY_AND_MONTH).items())
    order = options.date_format or ("month-first" if (second > 12).any() else None)
    if order is None and ((first > 12).any() or days.str.match(r"\d\d?\.").any()):
        order = "day-first"
        if third.max() <= 31 and third.nunique() > first.nunique():  # years change more slowly than days
            raise UserError(
                f"The date {days[first.notna()].iloc[0]!r} could have its day or its year first. "
                "Pass --date_format=day-first, or a pattern such as --date_format='%y-%m-%d'."
            )
    if order is None and (unclear := first.notna() & (first != second)).any():
        raise UserError(
            f"The date {days[unclear].iloc[0]!r} could have its day or its month first. "
            "Pass --date_format=day-first or --date_format=month-first."
        )
    month, swap = (second, r"\2/\1/\3") if order == "day-first" else (first, r"\1/\2/\3")
    return days.str.replace(_DAY_AND_MONTH, swap, regex=True).mask(month > 12)
