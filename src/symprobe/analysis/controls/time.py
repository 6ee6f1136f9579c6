"""A control for time, where a relation's classes were visited at different times."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from symprobe.analysis.geometry.gram import group_means
from symprobe.analysis.relation import classes_of
from symprobe.analysis.representation import Representation
from symprobe.analysis.space import TIME, StateSpace
from symprobe.support.arrays import Floats, Ints
from symprobe.support.errors import listing

WAVES = np.arange(1, 4)
# Of the waves' variance: two blocks give 0.6, and four blocks of each of two classes 0.02.
MAX_SHARE_BETWEEN_CLASSES = 0.01
MIN_CHANGES = 0.3  # of class, as a share of those in a shuffled order
LEVEL = 0.01


def with_trial_order(
    space: StateSpace, found: Representation, tested: Sequence[str]
) -> tuple[StateSpace, list[str]]:
    """`with_time` for repeated rows, whose trials go by their numbers or else as they come."""
    rows = [row for row, state in enumerate(found.states) if state in space.index]
    state = np.array([space.index[found.states[row]] for row in rows], np.int64)
    if found.trials is None or len(state) == len(np.unique(state)):
        return space, []
    trial, names = pd.factorize(np.array(found.trials, str)[rows])
    numbers = [float(own[1]) for name in names if (own := re.fullmatch(r"\D*(\d+\.?\d*)", name))]
    if len(numbers) == len(names):
        trial = np.unique(numbers, return_inverse=True)[1][trial]
    order = np.argsort(trial, kind="stable")
    return with_time(space, state[order], found.source, tested, trial[order] / max(trial.max(), 1))


def with_time(
    space: StateSpace, state: Ints, name: str, tested: Sequence[str], times: Floats | None = None
) -> tuple[StateSpace, list[str]]:
    """Controlled for when each state was visited, if that is needed; and a note that says so.

    Shifting the activity in time is no guard here: a drift fits the real blocks better than any
    shifted ones.

    Args:
        state: The state of each visit or trial, in time order.
        tested: The relations that matter, or none for all.
        times: From 0 to 1. By default the visits are evenly spaced.
    """
    # The leading components of a random walk, at their relative sizes.
    times = np.linspace(0, 1, len(state)) if times is None else times
    waves = np.cos(np.pi * times[:, None] * WAVES) / WAVES
    if not np.ptp(times) or not (blocked := _blocked_relations(state, waves, space, tested)):
        return space, []
    visited, place = np.unique(state, return_inverse=True)
    when = np.zeros((len(space.states), len(WAVES)))
    when[visited] = group_means(waves, place)
    note = (
        f"In {name}, the classes of {listing(blocked)} were visited at different times, so a slow "
        "drift could imitate them. Time is controlled for, which makes real effects harder to "
        "show. Interleave the classes to avoid that."
    )
    return replace(space, controls={**space.controls, TIME: when}), [note]


def _blocked_relations(
    state: Ints, waves: Floats, space: StateSpace, tested: Sequence[str]
) -> list[str]:
    size, blocked = len(state), []
    for name, labels in space.relations.items():
        classes = np.unique(classes_of(labels)[state], return_inverse=True)[1]
        degrees = classes.max(), size - classes.max() - 1
        if (tested and name not in tested) or not all(degrees):
            continue
        means = group_means(waves, classes)[classes]
        between = ((means - waves.mean(axis=0)) ** 2).sum() / degrees[0]
        within = ((waves - means) ** 2).sum() / degrees[1]
        share = 1 - within / waves.var(axis=0, ddof=1).sum()
        # In few trials, a shuffled order can give such a share too.
        changes = np.mean(np.diff(classes) != 0) / (1 - np.sum(np.bincount(classes) ** 2) / size**2)
        is_unshuffled = changes < MIN_CHANGES or fdtrc(*degrees, between / within) < LEVEL
        if share > MAX_SHARE_BETWEEN_CLASSES and is_unshuffled:
            blocked.append(name)
    return blocked
