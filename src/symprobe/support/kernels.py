"""Loops that Numba compiles, once there is enough work to pay for that.

Starting Numba takes half a second, and seconds more when it first compiles a function. Python
has run the same function on a small input long before.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

# The items that Python gets through, in one process, in about the time that Numba takes to start.
INTERPRETED_ITEMS = 100_000

_interpreted = 0
_helpers: list[Callable[..., Any]] = []


def helper(function: F) -> F:
    """A function that kernels in the same file call. It may not allocate."""
    _helpers.append(function)
    return function


def kernel(function: F, items: int, *, allocates: bool = False) -> F:
    """The function as it is, or compiled if its work on this many items would take too long."""
    global _interpreted
    _interpreted += items
    if _interpreted <= INTERPRETED_ITEMS:
        return function
    return cast(F, _compiled(function, allocates))


@cache
def can_cache() -> bool:
    """Numba raises if neither the installed package nor the user's home can be written to."""
    from numba import njit

    try:
        njit(cache=True)(helper)
    except RuntimeError:
        return False
    return True


@cache
def _compiled(function: Callable[..., Any], allocates: bool) -> Any:
    """Without allocation there is no reference counting, which would take most of the time."""
    from numba import extending, njit

    while _helpers:
        cast(Any, extending.register_jitable)(forceinline=True, _nrt=False)(_helpers.pop())
    return cast(Any, njit)(cache=can_cache(), _nrt=allocates)(function)
