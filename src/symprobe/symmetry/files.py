"""Generators as a table: `symmetries.csv`, which `--generators` takes."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from gymnasium import spaces

from symprobe.support.arrays import first
from symprobe.support.errors import SymprobeError
from symprobe.support.tables import Table, read_table
from symprobe.symmetry.generator import (
    ActionPermutation,
    SignedPermutation,
    Symmetry,
    first_action,
    unbounded,
)

Generators: TypeAlias = Symmetry | Sequence[Symmetry] | str | Path | pd.DataFrame

COLUMNS = ("generator", "kind", "from", "to", "sign")
FURTHER_COLUMNS = ("offset", "name", "to_name")
MAX_COORDINATES = 1_000_000
SIGNS = {"": 1, "+": 1, "1": 1, "+1": 1, "-": -1, "-1": -1}


class Move(NamedTuple):
    row: int
    to: str
    sign: int
    offset: float
    name: str


Moves: TypeAlias = dict[str, dict[str, Move]]  # of one generator: by kind, and by where they start


def finite_generators(given: Generators) -> list[Symmetry]:
    """Symmetries that move the states and the actions of a finite task by their names."""
    if not isinstance(given, str | Path | pd.DataFrame):
        return _listed(given)
    (table, read), generators = _read(given, "state"), []
    for own in read:
        for move in (*own["state"].values(), *own["action"].values()):
            if move.sign < 0:
                raise table.error(move.row, "a state or an action of a finite task has no sign.")
        states, actions = ({k: move.to for k, move in own[kind].items()} for kind in own)
        generators.append(Symmetry(states, actions))
    return generators


def vector_generators(
    given: Generators, size: int | None, actions: spaces.Space[Any] | None
) -> list[Symmetry]:
    """Symmetries that move the `size` coordinates of an observation, and these actions.

    Where either is not known, it is a vector that ends with the last coordinate of the table.
    """
    if not isinstance(given, str | Path | pd.DataFrame):
        return _listed(given)
    (table, read), generators = _read(given, "observation"), []
    size = size or _length(read, "observation")
    if actions is None:
        actions = unbounded(_length(read, "action"))
    for own in read:
        count, start = spaces.flatdim(actions), first_action(actions)
        moves = _signed(table, own["action"], "action", count, start)
        if not isinstance(actions, spaces.Box) and (moves.sign < 0).any():
            raise SymprobeError(f"{table.name} gives a sign to a discrete action, which has none.")
        seen = _signed(table, own["observation"], "observation", size)
        generators.append(Symmetry(observations=seen, actions=ActionPermutation(actions, moves)))
    return generators


def unreached(given: Generators, kind: str, size: int) -> int:
    """How many of `size` coordinates come after the last that a table lists.

    A table that lists all up to there, even those that stay, was written for a shorter vector.
    """
    if not isinstance(given, str | Path | pd.DataFrame):
        return 0
    table, read = _read(given, "observation")
    length = _length(read, kind) if any(own[kind] for own in read) else 0
    for own in read:
        moves = own[kind]
        lists_all = any((move.to, move.sign, move.offset) == (k, 1, 0) for k, move in moves.items())
        if lists_all and len(moves) == length < size:
            raise SymprobeError(
                f"{table.name} lists the {kind}'s coordinates 0 to {length - 1}, but here it has "
                f"{size}. Check that the two belong together, and add rows for the rest. If those "
                f"stay in place, one row from {size - 1} to {size - 1} says so."
            )
    return size - length


def _length(read: Sequence[Moves], kind: str) -> int:
    ends = ((origin, move.to) for own in read for origin, move in own[kind].items())
    cells = (_whole(cell) for pair in ends for cell in pair)
    last = max((int(cell) for cell in cells if cell.isdecimal()), default=0)
    return min(last + 1, MAX_COORDINATES)


def generator_table(generators: Sequence[Symmetry]) -> pd.DataFrame:
    """For mappings and signed permutations. Coordinates with names are all listed."""
    rows = [
        (str(number), *row) for number, own in enumerate(generators, 1) for row in _moves_of(own)
    ]
    table = pd.DataFrame(rows, columns=[*COLUMNS, *FURTHER_COLUMNS])
    unused = [column for column in FURTHER_COLUMNS if table[column].isin(["", 0]).all()]
    return table.drop(columns=unused).astype({"from": str, "to": str, "sign": int})


def _moves_of(symmetry: Symmetry) -> Iterator[tuple[object, ...]]:
    maps = symmetry.states, symmetry.observations, symmetry.actions
    for kind, own in zip(("state", "observation", "action"), maps, strict=True):
        start = 0
        if isinstance(own, ActionPermutation):
            start, own = first_action(own.space), own.coordinates
        if isinstance(own, SignedPermutation):
            names, offsets = own.names or [""] * len(own.to), own.offsets
            for i in range(len(own.to)) if own.names else own.moved.tolist():
                to = own.to[i]
                yield kind, i + start, to + start, own.sign[i], offsets[i], names[i], names[to]
        elif isinstance(own, Mapping):
            yield from ((kind, old, new, 1, 0.0, "", "") for old, new in own.items() if old != new)


def _listed(given: Symmetry | Sequence[Symmetry]) -> list[Symmetry]:
    listed = list(given) if isinstance(given, Sequence) else [given]
    if not all(isinstance(own, Symmetry) for own in listed):
        raise SymprobeError("Give the generators as a table, a Symmetry or a list of them.")
    return listed


def _read(source: str | Path | pd.DataFrame, moved: str) -> tuple[Table, list[Moves]]:
    """The table, and each generator's moves of the kinds `moved` and `action`."""
    table = read_table(source, ["kind", "from", "to"], allow_empty=True)
    blank, offsets = [""] * len(table), np.zeros(len(table))
    if "offset" in table.columns:
        offsets = np.nan_to_num(table.numbers(["offset"], allow_missing=True)[:, 0])
    names = table.labels("generator") if "generator" in table.columns else blank
    called, signs = (
        table.text(column, allow_empty=True) if column in table.columns else blank
        for column in ("name", "sign")
    )
    generators: dict[str, Moves] = {}
    rows = zip(names, *map(table.text, ("kind", "from", "to")), signs, strict=True)
    for row, (name, kind, origin, to, written) in enumerate(rows):
        own = generators.setdefault(name, {moved: {}, "action": {}})
        if kind.lower() not in own:
            raise table.error(row, f"the kind is {kind!r}. For this task, write {moved} or action.")
        if (sign := SIGNS.get(_whole(written).replace("−", "-"))) is None:
            raise table.error(row, f"the sign is {written!r}. Write 1 or -1.")
        move = Move(row, to, sign, offsets[row], called[row])
        if own[kind.lower()].setdefault(origin, move)[1:] != move[1:]:
            raise table.error(row, f"{origin!r} already has another image.")
    return table, list(generators.values())


