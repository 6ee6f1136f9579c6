"""Notes that repeat each other, merged."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from symprobe.report.wording import joined

SOURCE = "\0"
PARTICULARS = re.compile(r"'[^']*'(, '[^']*')*|/\S+|\d[\d,.]*")
MOST_ALIKE = 3


class Note(NamedTuple):
    """`others` say the same of other layers, steps or counts."""

    text: str
    others: Sequence[str] = ()


def merged(notes: Sequence[str], sources: Collection[str]) -> list[Note]:
    """One note for all the sources that it is true of, and the first of many that are alike.

    >>> merged(["a lacks 2 states.", "b lacks 2 states."], ["a", "b"])[0].text
    'Each of a and b lacks 2 states.'
    """
    about: dict[str, list[str]] = defaultdict(list)
    longest_first = sorted(sources, key=len, reverse=True)
    for note in dict.fromkeys(notes):
        name = next((s for s in longest_first if note.startswith((f"{s} ", f"{s}:"))), "")
        about[SOURCE + note.removeprefix(name) if name else note].append(name)

    alike: dict[str, list[str]] = defaultdict(list)
    for pattern, names in about.items():
        subject = names[0] if len(names) == 1 else f"Each of {joined(names, most=len(names))}"
        alike[PARTICULARS.sub("#", pattern)].append(pattern.replace(SOURCE, subject, 1))

    kept = []
    for first, *others in alike.values():
        if len(others) < MOST_ALIKE:
            kept += [Note(text) for text in (first, *others)]
        else:
            kept.append(Note(first, others))
    return kept
