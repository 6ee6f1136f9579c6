"""Partition refinement, compiled.

Two partitions split each other until neither changes. A class of states splits the choices by
their probability of entering it, and a group of choices splits the states by whether they offer
it. Of the two sides of a split only the smaller is used again, so each outcome is visited at
most log₂(states) times.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from symprobe.mdp.model import MDP
from symprobe.support.types import Floats, Ints

# Numbers that differ by less than this share of their size differ only by rounding.
RESOLUTION = 1e-10
BLOCKS, TOUCHED = 0, 1


class Partition(NamedTuple):
    """Block `b` is `order[first[b]:stop[b]]`, with its `marked[b]` marked items at the front."""

    order: Ints
    position: Ints
    block: Ints
    weight: Floats
    first: Ints
    stop: Ints
    marked: Ints
    touched: Ints
    count: Ints


def refine(mdp: MDP, groups: Ints, tolerance: float = 0.0) -> tuple[Ints, Ints]:
    """The coarsest stable classes of states, and groups of choices within the given `groups`."""
    states, choices = _partition(mdp.terminal), _partition(groups)
    _refine(states, choices, mdp.choice_state, *_incoming(mdp), float(tolerance), True)
    return states.block, choices.block


def split_choices(mdp: MDP, groups: Ints, classes: Ints) -> Ints:
    """Split `groups` until the choices in each have one distribution over the fixed `classes`."""
    choices = _partition(groups)
    _refine(_partition(classes), choices, mdp.choice_state, *_incoming(mdp), 0.0, False)
    return choices.block


def reward_groups(mdp: MDP, tolerance: float = 0.0) -> Ints:
    """Number the choices by expected reward, with a new number after every real gap."""
    levels = np.unique(mdp.expected_reward)
    gaps = np.diff(levels) > tolerance + RESOLUTION * np.abs(levels[1:])
    return np.searchsorted(levels[1:][gaps], mdp.expected_reward, side="right")


def _incoming(mdp: MDP) -> tuple[Ints, Ints, Floats]:
    into = mdp.transitions.tocsc()
    return into.indptr.astype(np.int32), into.indices.astype(np.int32, copy=False), into.data


def _partition(labels: Ints) -> Partition:
    """One block per label. The largest comes first, because block 0 never splits anything."""
    size = len(labels)
    sizes = np.bincount(labels)
    ranking = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    rank = np.zeros(len(sizes), np.int32)
    rank[ranking] = np.arange(len(ranking))
    block = rank[labels.astype(np.intp, copy=False)]
    order = np.argsort(block, kind="stable").astype(np.int32)
    position, first, stop, marked, touched = np.zeros((5, size), np.int32)
    position[order] = np.arange(size, dtype=np.int32)
    stop[: len(ranking)] = np.cumsum(sizes[ranking])
    first[: len(ranking)] = stop[: len(ranking)] - sizes[ranking]
    count = np.array([len(ranking), 0], np.int32)
    return Partition(order, position, block, np.zeros(size), first, stop, marked, touched, count)


@njit(cache=True)
def _refine(
    states: Partition,
    choices: Partition,
    owner: Ints,
    into_start: Ints,
    into_choice: Ints,
    into_probability: Floats,
    tolerance: float,
    split_states: bool,
) -> None:
    # The choices that one state has in one group share a tally of how many they are.
    tally_of = owner.copy()
    tally = np.zeros(len(states.order) + len(owner), np.int32)
    for state in owner:
        tally[state] += 1
    tallies = len(states.order)
    moved_to = np.full(len(states.order), -1, np.int32)

    # New blocks take the next number, so two counters are the whole work list.
    next_class = next_group = 1
    while True:
        if split_states and next_group < choices.count[BLOCKS]:
            group = range(choices.first[next_group], choices.stop[next_group])
            next_group += 1
            for at in group:
                _mark(states, owner[choices.order[at]], 1.0)
            # Weight 1: all of the state's choices left their old group. Weight 2: some stayed.
            for at in group:
                choice = choices.order[at]
                state, old = owner[choice], tally_of[choice]
                if moved_to[state] < 0:
                    moved = int(states.weight[state])
                    moved_to[state], states.weight[state] = old, 1.0
                    if moved < tally[old]:
                        moved_to[state], states.weight[state] = tallies, 2.0
                        tally[old] -= moved
                        tally[tallies] = moved
                        tallies += 1
                tally_of[choice] = moved_to[state]
            for at in group:
                moved_to[owner[choices.order[at]]] = -1
            _split(states, 0.0)
        elif next_class < states.count[BLOCKS]:
            for at in range(states.first[next_class], states.stop[next_class]):
                state = states.order[at]
                for entry in range(into_start[state], into_start[state + 1]):
                    _mark(choices, into_choice[entry], into_probability[entry])
            next_class += 1
            _split(choices, tolerance)
        else:
            return


@njit(cache=True)
def _mark(partition: Partition, item: int, weight: float) -> None:
    """Add to the weight of an item, which is 0 until it is marked."""
    order, position, block = partition.order, partition.position, partition.block[item]
    front = partition.first[block] + partition.marked[block]
    if position[item] >= front:
        if partition.marked[block] == 0:
            partition.touched[partition.count[TOUCHED]] = block
            partition.count[TOUCHED] += 1
        partition.marked[block] += 1
        other = order[front]
        order[position[item]], position[other] = other, position[item]
        order[front], position[item] = item, front
        partition.weight[item] = 0.0
    partition.weight[item] += weight


@njit(cache=True)
def _split(partition: Partition, tolerance: float) -> None:
    """Cut every block with marks wherever its sorted weights have a gap, and clear the marks."""
    order, weight = partition.order, partition.weight
    for index in range(partition.count[TOUCHED]):
        block = partition.touched[index]
        start = partition.first[block]
        end = start + partition.marked[block]
        partition.marked[block] = 0
        for at in range(start + 1, end):
            if weight[order[at]] > weight[order[at - 1]]:
                _sort_heaviest_first(order, partition.position, weight, start, end)
                break
        for cut in range(start + 1, min(end + 1, partition.stop[block])):
            above, below = weight[order[cut - 1]], weight[order[cut]] if cut < end else 0.0
            if above - below > tolerance + RESOLUTION * above:
                block = _cut(partition, block, cut)
    partition.count[TOUCHED] = 0


@njit(cache=True)
def _sort_heaviest_first(order: Ints, position: Ints, weight: Floats, start: int, end: int) -> None:
    items = order[start:end].copy()
    keys = np.empty(len(items))
    for offset, item in enumerate(items):
        keys[offset] = -weight[item]
    for offset, source in enumerate(np.argsort(keys, kind="mergesort")):
        order[start + offset], position[items[source]] = items[source], start + offset


@njit(cache=True)
def _cut(partition: Partition, block: int, cut: int) -> int:
    """Give the smaller side of the cut a new number. Return the number of the side after it."""
    first, stop = partition.first, partition.stop
    new = partition.count[BLOCKS]
    partition.count[BLOCKS] += 1
    if cut - first[block] <= stop[block] - cut:
        first[new], stop[new], first[block], after = first[block], cut, cut, block
    else:
        first[new], stop[new], stop[block], after = cut, stop[block], cut, new
    for at in range(first[new], stop[new]):
        partition.block[partition.order[at]] = new
    return after
