"""Rows in groups that are numbered from 0. On such codes, NumPy needs no hashing or sorting."""

import numpy as np
import pandas as pd

from symprobe.support.arrays import Ints


def combined(first: Ints, *others: Ints) -> Ints:
    """A number for each combination of codes that occurs, with none left out.

    >>> combined(np.array([0, 0, 2, 0]), np.array([1, 3, 1, 1])).tolist()
    [0, 1, 2, 0]
    """
    codes = first.astype(np.int64)
    for other in others:
        width = int(other.max(initial=0)) + 1
        if (int(codes.max(initial=0)) + 1) * width > np.iinfo(np.int64).max:
            codes = pd.factorize(codes)[0]
        codes = codes * width + other
    if codes.max(initial=0) > 4 * len(codes):
        return np.asarray(pd.factorize(codes)[0])
    return np.asarray((np.bincount(codes) > 0).cumsum()[codes] - 1)


def members(groups: Ints) -> list[Ints]:
    """The rows of each group, in order.

    >>> [rows.tolist() for rows in members(np.array([1, 0, 1]))]
    [[1], [0, 2]]
    """
    sizes = np.bincount(groups)
    order = np.argsort(groups.astype(np.min_scalar_type(len(sizes))), kind="stable")
    return np.split(order, sizes.cumsum()[:-1])


def distinct_counts(codes: Ints, groups: Ints) -> Ints:
    """How many different codes each group has.

    >>> distinct_counts(np.array([5, 5, 5, 2]), np.array([0, 0, 1, 1])).tolist()
    [1, 2]
    """
    pairs = combined(groups, codes)
    group_of_pair = np.empty(pairs.max(initial=-1) + 1, np.int64)
    group_of_pair[pairs] = groups
    return np.bincount(group_of_pair)


def repeat_numbers(groups: Ints) -> Ints:
    """For each row, how many earlier rows are in its group. No group's number may be left out.

    >>> repeat_numbers(np.array([1, 0, 1])).tolist()
    [0, 0, 1]
    """
    if groups.max(initial=-1) + 1 == len(groups):
        return np.zeros(len(groups), np.int32)
    return np.asarray(pd.Series(groups).groupby(groups, sort=False).cumcount())
