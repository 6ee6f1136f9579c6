"""The coarsest classes of states and groups of choices that are stable under each other."""

import numpy as np
from scipy import sparse

from symprobe.mdp.model import MDP, certain
from symprobe.mdp.splitting import (
    RESOLUTION,
    Classes,
    Entering,
    Groups,
    Incoming,
    split_until_stable,
)
from symprobe.support.kernels import kernel
from symprobe.support.types import Ints

STEPS_PER_OUTCOME = 5


def refine(mdp: MDP, groups: Ints, tolerance: float = 0.0) -> tuple[Ints, Ints]:
    """The coarsest stable classes of states, and groups of choices within the given `groups`."""
    return _refined(mdp, mdp.terminal.view(np.int8), groups, tolerance, split_states=True)


def split_choices(mdp: MDP, groups: Ints, classes: Ints, tolerance: float = 0.0) -> Ints:
    """Split `groups` until the choices in each have one distribution over the fixed `classes`."""
    return _refined(mdp, classes, groups, tolerance, split_states=False)[1]


def reward_groups(mdp: MDP, tolerance: float = 0.0) -> Ints:
    """Number the choices by expected reward, with a new number after every real gap."""
    # Most choices pay nothing as a rule, so one of them stands for all.
    paying = np.flatnonzero(mdp.expected_reward != 0)
    rewards = mdp.expected_reward[paying]
    if len(paying) < mdp.n_choices:
        rewards = np.append(rewards, 0.0)
    levels, level = np.unique(rewards, return_inverse=True)
    gaps = np.diff(levels) > tolerance + RESOLUTION * np.abs(levels[1:])
    numbers = np.append(0, np.cumsum(gaps))[level]
    groups = np.full(mdp.n_choices, numbers[-1:], np.int32)
    groups[paying] = numbers[: len(paying)]
    return groups


def _refined(
    mdp: MDP, labels: Ints, groups: Ints, tolerance: float, *, split_states: bool
) -> tuple[Ints, Ints]:
    classes, count = _classes(labels)
    totals, size = np.array([count, 1]), mdp.n_choices
    # Memory is only taken up where it is written to, which is little of these.
    sizes, choices, entries, following, heads, touched = np.zeros((6, size + 1), np.int32)
    weights, chances = np.zeros((2, size + 1))
    own = Groups(np.zeros(size, np.int32), sizes, mdp.choice_state, mdp.choice_start)
    own.size[0] = size
    # All choices start in one group, from which the kernel first moves those of the other groups.
    moved = np.flatnonzero(groups != _commonest(groups))
    moved = moved[np.argsort(groups[moved])]
    choices[: len(moved)], weights[: len(moved)] = moved[::-1], groups[moved[::-1]] + 1
    entering = Entering(entries, chances, following, heads, touched)
    run = kernel(split_until_stable, STEPS_PER_OUTCOME * len(mdp.successor))
    batch = choices, weights, len(moved)
    run(classes, own, totals, _incoming(mdp), entering, *batch, float(tolerance), split_states)
    return classes.label.copy(), own.label


def _commonest(labels: Ints) -> int:
    """Going by a sample, as any label would do and only the speed depends on it."""
    return int(np.bincount(labels[:: len(labels) // 1000 | 1], minlength=1).argmax())


def _classes(labels: Ints) -> tuple[Classes, int]:
    """One class per label. The largest comes first, because class 0 never splits anything."""
    sizes = np.bincount(labels)
    ranking = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    rank = np.zeros(len(sizes), np.min_scalar_type(len(ranking)))  # small types sort fastest
    rank[ranking] = np.arange(len(ranking))
    classes = Classes(*np.zeros((len(Classes._fields), len(labels)), np.int32))
    classes.label[:] = ranks = rank.take(labels)
    classes.order[:] = order = np.argsort(ranks, kind="stable")
    classes.position[order] = np.arange(len(labels), dtype=np.int32)
    stops = np.cumsum(sizes[ranking])
    classes.first[: len(stops)], classes.stop[: len(stops)] = stops - sizes[ranking], stops
    return classes, len(stops)


def _incoming(mdp: MDP) -> Incoming:
    count = len(mdp.successor)
    chances = np.ones(count, bool) if mdp.is_certain else mdp.probability
    moves = chances, mdp.successor, mdp.outcome_start
    into = sparse.csr_array(moves, shape=(mdp.n_choices, mdp.n_states)).tocsc()
    return Incoming(into.indptr, into.indices, certain(count) if mdp.is_certain else into.data)
