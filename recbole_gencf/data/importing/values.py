"""Ratings and times, from the ways people spell them to numbers. Each function returns an SQL expression."""

import duckdb

from recbole_gencf.data.database import Database, literal
from recbole_gencf.data.options import ReadOptions
from recbole_gencf.errors import UserError

_GAPS = "('na', 'n/a', '#n/a', 'nan', 'nat', 'null', 'none', '\\n', '-', '?')"
_NAMED_MONTHS = [
    date.replace("%b", month)
    for date in ("%d %b %Y", "%d-%b-%y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y", "%a, %d %b %Y")
    for month in ("%b", "%B")
]
# %y comes first, since %Y would take 24 for the year 24.
_DATES = {
    "day-first": [f"%d{mark}%m{mark}{year}" for mark in "/-." for year in ("%y", "%Y")] + _NAMED_MONTHS,
    "month-first": [f"%m{mark}%d{mark}{year}" for mark in "/-" for year in ("%y", "%Y")] + _NAMED_MONTHS,
}
_CLOCKS = ["", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S %z", " %H:%M:%S GMT"]
_CLOCKS += ["," + clock for clock in _CLOCKS[1:]]


def rating_sql(db: Database, options: ReadOptions) -> str:
    _clear_gaps(db, "rating")
    number = _number(db, "rating", options)
    if unread := _first_unread(db, "rating", number):
        raise UserError(f"The rating {unread} is not a number. Mend it, or see --decimal and --rating_col=none.")
    return number


def time_sql(db: Database, options: ReadOptions) -> str:
    """Seconds since 1970. A time with no zone is taken as UTC."""
    _clear_gaps(db, "timestamp")
    readings = _time_readings(db, options)
    try:
        unread = {name: _first_unread(db, "timestamp", sql) for name, sql in readings.items()}
    except duckdb.Error as error:
        raise UserError(f"Cannot use --date_format={options.date_format}: {str(error).splitlines()[0]}") from error
    fitting = [name for name in readings if not unread[name]]
    if not fitting:
        closest = max(readings, key=lambda name: db.value(f"SELECT count({readings[name]}) FROM inter"))
        raise UserError(
            f"Cannot read the time {unread[closest]}. Mend it, give a pattern such as "
            "--date_format='%d/%m/%Y %H:%M', or leave times out with --time_col=none."
        )
    if len(fitting) > 1:
        one, other = readings.values()
        if row := db.first(f"SELECT timestamp FROM inter WHERE {one} <> {other} LIMIT 1"):
            raise UserError(
                f"The date {row[0]!r} could have its day or its month first. "
                "Pass --date_format=day-first or --date_format=month-first."
            )
    db.notes.append(f"Times: read as {fitting[0] if len(fitting) == 1 else 'dates'}.")
    return readings[fitting[0]]


def _time_readings(db: Database, options: ReadOptions) -> dict[str, str]:
    """The ways in which the times might be meant, by name."""
    if options.date_format and options.date_format not in _DATES:
        return {options.date_format: f"epoch(try_strptime(timestamp, {literal(options.date_format)}))"}
    db.first("""
        CREATE TABLE sample AS
        SELECT timestamp FROM inter WHERE timestamp IS NOT NULL ORDER BY hash(rowid) LIMIT 2000""")

    def share(condition: str) -> float:
        return db.value(f"SELECT coalesce(avg(({condition})::INT), 1) FROM sample")

    for digits, pattern in ((8, "%Y%m%d"), (14, "%Y%m%d%H%M%S")):
        compact = f"epoch(try_strptime(timestamp, '{pattern}'))"
        if share(f"regexp_full_match(timestamp, '(19|20)\\d{{{digits - 2}}}') AND {compact} IS NOT NULL") == 1:
            return {"dates": compact}
    if share(r"regexp_full_match(timestamp, '-?[\d, ]*\.?\d*([eE]\+?\d+)?|\d+(\.\d{3})+(,\d+)?')") > 0.5:
        number = _number(db, "timestamp", options)
        middle = db.value(f"SELECT median({number}) FROM sample") or 0
        for unit, scale in (("nanoseconds", 1e9), ("microseconds", 1e6), ("milliseconds", 1e3)):
            if middle > 1e8 * scale:
                return {f"{unit} since 1970": f"{number} / {scale}"}
        return {"numbers": number}

    # Without the guard, the cast would read 01/02/24 as a day in the year 1.
    iso = r"CASE WHEN regexp_matches(timestamp, '^\d{4}\D') THEN epoch(TRY_CAST(timestamp AS TIMESTAMPTZ)) END"
    if share(f"{iso} IS NOT NULL") == 1:
        return {"dates": iso}
    orders = [options.date_format] if options.date_format else list(_DATES)
    return {f"dates, {order}": f"coalesce({', '.join([iso, *_date_parsers(db, order)])})" for order in orders}


def _date_parsers(db: Database, order: str) -> list[str]:
    """Only the patterns that occur in the sample, since trying all of them on every row would be slow."""
    parsers = [f"epoch(try_strptime(timestamp, '{date}{clock}'))" for date in _DATES[order] for clock in _CLOCKS]
    counts = db.first(f"SELECT {', '.join(f'count({parser})' for parser in parsers)} FROM sample")
    return [parser for parser, count in zip(parsers, counts, strict=True) if count]


def _number(db: Database, column: str, options: ReadOptions) -> str:
    decimal = options.decimal if options.decimal != "auto" else _decimal_mark(db, column)
    mark, group = (",", "[. \u00a0\u202f]") if decimal == "comma" else (".", "[, \u00a0\u202f]")
    grouped = rf"regexp_full_match({column}, '-?\d{{1,3}}({group}\d{{3}})+([{mark}]\d+)?')"
    ungrouped = f"CASE WHEN {grouped} THEN regexp_replace({column}, '{group}', '', 'g') ELSE {column} END"
    tidied = f"TRY_CAST(replace({ungrouped}, '{mark}', '.') AS DOUBLE)"
    return tidied if decimal == "comma" else f"coalesce(TRY_CAST({column} AS DOUBLE), {tidied})"


def _decimal_mark(db: Database, column: str) -> str:
    example, is_comma, is_point = db.first(rf"""
        SELECT min({column}), bool_or(regexp_matches({column}, ',(\d\d?|\d{{4,}})$|^-?(0|\d{{4,}}),|\..*[.,]')),
               bool_or(regexp_matches({column}, ',.*[.,]'))
        FROM inter WHERE TRY_CAST({column} AS DOUBLE) IS NULL
        AND regexp_full_match({column}, '[-\d., ]*(,|\.\d{{3}}\.)[\d.,]+')""")
    if example and is_comma == is_point:
        raise UserError(
            f"The comma in the {column} {example!r} could mark decimals or thousands. "
            "Pass --decimal=comma or --decimal=point."
        )
    return "comma" if is_comma else "point"


def _clear_gaps(db: Database, column: str) -> None:
    db.first(f"UPDATE inter SET {column} = NULL WHERE strlen({column}) < 5 AND lower({column}) IN {_GAPS}")
    db.note_count(db.value(f"SELECT count(*) - count({column}) FROM inter"), f"Found no {column} in {{}}.")


def _first_unread(db: Database, column: str, number: str) -> str | None:
    """The first value that `number` fails on, and where it is."""
    row = db.first(f"""
        SELECT {column}, user_id, item_id FROM inter
        WHERE {column} IS NOT NULL AND NOT coalesce(isfinite({number}), false) LIMIT 1""")
    return f"{row[0][:60]!r} (user {row[1]!r}, item {row[2]!r})" if row else None
