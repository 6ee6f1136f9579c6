"""Misspelt states, which would silently become terminal or unreachable ones."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from unicodedata import normalize

import numpy as np

from symprobe.support.tables import Table
from symprobe.support.tables.cells import spelling
from symprobe.support.types import Bools, Ints

MIN_LETTERS = 4  # in a name in which one letter more or less looks like a slip


def check_spelling(table: Table, names: Sequence[str], state: Ints, successor: Ints) -> None:
    """Refuse a name that differs from another only in case or form. The rows index `names`."""
    for own, others, plain, problem in (
        (successor, state, spelling, "has no rows, so it would be terminal"),
        (state, successor, _plain, "is never entered"),
    ):
        counts, known = np.bincount(own, minlength=len(names)), _occurs(others, names)
        lone = np.flatnonzero((counts > 0) & ~known)
        if not len(lone):
            continue
        # Of two spellings that are both only starts, or only ends, the rarer is named.
        lone = lone[np.argsort(-counts[lone], kind="stable")]
        forms = {
            code: plain(names[code])
            for code in [*lone[::-1].tolist(), *np.flatnonzero(known).tolist()]
        }
        usual = {form: code for code, form in forms.items()}
        if odd := [code for code in lone.tolist() if usual[forms[code]] != code]:
            row = int(np.isin(own, odd).argmax())
            name, twin = names[own[row]], names[usual[forms[own[row]]]]
            raise table.error(
                row,
                f"the state {name!r} {problem}, but it looks like {twin!r}. Spell them alike "
                "if they are one state, or else rename one.",
            )


def _occurs(codes: Ints, names: Sequence[str]) -> Bools:
    return np.bincount(codes, minlength=len(names)) > 0


def _plain(name: str) -> str:
    """
    >>> [_plain(name) for name in ("Home.", "G")]
    ['home', 'G']
    """
    return normalize("NFKC", name).casefold().removesuffix(".") if len(name) > 1 else name


def check_typos(
    table: Table, names: Sequence[str], state: Ints, successor: Ints, goes_on: Bools
) -> None:
    """Refuse a state without rows that is one letter away from a state with rows.

    It takes a second sign too: nothing enters the other state, or the row says that the episode
    `goes_on`.
    """
    acting, entered = _occurs(state, names), _occurs(successor, names)
    ends = [end for end in np.flatnonzero(entered & ~acting).tolist() if _is_word(names[end])]
    if not ends:
        return
    ends_by_stump = defaultdict(list)
    for end in ends:
        for stump in _stumps(names[end]):
            ends_by_stump[stump].append(end)
    continued = _occurs(successor[goes_on], names)
    twins: dict[int, int] = {}
    for twin in np.flatnonzero(acting if continued[ends].any() else acting & ~entered).tolist():
        for stump in _stumps(names[twin]):
            for end in ends_by_stump.get(stump, ()):
                is_suspect = continued[end] or not entered[twin]
                if is_suspect and _is_word(names[twin]) and _slip(names[end], names[twin]):
                    twins.setdefault(end, twin)
    if twins:
        end, twin = next(iter(twins.items()))
        raise table.error(
            int(((successor == end) & (goes_on | ~entered[twin])).argmax()),
            f"the state {names[end]!r} has no rows, so it would be terminal, but it looks like "
            f"{names[twin]!r}. Spell them alike if they are one state, or else rename one.",
        )


def _is_word(name: str) -> bool:
    return sum(map(str.isalpha, name)) >= MIN_LETTERS


def _stumps(name: str) -> Iterator[str]:
    """Two names share one if a letter was added, dropped, changed or swapped with the next."""
    yield name
    yield from (name[:at] + name[at + 1 :] for at in range(len(name)))


def _slip(name: str, other: str) -> bool:
    """Not if they are told apart on purpose: by a number, or by a letter that stands for one.

    >>> [_slip(*pair) for pair in [("celar", "cellar"), ("room1", "room2"), ("armA", "armB")]]
    [True, False, False]
    """
    label = r"\d+|(?<![A-Za-z])[A-Za-z](?![A-Za-z])|(?<=[a-z])[A-Z](?![a-z])"
    ours, theirs = (re.sub(r"[\W_]", "", re.sub(label, "", own)) for own in (name, other))
    return ours != theirs
