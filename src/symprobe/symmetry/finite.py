"""The symmetries of a finite task, which permute its actions in the same way in every state.

They are found by individualisation and refinement (McKay 1981). States and actions get colours
that no symmetry can change. Singling out one node after another makes all colours differ, and any
other way of doing so that ends in the same colours is a candidate, which is then checked.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from symprobe.mdp.model import MDP
from symprobe.mdp.quotient import EXACT, Reduction, Tolerance, collapse, mismatch
from symprobe.mdp.reduction import Counterexample, describe, verified
from symprobe.mdp.refine import RESOLUTION, refine, reward_groups
from symprobe.support.arrays import Array, Floats, Ints, first
from symprobe.support.errors import SymprobeError, listing
from symprobe.symmetry.evidence import GAVE_UP, Discovery, Evidence, Tested, of_claims
from symprobe.symmetry.generator import Permutation, Symmetry
from symprobe.symmetry.group import connected, order_and_name

MAX_STATES = 200_000
MAX_DEPTH = 500
# In visits to an outcome, with each round counted as at least `ROUND`: about ten seconds.
MAX_WORK, ROUND = 200_000_000, 10_000


@dataclass(frozen=True, eq=False)
class Relabelling:
    """A map of an MDP that may be a symmetry: the index of each state's and each action's image."""

    mdp: MDP
    states: Ints
    actions: Ints

    @classmethod
    def of(cls, mdp: MDP, symmetry: Symmetry) -> "Relabelling":
        states = _indices(symmetry.states, mdp.states, "state")
        return cls(mdp, states, _indices(symmetry.actions, mdp.actions, "action"))

    @cached_property
    def choices(self) -> Ints:
        """The image of each choice, or −1 if that is not offered."""
        mdp = self.mdp
        images = self.states[mdp.choice_state], self.actions[mdp.choice_action]
        return np.asarray(mdp.choice_table[images])

    def excess(self, tolerance: Tolerance) -> Floats:
        """Per choice, its distance from its image as a multiple of what is allowed."""
        if (missing := self.choices < 0).any():
            return np.where(missing, np.inf, 0)
        return mismatch(self.mdp, self.mdp, self.states, self.choices, tolerance)

    def fault(self, tolerance: Tolerance) -> Counterexample | None:
        """Test P(s, a, s') = P(gs, ga, gs') and r(s, a) = r(gs, ga), the paper's Equations 2–3."""
        if (choice := first(self.excess(tolerance) > 1)) is None:
            return None
        mdp, (state, action) = self.mdp, self.mdp.names(choice)
        other = mdp.states[self.states[mdp.choice_state[choice]]]
        if self.choices[choice] < 0:
            image = f"{mdp.actions[self.actions[mdp.choice_action[choice]]]!r} is not offered"
        else:
            image = describe(mdp, int(self.choices[choice]))
        reason = (
            f"The map is not a symmetry. In {state!r}, {describe(mdp, choice)}. "
            f"That is not the counterpart of its image: in {other!r}, {image}."
        )
        return Counterexample(state, action, other, reason)

    def tested(self, tolerance: Tolerance) -> Tested:
        """The error is the largest difference in an expected reward, or in total variation."""
        mdp, count = self.mdp, self.mdp.n_choices
        by_name = Symmetry(_moves(self.states, mdp.states), _moves(self.actions, mdp.actions))
        if not self.fault(EXACT):
            return by_name, Evidence("exactly", 0.0, count)
        if fault := self.fault(tolerance):
            return by_name, Evidence("no", np.nan, count, fault.reason, fault)
        error = float(self.excess(Tolerance(1, 1)).max())
        return by_name, Evidence(
            "statistically" if tolerance.estimated else "approximately", error, count
        )


def _moves(image: Ints, names: Sequence[str]) -> dict[str, str]:
    moved, named = np.flatnonzero(image != np.arange(len(image))), np.array(names, object)
    return dict(zip(named[moved], named[image[moved]], strict=True))


