"""The one exception for mistakes that a user can fix."""

import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from zipfile import BadZipFile

TORCH_OUT_OF_MEMORY = re.compile("can't allocate memory|not enough memory|out of memory")
# What libraries raise on a file that is missing, cut short or of another format.
DAMAGE = (OSError, EOFError, ValueError, TypeError, LookupError, NotImplementedError)


class SymprobeError(ValueError):
    """Bad input. The message names the cause and, where there is one, the fix."""


class OutOfMemory(SymprobeError, MemoryError):
    """A job that is too large for this machine."""


@contextmanager
def within_memory() -> Iterator[None]:
    """Turns NumPy's and torch's ways of running out of memory into one. Also a decorator."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        is_memory = isinstance(error, MemoryError) or TORCH_OUT_OF_MEMORY.search(str(error))
        if isinstance(error, SymprobeError) or not is_memory:
            raise
        raise OutOfMemory(
            "There is not enough memory. Use a machine with more, or a smaller job: for probe, a "
            "lower --max-states or fewer --layers."
        ) from error


@contextmanager
def reading(path: object, *others: type[Exception]) -> Iterator[None]:
    """Turns a library's complaint about a file into ours."""
    damage: tuple[type[Exception], ...] = (*DAMAGE, zlib.error, BadZipFile, *others)
    try:
        yield
    except SymprobeError:
        raise
    except damage as error:
        raise SymprobeError(f"Could not read {path}: {str(error).rstrip('.')}.") from error


def listing(items: Iterable[object], most: int = 6) -> str:
    """Quote the first few items for a message.

    >>> listing("abc", most=2)
    "'a', 'b' and 1 more"
    """
    names = [repr(str(item)) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
