"""The one way in which RecBole's functions are replaced."""

from collections.abc import Callable
from functools import wraps
from typing import Any


def around(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Replace `owner.name` with `wrapper(stock, ...)`. Doing so again wraps the stock function, not the wrapper."""
    current = getattr(owner, name)
    stock = getattr(current, "gencf_stock", current)

    @wraps(stock)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(stock, *args, **kwargs)

    wrapped.gencf_stock = stock  # type: ignore[attr-defined]
    setattr(owner, name, wrapped)
