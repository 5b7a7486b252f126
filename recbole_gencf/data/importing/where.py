"""`--where`: a filter on any column. A saved model carries it, so it is parsed, never evaluated as code."""

import csv
import operator
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from recbole_gencf.data.ids import as_texts
from recbole_gencf.data.importing.values import NUMBER, read_numbers, read_times
from recbole_gencf.data.notes import Notes
from recbole_gencf.data.options import AUTO, ReadOptions
from recbole_gencf.errors import UserError

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Condition:
    """Such as `Quantity>0`, `date<2024-03-01`, `event=purchase,cart` or `InvoiceNo!=C*`."""

    column: str
    sign: str
    value: str

    @classmethod
    def parse(cls, text: str) -> "Condition":
        if not (parts := re.fullmatch(r"([^<>=!]+)([<>=!]?=|[<>])([^<>=\n][^\n]*|)", text)):
            raise UserError(f"Cannot read --where={text!r}. Write it as 'Quantity>0', 'event=buy,cart' or 'shop!=B'.")
        return cls(parts[1].strip(), parts[2].replace("==", "="), parts[3].strip())

    def __str__(self) -> str:
        return self.column + self.sign + self.value

    def holds(self, values: pd.Series, is_time: bool, options: ReadOptions) -> np.ndarray:
        """A mask of the rows that pass. A gap equals the empty text, and is neither above nor below anything."""
        if self.sign not in _ORDERS:
            listed = next(csv.reader([self.value], skipinitialspace=True)) or [""]
            pattern = "|".join(re.escape(each.strip()).replace(r"\*", ".*") + r"(\.0+)?" for each in listed)
            return as_texts(values).str.fullmatch(f"({pattern})", case=False).to_numpy(bool) == (self.sign == "=")
        if not is_time and re.fullmatch(NUMBER, self.value):
            return _ORDERS[self.sign](read_numbers(values, options), float(self.value))
        try:
            (bound,) = read_times(pd.Series([self.value]), AUTO, Notes())
        except UserError as error:
            raise UserError(f"--where={str(self)!r} needs one number, or one date such as 2024-03-31.") from error
        return _ORDERS[self.sign](read_times(values, options, Notes()), bound)
