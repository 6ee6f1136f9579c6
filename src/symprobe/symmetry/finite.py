"""Symmetries of a finite task, and the orbits of the group that they generate."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from symprobe.mdp.model import MDP
from symprobe.mdp.quotient import Reduction, collapse, mismatch
from symprobe.mdp.verify import Counterexample, check_reduction, describe
from symprobe.support.arrays import first
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.types import Ints
from symprobe.symmetry.generator import Permutation, Symmetry


def check_symmetry(mdp: MDP, symmetry: Symmetry) -> Counterexample | None:
    """Test P(s, a, s') = P(gs, ga, gs') and r(s, a) = r(gs, ga), the paper's Equations 2–3."""
    states, actions, choices = _images(mdp, symmetry)
    wrong = choices < 0
    if not wrong.any():
        wrong = mismatch(mdp, mdp, states, choices) > 1
    if (choice := first(wrong)) is None:
        return None
    state, action = mdp.names(choice)
    other = mdp.states[states[mdp.choice_state[choice]]]
    if choices[choice] < 0:
        image = f"{mdp.actions[actions[mdp.choice_action[choice]]]!r} is not offered"
    else:
        image = describe(mdp, int(choices[choice]))
    reason = (
        f"The map is not a symmetry. In {state!r}, {describe(mdp, choice)}. "
        f"That is not the counterpart of its image: in {other!r}, {image}."
    )
    return Counterexample(state, action, other, reason)


def orbits(mdp: MDP, generators: Sequence[Symmetry]) -> Reduction:
    """Merge what the generators connect. The group itself, which can be huge, is never listed."""
    for number, generator in enumerate(generators, 1):
        if fault := check_symmetry(mdp, generator):
            raise SymprobeError(f"Generator {number}: {fault}")
    states, _, choices = zip(*(_images(mdp, generator) for generator in generators), strict=True)
    reduction = collapse(mdp, _connect(states), _connect(choices))
    if fault := check_reduction(reduction):
        raise SymprobeError(f"The reduction failed its verification. {fault}")
    return reduction


def _connect(permutations: Sequence[Ints]) -> Ints:
    size = len(permutations[0])
    ends = np.tile(np.arange(size), len(permutations)), np.concatenate(permutations)
    links = sparse.coo_array((np.ones(len(ends[0]), bool), ends), shape=(size, size))
    labels: Ints = connected_components(links, directed=False)[1]
    return labels


def _images(mdp: MDP, symmetry: Symmetry) -> tuple[Ints, Ints, Ints]:
    """Where each state, action and choice goes; −1 for a choice whose image is not offered."""
    states = _indices(symmetry.states, mdp.states, "state")
    actions = _indices(symmetry.actions, mdp.actions, "action")
    return states, actions, mdp.choice_table[states[mdp.choice_state], actions[mdp.choice_action]]


def _indices(permutation: Permutation | Sequence[int], names: Sequence[str], kind: str) -> Ints:
    if not callable(permutation) and not isinstance(permutation, Mapping):
        permutation = dict(enumerate(permutation))
    pairs = (
        permutation.items()
        if isinstance(permutation, Mapping)
        else zip(names, map(permutation, names), strict=True)
    )
    moves = {str(source): str(target) for source, target in pairs}
    index = {name: number for number, name in enumerate(names)}
    if unknown := sorted({*moves, *moves.values()} - index.keys()):
        raise SymprobeError(
            f"The symmetry names the unknown {kind} {listing(unknown)}. "
            f"The task has {listing(names)}."
        )
    image = np.array([index[moves.get(name, name)] for name in names])
    if (target := first(np.bincount(image) > 1)) is not None:
        sources = listing(np.array(names)[image == target])
        raise SymprobeError(
            f"A symmetry is one-to-one, but this one sends the {kind}s {sources} to "
            f"{names[target]!r}. List both directions of a swap."
        )
    return image
