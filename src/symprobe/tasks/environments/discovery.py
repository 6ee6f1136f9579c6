"""Finding the signed permutations of observations and actions that an environment cannot feel."""

from dataclasses import replace
from functools import partial

import numpy as np

from symprobe.support.arrays import Array, Ints
from symprobe.symmetry.evidence import Discovery, Tested, of_claims
from symprobe.symmetry.experience import Experience, shown
from symprobe.symmetry.generator import SignedPermutation, Symmetry, best_match
from symprobe.symmetry.group import products_of
from symprobe.symmetry.search import search, search_statistically
from symprobe.tasks.environments.body_mirrors import has_body
from symprobe.tasks.environments.replays import CLOCK_STEPS, clock_coordinates
from symprobe.tasks.environments.simulator import Simulator
from symprobe.tasks.environments.stepping import FIRST_LOOK, unbiased_steps
from symprobe.tasks.environments.verification import Verifier

MAX_TESTS, MAX_NOISY_TESTS = 300, 30
UNBIASED_STEPS = 4_000
MOVES_THE_STARTS = "These symmetries keep rewards and dynamics, but not where episodes start."
ONLY_MIRRORS = (
    "Only the mirrors of its MuJoCo model were tried. --ignore-starts searches for others."
)


def discover_group(verifier: Verifier, *, ignore_starts: bool = False) -> Discovery:
    """The mirrors of its body or, without one, whatever a search finds."""
    if has_body(verifier.simulator) and not ignore_starts:
        return _from_the_body(verifier)
    found = _searched(verifier, ignore_starts, np.zeros(0, np.int64))
    clock = _clock(verifier.simulator) if found.accepted else np.zeros(0, np.int64)
    others = [own for own in found.accepted if not np.isin(_moved(own[0]), clock).all()]
    if len(others) == len(found.accepted):
        return found
    without = _searched(verifier, ignore_starts, clock)
    if others and not without.accepted:  # they need the clock to move with them
        without = _group_of(others, verifier.simulator)
    note = f"The coordinates {shown(clock)} run by themselves. Maps of those alone are left out."
    return replace(without, notes=[*without.notes, note])


def _from_the_body(verifier: Verifier) -> Discovery:
    if not verifier.mirrors:
        return Discovery(notes=[ONLY_MIRRORS])
    replayer, tested = verifier.mirrors[0].replayer, [own.measured for own in verifier.mirrors]
    if replayer.noisy:
        tested = [(symmetry, verifier.everywhere(symmetry)) for symmetry, _ in tested]
    ranks = sorted(
        range(len(tested)), key=lambda n: (not tested[n][1].accepted, round(tested[n][1].error, 2))
    )
    found = _group_of([tested[n] for n in ranks if len(_moved(tested[n][0]))], verifier.simulator)
    notes = _idle_notes(replayer.steps_of(replayer.episodes)) if found.accepted else [ONLY_MIRRORS]
    if found.accepted and len(clock := replayer.clock[0]):
        moved = np.isin(clock, _moved(found.generators[0])).any()
        fate = "go half a cycle on, as the sides take turns" if moved else "stay as they are"
        notes.append(f"The coordinates {shown(clock)} are a clock. In the mirror, they {fate}.")
    judged = all(evidence.holds != "undecided" for _, evidence in tested)
    return replace(found, complete=judged, notes=notes, body=verifier.mirrors[ranks[0]].mirror)


def _group_of(tested: list[Tested], simulator: Simulator) -> Discovery:
    """Without the maps that earlier ones generate."""
    kept: list[Tested] = []
    products: Ints = np.zeros((0, 1), np.int64)
    for own in (own for own in tested if own[1].accepted):
        more = products_of([symmetry for symmetry, _ in (*kept, own)], simulator.box.shape)
        if more.shape[1] > products.shape[1]:
            kept, products = [*kept, own], more
    failed = [own for own in tested if not own[1].accepted]
    return replace(of_claims([*kept, *failed], list(products)), searched=True)


def _searched(verifier: Verifier, ignore_starts: bool, fixed: Ints) -> Discovery:
    """The symmetries that keep the starting states too or, failing any, those that do not."""
    if not verifier.setter:
        return search_statistically(
            verifier.episodes, verifier.prediction, verifier.everywhere, fixed
        )
    if ignore_starts:
        return _search(verifier, fixed, from_play=False)
    usual = _search(verifier, fixed, from_play=True)
    if usual.accepted or not usual.complete:
        return usual
    wider = _search(verifier, fixed, from_play=False)
    if wider.accepted:
        return replace(wider, notes=[*wider.notes, MOVES_THE_STARTS])
    return replace(wider, rejected=[*usual.rejected, *wider.rejected])


def _search(verifier: Verifier, fixed: Ints, *, from_play: bool) -> Discovery:
    simulator, setter, experience = verifier.simulator, verifier.setter, verifier.played
    assert setter
    if not from_play:
        experience = unbiased_steps(setter, experience, simulator.affordable(UNBIASED_STEPS))
    coordinates = setter.coordinates
    most_tests = MAX_NOISY_TESTS if setter.stochastic else MAX_TESTS
    test = partial(_tested, verifier, np.setdiff1d(np.arange(simulator.box.low.size), coordinates))
    found = search(experience, np.setdiff1d(coordinates, fixed), test, most_tests)
    if not found.accepted:
        return found
    notes = _idle_notes(verifier.scattered.joined(verifier.stepping.steps), coordinates)
    return replace(found, notes=[*found.notes, *notes])


def _tested(verifier: Verifier, derived: Ints, candidate: Symmetry) -> Tested:
    """If the rest fits, read off where the coordinates go that are `derived` from the others."""
    stepping = verifier.stepping
    if len(derived):
        first_look = stepping.compare(candidate, stepping.steps.take(slice(FIRST_LOOK)))
        errors = np.abs(np.delete(first_look.gaps, derived, axis=1)).max(axis=1)
        if np.median(errors) <= stepping.allowed:
            both = stepping.steps, stepping.compare(candidate, stepping.steps).theirs
            ours, theirs = (
                np.nan_to_num(own.successors.reshape(len(own), -1).T[derived]) for own in both
            )
            found, known = best_match([ours, -ours], [theirs, theirs]), candidate.observations
            assert isinstance(known, SignedPermutation)
            known.to[derived], known.sign[derived] = derived[found.to], found.sign
    return candidate, verifier.everywhere(candidate)


def _idle_notes(tested: Experience, known: Ints | None = None) -> list[str]:
    zero = ~tested.successors.reshape(len(tested), -1).any(axis=0)
    idle = np.setdiff1d(np.flatnonzero(zero), [] if known is None else known)
    note = f"The coordinates {shown(idle)} were 0 in every test, and are left in place."
    return [note] if len(idle) else []


def _clock(simulator: Simulator) -> Ints:
    def run(seed: int) -> Array:
        actions = iter(simulator.random_actions(CLOCK_STEPS, seed))
        steps = simulator.episode(lambda _: next(actions), 0, CLOCK_STEPS)
        return np.array([step.successor for step in steps])

    return clock_coordinates(*map(run, range(3)))


def _moved(symmetry: Symmetry) -> Ints:
    assert isinstance(symmetry.observations, SignedPermutation)
    return symmetry.observations.moved
