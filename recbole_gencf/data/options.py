"""What users can say about their file. Each field is also a command-line flag of the same name."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from recbole_gencf.errors import UserError, unknown

DATE_ORDERS = ("day-first", "month-first")


def _text(description: str) -> Any:
    return field(default=None, metadata={"help": description})


def _choice(description: str, *choices: str) -> Any:
    return field(default=choices[0], metadata={"help": description, "choices": choices})


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Whatever is left at its default is worked out from the file."""

    user_col: str | None = _text("the user column: its name, or its position counted from 1")
    item_col: str | None = _text("the item column: its name or position")
    rating_col: str | None = _text("the rating column: its name or position, or 'none' to leave ratings out")
    time_col: str | None = _text("the time column: its name or position, or 'none' to leave times out")
    label_col: str | None = _text("a column whose 0, 'no' or 'false' marks rows that are not likes, or 'none'")
    quantity_col: str | None = _text("a column whose numbers of 0 or less mark returns, or 'none'")
    title_col: str | None = _text("the column of item titles, or 'none'")
    format: str = _choice(
        "a text table, lines of 'user item item ...' (adjacency), or Parquet", "auto", "table", "adjacency", "parquet"
    )
    separator: str | None = _text("what stands between fields, such as ';', '::', 'tab' or 'space'")
    header: str = _choice("whether the table's first row names the columns", "auto", "yes", "no")
    quotes: str = _choice("whether double quotes enclose fields, as in CSV, or are plain text", "auto", "csv", "text")
    decimal: str = _choice("the decimal mark in numbers", "auto", "point", "comma")
    date_format: str | None = _text("how dates are written: 'day-first', 'month-first', or a strptime pattern")
    encoding: str | None = _text("the text encoding, such as cp1252 or utf-16 (default: utf-8)")
    sheet: str | None = _text("the sheet of an Excel file that has several")
    where: Sequence[str] | None = field(
        default=None,
        metadata={
            "help": "keep only the rows that pass, as in 'Quantity>0' or 'event=buy,cart'; give it once for each test",
            "action": "append",
        },
    )

    def __post_init__(self) -> None:
        for option in fields(self):
            value, choices = getattr(self, option.name), option.metadata.get("choices")
            if choices and value not in choices:
                raise unknown(f"--{option.name}", str(value), choices)
        if self.date_format not in (None, *DATE_ORDERS) and "%" not in str(self.date_format):
            raise UserError(f"--date_format is day-first, month-first or a pattern with %, not {self.date_format!r}.")
        if self.where is not None:
            where = tuple(self.where) if isinstance(self.where, list | tuple) else (self.where,)
            if not all(isinstance(each, str) for each in where):
                raise UserError("where takes a text such as 'Quantity>0', or a list of them.")
            object.__setattr__(self, "where", where)

    def column(self, role: str) -> str | None:
        """What the user said of a role's column, such as the user's or the time's."""
        given = getattr(self, f"{role}_col")
        return None if given is None else str(given)


AUTO = ReadOptions()
