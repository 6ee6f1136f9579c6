"""Finding the signed permutations of observations and actions that an environment cannot feel."""

from dataclasses import replace
from functools import partial

import numpy as np
import scipy
from scipy.spatial.distance import cdist

from symprobe.support.types import Array, Ints
from symprobe.symmetry.evidence import Discovery, Tested
from symprobe.symmetry.experience import shown
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.logged import search_statistically
from symprobe.symmetry.search import search
from symprobe.symmetry.signed import SignedPermutation
from symprobe.tasks.environments.coverage import unbiased_steps
from symprobe.tasks.environments.stepping import FIRST_LOOK
from symprobe.tasks.environments.verification import Verifier

MAX_TESTS, MAX_NOISY_TESTS = 300, 30
UNBIASED_STEPS = 4_000
MOVES_THE_STARTS = "These symmetries keep rewards and dynamics, but not where episodes start."


def discover_group(verifier: Verifier, *, ignore_starts: bool = False) -> Discovery:
    """The symmetries that keep the starting states too or, failing any, those that do not."""
    if not verifier.simulator.settable:
        return search_statistically(verifier.played, verifier.prediction, verifier.everywhere)
    if ignore_starts:
        return _search(verifier, from_play=False)
    usual = _search(verifier, from_play=True)
    if usual.accepted or not usual.complete:
        return usual
    wider = _search(verifier, from_play=False)
    if wider.accepted:
        return replace(wider, notes=[*wider.notes, MOVES_THE_STARTS])
    return replace(wider, rejected=[*usual.rejected, *wider.rejected])


def _search(verifier: Verifier, *, from_play: bool) -> Discovery:
    simulator, experience = verifier.simulator, verifier.played
    assert simulator.control
    if not from_play:
        experience = unbiased_steps(simulator, experience, simulator.affordable(UNBIASED_STEPS))
    _, coordinates, stochastic = simulator.control
    most_tests = MAX_NOISY_TESTS if stochastic else MAX_TESTS
    found = search(experience, coordinates, partial(_tested, verifier), most_tests)
    if not found.accepted:
        return found
    seen = verifier.scattered.joined(verifier.stepping.steps).outcomes[:, :-2]
    if not len(idle := np.setdiff1d(np.flatnonzero(~seen.any(axis=0)), coordinates)):
        return found
    note = f"The coordinates {shown(idle)} never changed in any test, and are left in place."
    return replace(found, notes=[*found.notes, note])


def _tested(verifier: Verifier, candidate: Symmetry) -> Tested:
    stepping, derived = verifier.stepping, _derived(verifier)
    if len(derived):
        first_look = stepping.compare(candidate, stepping.steps.take(slice(FIRST_LOOK)))
        errors = np.abs(np.delete(first_look.gaps, derived, axis=1)).max(axis=1)
        if np.median(errors) <= stepping.allowed:
            candidate = completed(verifier, candidate)
    return candidate, verifier.everywhere(candidate)


def _derived(verifier: Verifier) -> Ints:
    """The coordinates that follow from the others, such as contact forces."""
    assert verifier.simulator.control
    everyone = np.arange(verifier.played.states.shape[1])
    return np.setdiff1d(everyone, verifier.simulator.control.coordinates)


def completed(verifier: Verifier, candidate: Symmetry, states: Array | None = None) -> Symmetry:
    """Read off where the derived coordinates go, also from these further `states`."""
    if not len(derived := _derived(verifier)):
        return candidate
    steps = verifier.scattered.joined(verifier.stepping.steps)
    if states is not None:
        steps = steps.joined(replace(verifier.stepping, states=states).steps)
    # Mapping twice shows both directions for a coordinate that is hardly ever other than 0.
    once = verifier.stepping.compare(candidate, steps).theirs
    twice = verifier.stepping.compare(candidate, once).theirs
    seen = [own.successors.reshape(len(own), -1)[:, derived] for own in (steps, once, twice)]
    ours, theirs = np.nan_to_num(np.vstack(seen[:2]).T), np.nan_to_num(np.vstack(seen[1:]).T)
    # (signs, from, to). Among equals, a coordinate stays as it is.
    costs = np.array([cdist(sign * ours, theirs, "cityblock") for sign in (1, -1)])
    costs[0] -= 1e-9 * np.eye(len(derived))
    origins, images = scipy.optimize.linear_sum_assignment(costs.min(axis=0))
    assert isinstance(candidate.observations, SignedPermutation)
    to, sign = candidate.observations.to.copy(), candidate.observations.sign.copy()
    to[derived], sign[derived] = derived[images], 1 - 2 * costs.argmin(axis=0)[origins, images]
    return replace(candidate, observations=SignedPermutation(to, sign))
