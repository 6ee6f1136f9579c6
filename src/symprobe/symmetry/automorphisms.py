"""The symmetries of a finite task that permute its actions in the same way in every state.

This is individualisation and refinement (McKay 1981). States and actions get colours that no
symmetry can change. Singling out one node after another makes all colours differ, and any other
way of doing so that ends in the same colours is a candidate, which is then checked.
"""

from collections.abc import Iterator

import numpy as np

from symprobe.mdp.model import MDP
from symprobe.mdp.quotient import Tolerance, mismatch
from symprobe.mdp.refine import refine, reward_groups
from symprobe.mdp.splitting import RESOLUTION
from symprobe.support.errors import SymprobeError
from symprobe.support.types import Array, Floats, Ints
from symprobe.symmetry.evidence import GAVE_UP, Discovery
from symprobe.symmetry.finite import as_mappings, connected, evidence_for
from symprobe.symmetry.group import group_name

MAX_STATES = 200_000
MAX_DEPTH = 500
# In visits to an outcome, with each round counted as at least `ROUND`: about ten seconds.
MAX_WORK, ROUND = 200_000_000, 10_000


class _OutOfWork(Exception):
    pass


def automorphisms(mdp: MDP, tolerance: Tolerance) -> Discovery:
    """The group as it acts on the non-terminal states: swapping two like actions does not count."""
    if mdp.n_states > MAX_STATES:
        raise SymprobeError(
            f"The task has {mdp.n_states:,} states, over the limit of {MAX_STATES:,} for "
            "discovery. `symprobe reduce` finds its equivalent states all the same."
        )
    search, found, order, notes = _Search(mdp, tolerance), list[Ints](), 1, []
    if search.blind:
        note = "Within the tolerance, some action's successors cannot be told from other states."
        return Discovery(complete=False, notes=[note])
    try:
        for colours, base in reversed(search.first_path()):
            if not search.live[base]:
                continue
            orbit = connected([np.arange(len(colours)), *found])
            for image in np.flatnonzero(colours == colours[base]).tolist():
                if orbit[image] != orbit[base] and (g := search.sending(base, image)) is not None:
                    found.append(g)
                    orbit = connected(found)
            order *= int((orbit == orbit[base]).sum())
    except _OutOfWork:
        notes.append(GAVE_UP)
    name = group_name(_on_live(mdp, found), order)
    generators = [
        as_mappings(mdp, g[: mdp.n_states], g[mdp.n_states :] - mdp.n_states) for g in found
    ]
    accepted = [(own, evidence_for(mdp, own, tolerance)) for own in generators]
    return Discovery(accepted, (), order, name, complete=not notes, notes=notes)


class _Search:
    """The nodes are the states, followed by the actions. Colours are 64-bit hashes."""

    def __init__(self, mdp: MDP, tolerance: Tolerance) -> None:
        self._mdp, self._tolerance, self._work = mdp, tolerance, 0
        self.live = np.append(~mdp.terminal, np.zeros(len(mdp.actions), bool))
        moves = mdp.transitions.tocoo()
        levels = _levels(moves.data, tolerance.chance)
        self._choice, self._successor = (index[levels > 0] for index in moves.coords)
        self.blind = len(np.unique(self._choice)) < mdp.n_choices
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

    def sending(self, base: int, image: int) -> Ints | None:
        """A symmetry that keeps the earlier nodes of the path in place, if there is one."""
        depth = [node for _, node in self._path].index(base)
        for leaf in self._leaves(self._singled_out(self._path[depth][0], image), depth + 1):
            self._work += 5 * ROUND
            permutation = np.empty(len(leaf), np.int64)
            permutation[np.argsort(self._leaf)] = np.argsort(leaf)
            if self._excess(permutation) <= 1:
                return permutation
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

    def _excess(self, permutation: Ints) -> float:
        mdp = self._mdp
        states, actions = permutation[: mdp.n_states], permutation[mdp.n_states :] - mdp.n_states
        choices = mdp.choice_table[states[mdp.choice_state], actions[mdp.choice_action]]
        if (choices < 0).any():
            return np.inf
        return float(mismatch(mdp, mdp, states, choices, self._tolerance).max())

    def _singled_out(self, colours: Array, node: int) -> Array:
        return self._refined(np.where(np.arange(len(colours)) == node, _mixed(colours, 1), colours))

    def _refined(self, colours: Array) -> Array:
        """Each node takes in the colours of the choices that it is part of, until none splits."""
        mdp, count = self._mdp, len(np.unique(colours))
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
            before, count = count, len(np.unique(colours))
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


def _on_live(mdp: MDP, permutations: list[Ints]) -> list[Ints]:
    everyone = np.arange(mdp.n_states)
    return [np.where(mdp.terminal, everyone, g[: mdp.n_states]) for g in permutations]
