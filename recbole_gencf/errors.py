"""The error that users can mend themselves, and the other ways in which a command is stopped."""

import difflib
import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from threading import current_thread, main_thread


class UserError(ValueError):
    """Bad input or settings. The command line prints the message as one line, with no traceback."""


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name most like `name`, ignoring case."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else None


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """An error for a mistyped name, with the nearest known one, or else a few of them."""
    names = list(known)
    match = nearest(name, names)
    if match:
        return UserError(f"Unknown {kind} {name!r}. Did you mean {match!r}?")
    return UserError(f"Unknown {kind} {name!r}. Known: {', '.join(names[:12])}{', ...' if len(names) > 12 else ''}.")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the import of an optional library."""
    try:
        yield
    except ImportError as error:
        raise UserError(f"{error}. Install the {extra!r} extra: in the checkout, pip install '.[{extra}]'") from error


@contextmanager
def signals_as_interrupts() -> Iterator[list[int]]:
    """Treat a request to end like Ctrl-C, so that scratch files are removed. Yields the signals that came."""
    received: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1 or number == signal.SIGINT:  # only the user may cut the cleaning up short
            raise KeyboardInterrupt

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    wanted = [number for number in numbers if signal.getsignal(number) not in (signal.SIG_IGN, None)]  # see nohup
    before = {number: signal.signal(number, interrupt) for number in wanted if current_thread() is main_thread()}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