def _indices(permutation: Permutation | Sequence[int], names: Sequence[str], kind: str) -> Ints:
    if not callable(permutation) and not isinstance(permutation, Mapping):
        if len(permutation) != len(names):
            raise SymprobeError(f"A list needs the image of each of the {len(names)} {kind}s.")
        numbered = {str(number): name for number, name in enumerate(names)}
        images = [own if own in names else numbered.get(own, own) for own in map(str, permutation)]
        permutation = dict(zip(names, images, strict=True))
    pairs = (
        permutation.items()
        if isinstance(permutation, Mapping)
        else zip(names, map(permutation, names), strict=True)
    )
    index = dict(zip(names, range(len(names)), strict=True))
    image = np.arange(len(names))
    ends = [str(name) for pair in pairs for name in pair]
    if unknown := sorted(set(ends) - index.keys()):
        raise SymprobeError(
            f"The symmetry names the unknown {kind} {listing(unknown)}. "
            f"The task has {listing(names)}."
        )
    places = np.fromiter(map(index.get, ends), np.int64, len(ends))
    image[places[::2]] = places[1::2]
    if (target := first(np.bincount(image) > 1)) is not None:
        sources = listing(np.array(names)[image == target])
        raise SymprobeError(
            f"A symmetry is one-to-one, but this one sends the {kind}s {sources} to "
            f"{names[target]!r}. List both directions of a swap."
        )
    return image


def judged(claims: Sequence[Relabelling], tolerance: Tolerance) -> Discovery:
    tested = [claim.tested(tolerance) for claim in claims]
    verdicts = zip(claims, tested, strict=True)
    return of_claims(tested, [claim.states for claim, (_, found) in verdicts if found.accepted])


def checked(mdp: MDP, generators: Sequence[Symmetry], tolerance: Tolerance) -> list[Relabelling]:
    """Refuses a generator that is no symmetry."""
    maps = [Relabelling.of(mdp, generator) for generator in generators]
    for number, own in enumerate(maps, 1):
        if fault := own.fault(tolerance):
            raise SymprobeError(f"Generator {number}: {fault}")
    return maps


def orbits(mdp: MDP, generators: Sequence[Symmetry], tolerance: Tolerance = EXACT) -> Reduction:
    """The reduction that merges what the generators connect."""
    maps = checked(mdp, generators or [Symmetry()], tolerance)
    classes = connected([own.states for own in maps])
    reduction = collapse(mdp, classes, connected([own.choices for own in maps]), tolerance)
    # The errors of the generators add up along an orbit.
    return verified(reduction if tolerance.exact else reduction.stretched())


def automorphisms(mdp: MDP, tolerance: Tolerance) -> Discovery:
    """The group as it acts on the non-terminal states: swapping two like actions does not count."""
    if mdp.n_states > MAX_STATES:
        raise SymprobeError(
            f"The task has {mdp.n_states:,} states, over the limit of {MAX_STATES:,} for "
            "discovery. `symprobe reduce` finds its equivalent states all the same."
        )
    search, found, order, notes = _Colouring(mdp, tolerance), list[Relabelling](), 1, []
    if search.blind:
        note = (
            "Within the tolerance, some action's successors cannot be told from other states. "
            "Lower --tolerance, or log more steps."
        )
        return Discovery(complete=False, notes=[note])
    orbit: Ints = np.arange(mdp.n_states)
    try:
        for depth, (colours, base) in reversed(list(enumerate(search.first_path()))):
            if not search.live[base]:
                continue
            for image in np.flatnonzero(colours == colours[base]).tolist():
                if orbit[image] != orbit[base] and (generator := search.sending(depth, image)):
                    found.append(generator)
                    orbit = connected([own.states for own in found])
            order *= int((orbit == orbit[base]).sum())
    except _OutOfWork:
        notes.append(GAVE_UP)
    on_live = [np.where(mdp.terminal, np.arange(mdp.n_states), own.states) for own in found]
    accepted = [own.tested(tolerance) for own in found]
    return Discovery(accepted, (), *order_and_name(on_live, order), not notes, notes)


class _OutOfWork(Exception):
    pass


