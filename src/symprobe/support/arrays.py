"""Small operations on arrays."""

from symprobe.support.types import Bools


def first(marked: Bools) -> int | None:
    """The flat index of the first marked entry, if there is one.

    >>> import numpy as np
    >>> first(np.array([False, True, True])), first(np.array([False]))
    (1, None)
    """
    return int(marked.argmax()) if marked.any() else None
