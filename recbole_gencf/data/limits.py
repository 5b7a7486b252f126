"""How long a line or an id may be, and how far a file may unpack. Input past these is refused early."""

from collections.abc import Iterator
from typing import IO, Any

from recbole_gencf.errors import UserError

MAX_ID = 2_048  # characters
MAX_LINE = 2_000_000  # characters
MAX_COLUMNS = 2_000
UNPACKED_RATIO = 100
UNPACKED_ANYWAY = 64 * 10**6  # bytes


def whole_lines(text: IO[str], name: object) -> Iterator[str]:
    """The text in blocks of whole lines. A line past the limit is refused before the rest of it is read."""
    lines = 0
    while block := text.read(MAX_LINE):
        block += text.readline(MAX_LINE + 1)
        last = block.rfind("\n", 0, -1) + 1  # only this line can be too long: the others lie within the first read
        if len(block[last:].rstrip("\r\n")) > MAX_LINE:
            line = lines + block.count("\n", 0, last) + 1
            raise UserError(f"Line {line:,} of {name} is longer than the limit of {MAX_LINE:,} characters.")
        lines += block.count("\n")
        yield block


def check_id_lengths(ids: Any, name: object) -> None:
    """`ids` is a pandas Series or Index of text, and `name` says where it comes from."""
    if (too_long := ids.str.len() > MAX_ID).any():
        first = next(iter(ids[too_long]))
        raise UserError(f"The id {first[:40]!r}... in {name} has {len(first):,} characters. The limit is {MAX_ID:,}.")


def check_unpacked(size: int, packed: int, name: object) -> None:
    """Refuse a file of `packed` bytes that unpacks to `size` bytes, if that is far more than real data does."""
    limit = max(UNPACKED_ANYWAY, UNPACKED_RATIO * packed)
    if size > limit:
        raise UserError(
            f"{name} unpacks to more than the limit of {limit / 1e6:,.0f} MB ({UNPACKED_RATIO} times its size, and at "
            f"least {UNPACKED_ANYWAY / 1e6:.0f} MB). If you trust it, unpack it or save it as plain CSV."
        )