class _Colouring:
    """The nodes are the states, followed by the actions. Colours are 64-bit hashes."""

    def __init__(self, mdp: MDP, tolerance: Tolerance) -> None:
        self._mdp, self._tolerance, self._work = mdp, tolerance, 0
        self.live = np.append(~mdp.terminal, np.zeros(len(mdp.actions), bool))
        moves = mdp.transitions.tocoo()
        levels = _levels(moves.data, tolerance.chance)
        self._choice, self._successor = (index[levels > 0] for index in moves.coords)
        self.blind = not np.bincount(self._choice, minlength=mdp.n_choices).all()
        self._chance = _mixed(levels[levels > 0])
        self._reward = _mixed(reward_groups(mdp, tolerance.reward))
        self._path: list[tuple[Array, int]] = []
        self._leaf = np.zeros(0, np.uint64)

    def first_path(self) -> list[tuple[Array, int]]:
        """The colours before each node was singled out, and that node. Live states come first."""
        mdp = self._mdp
        classes: Ints = mdp.terminal.astype(np.int64)
        if self._tolerance.exact:  # much faster than spreading colours down a long corridor
            classes = refine(mdp, reward_groups(mdp))[0]
        colours = self._refined(_mixed(np.append(classes + 1, np.zeros(len(mdp.actions), int))))
        while True:
            _, cell, sizes = np.unique(colours, return_inverse=True, return_counts=True)
            if not len(shared := np.flatnonzero(sizes[cell] > 1)):
                self._leaf = colours
                return self._path
            if len(self._path) == MAX_DEPTH:
                raise _OutOfWork
            base = int(shared[self.live[shared].argmax()])
            self._path.append((colours, base))
            colours = self._singled_out(colours, base)

    def sending(self, depth: int, image: int) -> Relabelling | None:
        """A symmetry that sends the path's node at `depth` to `image`, and keeps earlier ones."""
        for leaf in self._leaves(self._singled_out(self._path[depth][0], image), depth + 1):
            self._work += 5 * ROUND
            nodes = np.empty(len(leaf), np.int64)
            nodes[np.argsort(self._leaf)] = np.argsort(leaf)
            states, actions = np.split(nodes, [self._mdp.n_states])
            candidate = Relabelling(self._mdp, states, actions - len(states))
            if candidate.excess(self._tolerance).max() <= 1:
                return candidate
        return None

    def _leaves(self, colours: Array, depth: int) -> Iterator[Array]:
        wanted = self._path[depth][0] if depth < len(self._path) else self._leaf
        if not np.array_equal(np.sort(colours), np.sort(wanted)):
            return
        if depth == len(self._path):
            yield colours
            return
        base = self._path[depth][1]
        options = np.flatnonzero(colours == wanted[base]).tolist()
        for node in sorted(options, key=lambda node: node != base):
            yield from self._leaves(self._singled_out(colours, node), depth + 1)

    def _singled_out(self, colours: Array, node: int) -> Array:
        return self._refined(np.where(np.arange(len(colours)) == node, _mixed(colours, 1), colours))

    def _refined(self, colours: Array) -> Array:
        """Each node takes in the colours of the choices that it is part of, until none splits."""
        mdp, count = self._mdp, len(pd.unique(colours))
        action = mdp.n_states + mdp.choice_action
        while True:
            self._work += max(len(self._choice), ROUND)
            if self._work > MAX_WORK:
                raise _OutOfWork
            choices = self._reward + _mixed(colours[mdp.choice_state], 2) + colours[action]
            np.add.at(choices, self._choice, _mixed(colours[self._successor] + self._chance, 3))
            choices, colours = _mixed(choices), _mixed(colours, 4)
            np.add.at(colours, mdp.choice_state, choices)
            np.add.at(colours, action, choices)
            np.add.at(colours, self._successor, _mixed(choices[self._choice] + self._chance, 5))
            before, count = count, len(pd.unique(colours))
            if count == before:
                return colours


def _levels(chances: Floats, tolerance: float) -> Ints:
    """Numbers that are joined by small gaps share a level. Level 0 cannot be told from 0."""
    distinct = np.unique(np.append(chances, 0))
    gaps = np.diff(distinct) > tolerance + RESOLUTION * distinct[1:]
    return np.searchsorted(distinct[1:][gaps], chances, side="right")


def _mixed(values: Array, salt: int = 0) -> Array:
    """The hash of SplitMix64 (Steele, Lea and Flood 2014)."""
    mixed = values.astype(np.uint64) + np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(mixed ^ (mixed >> np.uint64(31)))
