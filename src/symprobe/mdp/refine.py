"""Partition refinement, compiled.

Two partitions split each other until neither changes. A class of states splits the choices by
their probability of entering it, and a group of choices splits the states by whether they offer
it. Of the two sides of a split only the smaller is used again, so each outcome is visited at
most log₂(states) times.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numba import njit

from symprobe.mdp.model import MDP
from symprobe.support.compiling import CAN_CACHE
from symprobe.support.types import Array, Floats, Ints

# Numbers that differ by less than this share of their size differ only by rounding.
RESOLUTION = 1e-10
BLOCKS, TOUCHED = 0, 1


# Records keep what is used together in one cache line.
ITEM = np.dtype([("block", "i4"), ("position", "i4"), ("weight", "f8")], align=True)
BLOCK = np.dtype([("first", "i4"), ("stop", "i4"), ("marked", "i4")], align=True)

F = TypeVar("F", bound=Callable[..., Any])


def inlined(function: F) -> F:
    """Reference counting would take three quarters of the time in these small functions."""
    return cast(F, cast(Any, njit)(cache=CAN_CACHE, forceinline=True, _nrt=False)(function))


def allocating(function: F) -> F:
    """For a function that needs reference counting, though its caller does without."""
    return cast(F, cast(Any, njit)(cache=CAN_CACHE, _nrt=True)(function))


class Partition(NamedTuple):
    """A block holds the items `order[first:stop]`, with the marked ones at the front."""

    order: Ints
    items: Array
    blocks: Array
    touched: Ints
    totals: Ints


def refine(mdp: MDP, groups: Ints, tolerance: float = 0.0) -> tuple[Ints, Ints]:
    """The coarsest stable classes of states, and groups of choices within the given `groups`."""
    states, choices = _partition(mdp.terminal.astype(int)), _partition(groups)
    _refine(states, choices, mdp.choice_state, *_incoming(mdp), float(tolerance), True)
    return states.items["block"].copy(), choices.items["block"].copy()


def split_choices(mdp: MDP, groups: Ints, classes: Ints, tolerance: float = 0.0) -> Ints:
    """Split `groups` until the choices in each have one distribution over the fixed `classes`."""
    choices = _partition(groups)
    _refine(
        _partition(classes), choices, mdp.choice_state, *_incoming(mdp), float(tolerance), False
    )
    return choices.items["block"].copy()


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
    order = np.argsort(rank[labels], kind="stable").astype(np.int32)
    items, blocks = np.zeros(size, ITEM), np.zeros(size, BLOCK)
    items["block"] = rank[labels]
    items["position"][order] = np.arange(size, dtype=np.int32)
    used = blocks[: len(ranking)]
    used["stop"] = np.cumsum(sizes[ranking])
    used["first"] = used["stop"] - sizes[ranking]
    return Partition(order, items, blocks, np.zeros(size, np.int32), np.array([len(used), 0]))


@njit(cache=CAN_CACHE)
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
        if split_states and next_group < choices.totals[BLOCKS]:
            group = range(choices.blocks[next_group].first, choices.blocks[next_group].stop)
            next_group += 1
            for at in group:
                _mark(states, owner[choices.order[at]], 1.0)
            # Weight 1: all of the state's choices left their old group. Weight 2: some stayed.
            for at in group:
                choice = choices.order[at]
                state, old = owner[choice], tally_of[choice]
                if moved_to[state] < 0:
                    moved = int(states.items[state].weight)
                    moved_to[state], states.items[state].weight = old, 1.0
                    if moved < tally[old]:
                        moved_to[state], states.items[state].weight = tallies, 2.0
                        tally[old] -= moved
                        tally[tallies] = moved
                        tallies += 1
                tally_of[choice] = moved_to[state]
            for at in group:
                moved_to[owner[choices.order[at]]] = -1
            _split(states, 0.0)
        elif next_class < states.totals[BLOCKS]:
            for at in range(states.blocks[next_class].first, states.blocks[next_class].stop):
                state = states.order[at]
                for entry in range(into_start[state], into_start[state + 1]):
                    _mark(choices, into_choice[entry], into_probability[entry])
            next_class += 1
            _split(choices, tolerance)
        else:
            return


@inlined
def _mark(partition: Partition, index: int, weight: float) -> None:
    """Add to the weight of an item, which is 0 until it is marked."""
    item = partition.items[index]
    block = partition.blocks[item.block]
    front = block.first + block.marked
    if item.position >= front:
        if block.marked == 0:
            partition.touched[partition.totals[TOUCHED]] = item.block
            partition.totals[TOUCHED] += 1
        block.marked += 1
        other = partition.order[front]
        partition.order[item.position], partition.items[other].position = other, item.position
        partition.order[front], item.position = index, front
        item.weight = 0.0
    item.weight += weight


@inlined
def _split(partition: Partition, tolerance: float) -> None:
    """Cut every block with marks wherever its sorted weights have a gap, and clear the marks."""
    order, items = partition.order, partition.items
    for index in range(partition.totals[TOUCHED]):
        number = partition.touched[index]
        block = partition.blocks[number]
        start, end = block.first, block.first + block.marked
        block.marked = 0
        for at in range(start + 1, end):
            if items[order[at]].weight > items[order[at - 1]].weight:
                _sort_heaviest_first(order, items, start, end)
                break
        for cut in range(start + 1, min(end + 1, block.stop)):
            above = items[order[cut - 1]].weight
            below = items[order[cut]].weight if cut < end else 0.0
            if above - below > tolerance + RESOLUTION * above:
                number = _cut(partition, number, cut)
    partition.totals[TOUCHED] = 0


@allocating
def _sort_heaviest_first(order: Ints, items: Array, start: int, end: int) -> None:
    members = order[start:end].copy()
    keys = np.empty(len(members))
    for offset, member in enumerate(members):
        keys[offset] = -items[member].weight
    for at, source in enumerate(np.argsort(keys, kind="mergesort"), start):
        order[at], items[members[source]].position = members[source], at


@inlined
def _cut(partition: Partition, number: int, cut: int) -> int:
    """Give the smaller side of the cut a new number. Return the number of the side after it."""
    fresh = partition.totals[BLOCKS]
    partition.totals[BLOCKS] += 1
    old, new = partition.blocks[number], partition.blocks[fresh]
    if cut - old.first <= old.stop - cut:
        new.first, new.stop, old.first, after = old.first, cut, cut, number
    else:
        new.first, new.stop, old.stop, after = cut, old.stop, cut, fresh
    for at in range(new.first, new.stop):
        partition.items[partition.order[at]].block = fresh
    return after
