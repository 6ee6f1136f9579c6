"""Transitions that were played or logged."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from scipy import sparse

from symprobe.mdp.reduction import Counterexample
from symprobe.support.arrays import Array, Bools, Floats, Ints
from symprobe.symmetry.evidence import Evidence
from symprobe.symmetry.generator import Symmetry, distinct_rows, middle

# How far a transition may be from its image, as a share of a typical step.
TOLERANCE = 0.02
NOISE = 1e-3  # of a typical step. Less is put down to rounding and to iterative solvers
ARRAYS = ("observations", "actions", "successors", "rewards", "terminal", "episodes")


@dataclass(frozen=True, eq=False)
class Experience:
    """Every array has one row per transition. Those of different episodes are independent."""

    observations: Array
    actions: Array
    successors: Array
    rewards: Floats
    terminal: Bools
    episodes: Ints
    action_space: spaces.Space[Any]

    def __len__(self) -> int:
        return len(self.rewards)

    @cached_property
    def states(self) -> Floats:
        """(transitions, coordinates)."""
        return self.observations.reshape(len(self), -1).astype(float)

    @cached_property
    def outcomes(self) -> Floats:
        """(transitions, coordinates + 2): the change of each coordinate, the reward, the end."""
        change = self.successors.reshape(len(self), -1) - self.states
        return np.column_stack([change, self.rewards, self.terminal])

    @cached_property
    def typical_step(self) -> Floats:
        """(outcomes,): the usual size of each coordinate's change, and the spread of the reward."""
        typical = np.sqrt((self.outcomes**2).mean(axis=0))
        typical[-2:] = self.rewards.std() or typical[-2], 1
        return np.where(typical > 1e-12, typical, 1.0)

    @cached_property
    def action_coordinates(self) -> Floats:
        """(transitions, coordinates), from the middle of their range, or one-hot if discrete."""
        space = self.action_space
        if isinstance(space, spaces.Box):
            return np.asarray(self.actions.reshape(len(self), -1) - middle(space))
        distinct, which = distinct_rows(self.actions)
        return np.array([spaces.flatten(space, action) for action in distinct], float)[which]

    @cached_property
    def episode_index(self) -> Ints:
        """(transitions,): the episodes, numbered from 0 without gaps."""
        return np.unique(self.episodes, return_inverse=True)[1]

    def episode_sums(self, values: Floats) -> Floats:
        """From (transitions, columns) to (episodes, columns), whose rows are independent."""
        members = sparse.csr_array((np.ones(len(self)), (self.episode_index, np.arange(len(self)))))
        return np.asarray(members @ values)

    def take(self, rows: Ints | slice) -> "Experience":
        return replace(self, **{name: getattr(self, name)[rows] for name in ARRAYS})

    def joined(self, other: "Experience") -> "Experience":
        both = {name: [getattr(own, name) for own in (self, other)] for name in ARRAYS}
        arrays: dict[str, Any] = {name: np.concatenate(parts) for name, parts in both.items()}
        return replace(self, **arrays)

    def finite(self) -> "Experience":
        """Without the transitions in which the simulator broke down."""
        return self.take(np.flatnonzero(np.isfinite(self.outcomes).all(axis=1)))

    def image(self, symmetry: Symmetry) -> "Experience":
        """The transitions that the task would have too, if this were a symmetry of it."""
        return replace(
            self,
            observations=symmetry.map_observations(self.observations),
            actions=symmetry.map_actions(self.actions),
            successors=symmetry.map_observations(self.successors),
        )

    def moved_in(self, image: "Experience") -> Bools:
        """The transitions that differ from their images. The others would only dilute a test."""
        ours, theirs = (
            np.hstack([own.states, own.action_coordinates, own.outcomes]) for own in (self, image)
        )
        return np.asarray((ours != theirs).any(axis=1))

    def outcome_name(self, column: int) -> str:
        size = self.states.shape[1]
        names = {size: "the reward", size + 1: "whether the episode ends"}
        return names.get(column, f"the change in coordinate {column}")


def refuted(error: float, tested: Experience, row: int, image: Array, reason: str) -> Evidence:
    """`image` is that of the observation in `row`."""
    state, action = shown(tested.observations[row]), shown(tested.actions[row])
    return Evidence(
        "no", error, len(tested), reason, Counterexample(state, action, shown(image), reason)
    )


def shown(values: Array) -> str:
    """
    >>> shown(np.array([0.123456, -20.0]))
    '[0.1235, -20]'
    """
    return np.array2string(
        np.asarray(values),
        separator=", ",
        formatter={"float_kind": "{:z.4g}".format},
        threshold=30,
        max_line_width=10_000,
    )
