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
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.signed import ActionPermutation, SignedPermutation, first_action

Generators: TypeAlias = Symmetry | Sequence[Symmetry] | str | Path | pd.DataFrame

COLUMNS = ("generator", "kind", "from", "to", "sign")
SIGNS = {"": 1, "+": 1, "1": 1, "+1": 1, "-": -1, "-1": -1}


class Move(NamedTuple):
    row: int
    to: str
    sign: int


def finite_generators(given: Generators) -> list[Symmetry]:
    """Symmetries that move the states and the actions of a finite task by their names."""
    if not isinstance(given, str | Path | pd.DataFrame):
        return _listed(given)
    generators = []
    for table, own in _read(given, "state"):
        for move in (*own["state"].values(), *own["action"].values()):
            if move.sign < 0:
                raise table.error(move.row, "a state or an action of a finite task has no sign.")
        states, actions = ({k: move.to for k, move in own[kind].items()} for kind in own)
        generators.append(Symmetry(states, actions))
    return generators


def vector_generators(given: Generators, size: int, actions: spaces.Space[Any]) -> list[Symmetry]:
    """Symmetries that move the `size` coordinates of an observation, and these actions."""
    if not isinstance(given, str | Path | pd.DataFrame):
        return _listed(given)
    generators, start = [], first_action(actions)
    for table, own in _read(given, "observation"):
        moves = _signed(table, own["action"], "action", spaces.flatdim(actions), start)
        if not isinstance(actions, spaces.Box) and (moves.sign < 0).any():
            raise SymprobeError(f"{table.name} gives a sign to a discrete action, which has none.")
        seen = _signed(table, own["observation"], "observation", size)
        generators.append(Symmetry(observations=seen, actions=ActionPermutation(actions, moves)))
    return generators


def generator_table(generators: Sequence[Symmetry]) -> pd.DataFrame:
    """For generators that were discovered or read: mappings and signed permutations."""
    rows = [
        (str(number), *row) for number, own in enumerate(generators, 1) for row in _moves_of(own)
    ]
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype({"from": str, "to": str, "sign": int})


def _moves_of(symmetry: Symmetry) -> Iterator[tuple[str, object, object, int]]:
    maps = symmetry.states, symmetry.observations, symmetry.actions
    for kind, own in zip(("state", "observation", "action"), maps, strict=True):
        offset = 0
        if isinstance(own, ActionPermutation):
            offset, own = first_action(own.space), own.coordinates
        if isinstance(own, SignedPermutation):
            yield from ((kind, i + offset, own.to[i] + offset, own.sign[i]) for i in own.moved)
        elif isinstance(own, Mapping):
            yield from ((kind, origin, to, 1) for origin, to in own.items() if origin != to)


def _listed(given: Symmetry | Sequence[Symmetry]) -> list[Symmetry]:
    listed = list(given) if isinstance(given, Sequence) else [given]
    if not all(isinstance(own, Symmetry) for own in listed):
        raise SymprobeError("Give the generators as a table, a Symmetry or a list of them.")
    return listed


def _read(
    source: str | Path | pd.DataFrame, moved: str
) -> list[tuple[Table, dict[str, dict[str, Move]]]]:
    """For each generator: the moves of the kinds `moved` and `action`, by where they start."""
    table = read_table(source, ["kind", "from", "to"], allow_empty=True)
    names = signs = [""] * len(table)
    if "generator" in table.columns:
        names = table.labels("generator")
    if "sign" in table.columns:
        signs = table.text("sign", allow_empty=True)
    generators: dict[str, dict[str, dict[str, Move]]] = {}
    rows = zip(names, *map(table.text, ("kind", "from", "to")), signs, strict=True)
    for row, (name, kind, origin, to, written) in enumerate(rows):
        own = generators.setdefault(name, {moved: {}, "action": {}})
        if kind.lower() not in own:
            raise table.error(row, f"the kind is {kind!r}. For this task, write {moved} or action.")
        if (sign := SIGNS.get(_whole(written).replace("−", "-"))) is None:
            raise table.error(row, f"the sign is {written!r}. Write 1 or -1.")
        if own[kind.lower()].setdefault(origin, Move(row, to, sign))[1:] != (to, sign):
            raise table.error(row, f"{origin!r} already has another image.")
    return [(table, own) for own in generators.values()]


def _signed(
    table: Table, moves: Mapping[str, Move], kind: str, size: int, start: int = 0
) -> SignedPermutation:
    index = {str(start + number): number for number in range(size)}
    result = SignedPermutation.identity(size)
    for origin, (row, to, sign) in moves.items():
        for cell in (origin, to):
            if _whole(cell) not in index:
                span = f"{start} to {start + size - 1}"
                raise table.error(row, f"{cell!r} is not one of the {kind}'s numbers, {span}.")
        result.to[index[_whole(origin)]] = index[_whole(to)]
        result.sign[index[_whole(origin)]] = sign
    if (target := first(np.bincount(result.to) > 1)) is not None:
        raise SymprobeError(
            f"A symmetry is one-to-one, but {table.name} sends two of the {kind}'s numbers to "
            f"{start + target}. List both directions of a swap."
        )
    return result


def _whole(cell: str) -> str:
    """Spreadsheets and pandas may write a whole number as 1.0 or 1,0."""
    return cell.removesuffix(".0").removesuffix(",0")