def _signed(
    table: Table, moves: Mapping[str, Move], kind: str, size: int, start: int = 0
) -> SignedPermutation:
    if "to_name" in table.columns and len(moves) != size:  # it lists every coordinate
        fault = f"maps {len(moves)} coordinates of an {kind}, but here it has {size}"
        raise SymprobeError(
            f"{table.name} {fault if moves else f'has no map of the {kind}s'}. Run `symprobe "
            "discover` on the body with this policy's --layout and --joints."
        )
    result, offsets, names = SignedPermutation.identity(size), np.zeros(size), [""] * size
    for origin, (row, to, sign, offset, name) in moves.items():
        for cell in (origin, to):
            if not _whole(cell).removeprefix("-").isdecimal():
                raise table.error(
                    row, f"{cell!r} is no whole number. Count from {start}; names go under 'name'."
                )
            if not start <= int(_whole(cell)) < start + size:
                span = f"{start} to {start + size - 1}"
                raise table.error(row, f"{cell!r} is not one of the {kind}'s numbers, {span}.")
        own = int(_whole(origin)) - start
        result.to[own], result.sign[own] = int(_whole(to)) - start, sign
        offsets[own], names[own] = offset, name
    if (target := first(np.bincount(result.to) > 1)) is not None:
        raise SymprobeError(
            f"A symmetry is one-to-one, but {table.name} sends two of the {kind}'s numbers to "
            f"{start + target}. List both directions of a swap."
        )
    return SignedPermutation(result.to, result.sign, offsets, names if all(names) else ())


def _whole(cell: str) -> str:
    """Spreadsheets and pandas may write a whole number as 1.0 or 1,0."""
    return cell.removesuffix(".0").removesuffix(",0")
