"""The one exception for mistakes that a user can fix."""

from collections.abc import Iterable


class SymprobeError(ValueError):
    """Bad input. The message names the cause and, where there is one, the fix."""


def listing(items: Iterable[object], most: int = 6) -> str:
    """Quote the first few items for a message.

    >>> listing("abc", most=2)
    "'a', 'b' and 1 more"
    """
    names = [repr(str(item)) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
