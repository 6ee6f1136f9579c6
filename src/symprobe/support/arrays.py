"""The types of arrays, and small operations on them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from symprobe.support.errors import SymprobeError

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]


def as_array(values: Any) -> Array:
    """A tensor or anything like an array. What lies under a mask is missing.

    >>> as_array(np.ma.array([1, 2], mask=[False, True])).tolist()
    [1.0, nan]
    """
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        kind = float if values.dtype.kind in "biuf" else object
        return np.where(values.mask, np.nan, values.data.astype(kind))
    if hasattr(type(values), "toarray"):  # SciPy's sparse ones
        return np.asarray(values.toarray())
    try:
        return np.asarray(values.detach().cpu().double() if hasattr(values, "detach") else values)
    except ValueError as error:
        raise SymprobeError(f"An array's rows must be of one length: {error}") from error


def first(marked: Bools) -> int | None:
    """The flat index of the first marked entry, if there is one.

    >>> first(np.array([False, True, True])), first(np.array([False]))
    (1, None)
    """
    return int(marked.argmax()) if marked.any() else None


def first_members(labels: Ints) -> Ints:
    """The first index with each label, or the length of `labels` for an unused label."""
    first = np.full(labels.max() + 1, len(labels))
    np.minimum.at(first, labels, np.arange(len(labels)))
    return first
