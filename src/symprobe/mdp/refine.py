"""Partition refinement: the coarsest classes of states and groups of choices that are stable.

Classes of states and groups of choices split each other until neither changes. A class splits
the groups by their probability of entering it, and each new group splits the classes by whether
their states offer it. Of the two sides of a split class only the smaller is used again, so each
outcome is visited at most log₂(states) times.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from symprobe.mdp.model import MDP, certain
from symprobe.support.arrays import Floats, Ints
from symprobe.support.kernels import helper, kernel

# Numbers that differ by less than this share of their size differ only by rounding.
RESOLUTION = 1e-10
CLASSES, GROUPS = 0, 1
STEPS_PER_OUTCOME = 5


class StateClasses(NamedTuple):
    """Class k holds the states `order[first[k]:stop[k]]`, the `marked[k]` ones at the front."""

    label: Ints
    position: Ints
    order: Ints
    first: Ints
    stop: Ints
    marked: Ints
    touched: Ints


class ChoiceGroups(NamedTuple):
    """The `label` of each choice, and the `size` of each group. The rest is the MDP's."""

    label: Ints
    size: Ints
    owner: Ints
    choice_start: Ints


class Incoming(NamedTuple):
    """The outcomes that lead to state s are `start[s]:start[s + 1]`."""

    start: Ints
    choice: Ints
    probability: Floats


class Entering(NamedTuple):
    """The choices that can enter one class, in a linked list for each of the `groups` touched.

    Entries count from 1, so 0 ends a list.
    """

    choice: Ints
    chance: Floats
    next: Ints
    head: Ints
    groups: Ints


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


def refine(
    mdp: MDP, groups: Ints, tolerance: float = 0.0, *, fixed: Ints | None = None
) -> tuple[Ints, Ints]:
    """The coarsest stable classes of states, and groups of choices within the given `groups`.

    With `fixed` classes, only the groups are split, until each has one distribution over those.
    """
    classes, count = _classes(mdp.terminal.view(np.int8) if fixed is None else fixed)
    totals, size = np.array([count, 1]), mdp.n_choices
    # Memory is only taken up where it is written to, which is little of these.
    sizes, choices, entries, following, heads, touched = np.zeros((6, size + 1), np.int32)
    weights, chances = np.zeros((2, size + 1))
    own = ChoiceGroups(np.zeros(size, np.int32), sizes, mdp.choice_state, mdp.choice_start)
    own.size[0] = size
    # All choices start in one group, from which the kernel first moves those of the other groups.
    moved = np.flatnonzero(groups != _commonest(groups))
    moved = moved[np.argsort(groups[moved])]
    choices[: len(moved)], weights[: len(moved)] = moved[::-1], groups[moved[::-1]] + 1
    entering = Entering(entries, chances, following, heads, touched)
    run = kernel(_refine, STEPS_PER_OUTCOME * len(mdp.successor))
    batch = choices, weights, len(moved)
    run(classes, own, totals, _incoming(mdp), entering, *batch, float(tolerance), fixed is None)
    return classes.label.copy(), own.label


