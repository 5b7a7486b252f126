"""Keeping users' text as text, on terminals and in spreadsheets."""

import pandas as pd


def printable(text: str) -> str:
    """Control characters are spelled out, so that a terminal does not obey them."""
    return text if text.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def spreadsheet_safe(table: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run as a formula. A plain number, such as -7, is none.

    Text that starts with an apostrophe gets one more, so dropping one leading apostrophe always gives the text back.
    A table that needs none is returned itself.
    """
    for name in table.columns:
        if not pd.api.types.is_numeric_dtype(table[name]):
            text = table[name].astype("string")
            risky = text.str.match(r"\s*[-=+@]|['\t\r]", na=False) & ~text.str.fullmatch(r"-\d+(\.\d+)?", na=False)
            if risky.any():
                table = table.copy()
                table[name] = text.mask(risky, "'" + text)
    return table
