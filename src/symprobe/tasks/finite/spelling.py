"""Misspelt states, which would silently become terminal or unreachable ones."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from unicodedata import normalize

from symprobe.support.tables import Table
from symprobe.support.tables.cells import spelling
from symprobe.support.types import Bools

MIN_LETTERS = 4  # in a name in which one letter more or less looks like a slip


def check_spelling(table: Table, state: Sequence[str], successor: Sequence[str]) -> None:
    """Refuse a name that differs from another only in case or form."""
    acting, entered = set(state), set(successor)
    for names, others, plain, problem in (
        (successor, acting, spelling, "has no rows, so it would be terminal"),
        (state, entered, _plain, "is never entered"),
    ):
        # Of two spellings that are both only starts, or only ends, the rarer is named.
        usual = [name for name, _ in Counter(names).most_common()]
        spellings = {plain(name): name for name in [*reversed(usual), *others]}
        odd = {name: spellings[plain(name)] for name in usual if name not in others}
        for row, name in enumerate(names):
            if (twin := odd.get(name, name)) != name:
                raise table.error(
                    row,
                    f"the state {name!r} {problem}, but it looks like {twin!r}. Spell them alike "
                    "if they are one state, or else rename one.",
                )


def _plain(name: str) -> str:
    """
    >>> [_plain(name) for name in ("Home.", "G")]
    ['home', 'G']
    """
    return normalize("NFKC", name).casefold().removesuffix(".") if len(name) > 1 else name


def check_typos(
    table: Table, state: Sequence[str], successor: Sequence[str], goes_on: Bools
) -> None:
    """Refuse a state without rows that is one letter away from a state with rows.

    It takes a second sign too: nothing enters the other state, or the row says that the episode
    `goes_on`.
    """
    acting, entered = set(state), set(successor)
    if not (ends := {name for name in entered - acting if _is_word(name)}):
        return
    by_stump = defaultdict(list)
    for name in filter(_is_word, sorted(acting)):
        for stump in _stumps(name):
            by_stump[stump].append(name)
    twins = {
        name: [twin for stump in _stumps(name) for twin in by_stump[stump] if _slip(name, twin)]
        for name in ends
    }
    for row, name in enumerate(successor):
        for twin in twins.get(name, ()):
            if goes_on[row] or twin not in entered:
                raise table.error(
                    row,
                    f"the state {name!r} has no rows, so it would be terminal, but it looks like "
                    f"{twin!r}. Spell them alike if they are one state, or else rename one.",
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
