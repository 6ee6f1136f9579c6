"""Symmetries of a finite task, and the orbits of the group that they generate."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from symprobe.mdp.model import MDP
from symprobe.mdp.quotient import EXACT, Reduction, Tolerance, collapse, mismatch
from symprobe.mdp.verify import Counterexample, check_reduction, describe
from symprobe.support.arrays import first
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.types import Ints
from symprobe.symmetry.evidence import Discovery, Evidence, of_claims
from symprobe.symmetry.generator import Permutation, Symmetry


def check_symmetry(
    mdp: MDP, symmetry: Symmetry, tolerance: Tolerance = EXACT
) -> Counterexample | None:
    """Test P(s, a, s') = P(gs, ga, gs') and r(s, a) = r(gs, ga), the paper's Equations 2–3."""
    states, actions, choices = images_of(mdp, symmetry)
    wrong = choices < 0
    if not wrong.any():
        wrong = mismatch(mdp, mdp, states, choices, tolerance) > 1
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


def evidence_for(mdp: MDP, symmetry: Symmetry, tolerance: Tolerance) -> Evidence:
    """The error is the largest difference in an expected reward, or in total variation."""
    if fault := check_symmetry(mdp, symmetry, tolerance):
        return Evidence("no", np.nan, mdp.n_choices, fault.reason, fault)
    if not check_symmetry(mdp, symmetry):
        return Evidence("exactly", 0.0, mdp.n_choices)
    states, _, choices = images_of(mdp, symmetry)
    error = float(mismatch(mdp, mdp, states, choices, Tolerance(1, 1)).max())
    return Evidence(
        "statistically" if tolerance.estimated else "approximately", error, mdp.n_choices
    )


def judged(mdp: MDP, claims: Sequence[Symmetry], tolerance: Tolerance) -> Discovery:
    tested = [(claim, evidence_for(mdp, claim, tolerance)) for claim in claims]
    named = [(as_mappings(mdp, *images_of(mdp, claim)[:2]), evidence) for claim, evidence in tested]
    return of_claims(named, [images_of(mdp, own)[0] for own, found in tested if found.accepted])


def as_mappings(mdp: MDP, states: Ints, actions: Ints) -> Symmetry:
    """From the index of each state's and each action's image."""
    mappings = [
        {name: names[to] for name, to in zip(names, own.tolist(), strict=True) if name != names[to]}
        for names, own in ((mdp.states, states), (mdp.actions, actions))
    ]
    return Symmetry(mappings[0], mappings[1])


def orbits(mdp: MDP, generators: Sequence[Symmetry], tolerance: Tolerance = EXACT) -> Reduction:
    """Merge what the generators connect. The group itself, which can be huge, is never listed."""
    check_generators(mdp, generators, tolerance)
    images = [images_of(mdp, generator) for generator in [Symmetry(), *generators]]
    states, _, choices = zip(*images, strict=True)
    reduction = collapse(mdp, connected(states), connected(choices), tolerance)
    if not tolerance.exact:  # the errors of the generators add up along an orbit
        stretch = max(float(reduction.excess.max(initial=0)) * (1 + 1e-6), 1)
        reduction = replace(reduction, tolerance=tolerance.times(stretch))
    if fault := check_reduction(reduction):
        raise SymprobeError(f"The reduction failed its verification. {fault}")
    return reduction


def check_generators(mdp: MDP, generators: Sequence[Symmetry], tolerance: Tolerance) -> None:
    for number, generator in enumerate(generators, 1):
        if fault := check_symmetry(mdp, generator, tolerance):
            raise SymprobeError(f"Generator {number}: {fault}")


def connected(permutations: Sequence[Ints]) -> Ints:
    """A label for the orbit of each point."""
    size = len(permutations[0])
    ends = np.tile(np.arange(size), len(permutations)), np.concatenate(permutations)
    links = sparse.coo_array((np.ones(len(ends[0]), bool), ends), shape=(size, size))
    labels: Ints = connected_components(links, directed=False)[1]
    return labels


def images_of(mdp: MDP, symmetry: Symmetry) -> tuple[Ints, Ints, Ints]:
    """Where each state, action and choice goes; −1 for a choice whose image is not offered."""
    states = _indices(symmetry.states, mdp.states, "state")
    actions = _indices(symmetry.actions, mdp.actions, "action")
    return states, actions, mdp.choice_table[states[mdp.choice_state], actions[mdp.choice_action]]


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