def _commonest(labels: Ints) -> int:
    """Going by a sample, as any label would do and only the speed depends on it."""
    return int(np.bincount(labels[:: len(labels) // 1000 | 1], minlength=1).argmax())


def _classes(labels: Ints) -> tuple[StateClasses, int]:
    """One class per label. The largest comes first, because class 0 never splits anything."""
    sizes = np.bincount(labels)
    ranking = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    rank = np.zeros(len(sizes), np.min_scalar_type(len(ranking)))  # small types sort fastest
    rank[ranking] = np.arange(len(ranking))
    classes = StateClasses(*np.zeros((len(StateClasses._fields), len(labels)), np.int32))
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


def _refine(
    classes: StateClasses,
    groups: ChoiceGroups,
    totals: Ints,
    incoming: Incoming,
    entering: Entering,
    choices: Ints,
    weights: Floats,
    count: int,
    tolerance: float,
    split_states: bool,
) -> None:
    """`choices[:count]` are those of one group that have `weights`, the heaviest first."""
    group, margin = 0, 0.0
    # New classes take the next number, so one counter is the whole work list.
    next_class, pending = 1, 0
    while True:
        first = 0
        for cut in range(1, count + 1):
            above, below = weights[cut - 1], weights[cut] if cut < count else 0.0
            if above - below > margin + RESOLUTION * above and cut - first < groups.size[group]:
                _new_group(groups, totals, choices, first, cut, group)
                if split_states:
                    _split_classes(classes, groups, totals, choices, first, cut, group)
                first = cut
        while not pending:
            if next_class == totals[CLASSES]:
                return
            pending = _enter(classes, groups, incoming, entering, next_class)
            next_class += 1
        pending -= 1
        group, margin = entering.groups[pending], tolerance
        count = _collect(groups, entering, group, choices, weights)


@helper
def _enter(
    classes: StateClasses, groups: ChoiceGroups, incoming: Incoming, entering: Entering, number: int
) -> int:
    """Sum each choice's chance of entering the class. Return how many groups have such choices.

    Until it is collected, such a choice has minus its entry for a label.
    """
    entries = touched = 0
    for at in range(classes.first[number], classes.stop[number]):
        state = classes.order[at]
        for outcome in range(incoming.start[state], incoming.start[state + 1]):
            choice = incoming.choice[outcome]
            group = groups.label[choice]
            if group < 0:
                entering.chance[-group] += incoming.probability[outcome]
            elif groups.size[group] > 1:
                entries += 1
                if not entering.head[group]:
                    entering.groups[touched] = group
                    touched += 1
                entering.choice[entries] = choice
                entering.chance[entries] = incoming.probability[outcome]
                entering.next[entries] = entering.head[group]
                entering.head[group] = entries
                groups.label[choice] = -entries
    return touched


@helper
def _collect(
    groups: ChoiceGroups, entering: Entering, group: int, choices: Ints, weights: Floats
) -> int:
    """Empty the group's list into `choices` and `weights`, heaviest first. Return its length."""
    count, is_sorted, entry = 0, True, entering.head[group]
    entering.head[group] = 0
    while entry:
        choices[count], weights[count] = entering.choice[entry], entering.chance[entry]
        groups.label[choices[count]] = group
        if count and weights[count] > weights[count - 1]:
            is_sorted = False
        count += 1
        entry = entering.next[entry]
    # Shell's sort: Numba's own allocates, and takes longer to compile than all the rest.
    gap = 1 if is_sorted else count
    while gap > 1:
        gap = gap // 3 | 1
        for start in range(gap, count):
            choice, weight, at = choices[start], weights[start], start
            while at >= gap and weights[at - gap] < weight:
                choices[at], weights[at] = choices[at - gap], weights[at - gap]
                at -= gap
            choices[at], weights[at] = choice, weight
    return count


@helper
def _new_group(
    groups: ChoiceGroups, totals: Ints, choices: Ints, first: int, stop: int, old: int
) -> None:
    new = totals[GROUPS]
    totals[GROUPS] += 1
    groups.size[new] = stop - first
    groups.size[old] -= stop - first
    for at in range(first, stop):
        groups.label[choices[at]] = new


@helper
def _split_classes(
    classes: StateClasses,
    groups: ChoiceGroups,
    totals: Ints,
    choices: Ints,
    first: int,
    stop: int,
    old: int,
) -> None:
    """These choices left the `old` group. A state now offers that, the new one, or both.

    A state's choices lie side by side, so looking through them beats keeping count.
    """
    touched = 0
    for at in range(first, stop):
        state = groups.owner[choices[at]]
        number = classes.label[state]
        front = classes.first[number] + classes.marked[number]
        if classes.position[state] >= front and classes.stop[number] > classes.first[number] + 1:
            if not classes.marked[number]:
                classes.touched[touched] = number
                touched += 1
            classes.marked[number] += 1
            _move(classes, state, front)
    for index in range(touched):
        number = classes.touched[index]
        both = classes.first[number]
        end = both + classes.marked[number]
        classes.marked[number] = 0
        for at in range(both, end):
            state, offers_old = classes.order[at], False
            for choice in range(groups.choice_start[state], groups.choice_start[state + 1]):
                offers_old |= groups.label[choice] == old
            if offers_old:
                _move(classes, state, both)
                both += 1
        _cut(classes, totals, _cut(classes, totals, number, both), end)


@helper
def _move(classes: StateClasses, state: int, to: int) -> None:
    other, here = classes.order[to], classes.position[state]
    classes.order[here], classes.position[other] = other, here
    classes.order[to], classes.position[state] = state, to


@helper
def _cut(classes: StateClasses, totals: Ints, number: int, cut: int) -> int:
    """Give the smaller side of the cut a new number. Return the number of the side after it."""
    first, stop = classes.first[number], classes.stop[number]
    if not first < cut < stop:
        return number
    new = totals[CLASSES]
    totals[CLASSES] += 1
    before, after = (new, number) if cut - first <= stop - cut else (number, new)
    classes.first[before], classes.stop[before] = first, cut
    classes.first[after], classes.stop[after] = cut, stop
    for at in range(classes.first[new], classes.stop[new]):
        classes.label[classes.order[at]] = new
    return int(after)
