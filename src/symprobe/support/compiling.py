"""Whether Numba may keep what it compiles."""

from numba import njit


def _can_cache() -> bool:
    """Numba raises if neither the installed package nor the user's home can be written to."""
    try:
        njit(cache=True)(_can_cache)
    except RuntimeError:
        return False
    return True


CAN_CACHE = _can_cache()
