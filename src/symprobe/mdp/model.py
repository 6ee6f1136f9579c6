"""The finite MDP, stored as two nested compressed-row tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy
from scipy import sparse

from symprobe.support.arrays import Array, Bools, Floats, Ints, first
from symprobe.support.errors import SymprobeError

# Enough for thirds that were written with six digits. Sums are then scaled to exactly 1.
PROBABILITY_TOLERANCE = 1e-5
CANCELLATION = 1e-13
MAX_STATES = 5_000_000
MAX_ENTRIES = 50_000_000
MAX_REWARD = 1e100


@dataclass(frozen=True, eq=False, repr=False)
class MDP:
    """States offer choices, and choices have outcomes.

    State `s` owns the choices `choice_start[s]:choice_start[s + 1]`, in the order of their
    actions, and is terminal if it has none. Choice `c` owns the outcomes
    `outcome_start[c]:outcome_start[c + 1]`. A successor may occur in several outcomes of a choice.
    The `state_ids` are spelled out as `states` only on request, as that takes 60 bytes each.
    """

    state_ids: Sequence[object]
    actions: Sequence[str]
    choice_start: Ints
    choice_action: Ints
    outcome_start: Ints
    successor: Ints
    probability: Floats
    reward: Floats
    discount: float = 0.99

    def __post_init__(self) -> None:
        if not 0 <= self.discount < 1:
            raise SymprobeError(
                f"The discount must be at least 0 and below 1, not {self.discount}."
            )

    @classmethod
    def from_outcomes(
        cls,
        states: Sequence[object],
        actions: Sequence[str],
        *,
        state: Ints,
        action: Ints,
        successor: Ints,
        probability: Floats,
        reward: Floats,
        discount: float = 0.99,
    ) -> "MDP":
        """Build and check an MDP from one entry per outcome, in any order."""
        check_size(len(states), len(actions), len(state))
        for indices, names in (state, states), (action, actions), (successor, states):
            if (bad := first((indices < 0) | (indices >= len(names)))) is not None:
                raise SymprobeError(
                    f"The index {indices[bad]} is not one of 0 to {len(names) - 1}."
                )
        choices, choice = np.unique(
            state.astype(np.int64) * len(actions) + action, return_inverse=True
        )

        def fault(index: int, problem: str) -> SymprobeError:
            owner, move = divmod(choices[index], len(actions))
            name = str(states[owner])
            return SymprobeError(f"State {name!r}, action {actions[move]!r}: {problem}.")

        valid = (probability >= 0) & (np.abs(reward) <= MAX_REWARD)
        if (bad := first(~valid)) is not None:
            problem = f"probability {probability[bad]} with reward {reward[bad]} is not valid"
            raise fault(choice[bad], problem)
        total = np.bincount(choice, probability)
        if (bad := first(np.abs(total - 1) > PROBABILITY_TOLERANCE)) is not None:
            raise fault(bad, f"the probabilities sum to {total[bad]:.9g}, not 1")

        order = np.argsort(choice, kind="stable")
        order = order[probability[order] > 0]
        chances = probability[order] / total[choice[order]]
        return cls(
            states,
            actions,
            choice_start=starts(np.bincount(choices // len(actions), minlength=len(states))),
            choice_action=(choices % len(actions)).astype(np.int32),
            outcome_start=starts(np.bincount(choice[order], minlength=len(choices))),
            successor=successor[order].astype(np.int32),
            probability=certain(len(order)) if len(order) == len(choices) else chances,
            reward=reward[order].astype(np.float64),
            discount=discount,
        )

    def __repr__(self) -> str:
        return f"MDP({self.n_states} states, {len(self.actions)} actions, γ={self.discount})"

    @cached_property
    def states(self) -> Sequence[str]:
        return list(map(str, self.state_ids))

    @property
    def n_states(self) -> int:
        return len(self.state_ids)

    @property
    def n_choices(self) -> int:
        return len(self.choice_action)

    @property
    def is_certain(self) -> bool:
        """Whether each choice has one outcome."""
        return len(self.successor) == self.n_choices

    @property
    def deterministic(self) -> bool:
        return self.is_certain or bool(self.transitions.nnz == self.n_choices)

    @cached_property
    def terminal(self) -> Bools:
        return np.equal(np.diff(self.choice_start), 0)

    @cached_property
    def choice_state(self) -> Ints:
        return np.repeat(np.arange(self.n_states, dtype=np.int32), np.diff(self.choice_start))

    @cached_property
    def outcome_choice(self) -> Ints:
        return np.repeat(np.arange(self.n_choices, dtype=np.int32), np.diff(self.outcome_start))

    @cached_property
    def expected_reward(self) -> Floats:
        """r(s, a), per choice."""
        if self.is_certain:
            return self.reward
        paying = np.flatnonzero(self.reward != 0).astype(np.int32)
        choice = np.searchsorted(self.outcome_start, paying, side="right") - 1
        weighted = self.probability[paying] * self.reward[paying]
        total = np.bincount(choice, weighted, self.n_choices).astype(float, copy=False)
        size = np.bincount(choice, np.abs(weighted), self.n_choices)
        # Gains and losses that cancel leave rounding noise, which must not count as a reward.
        total[choice[np.abs(total[choice]) <= CANCELLATION * size[choice]]] = 0
        return total

    @cached_property
    def transitions(self) -> sparse.csr_array:
        """P(s, a, s'), as choices × states."""
        entries = self.probability, self.successor, self.outcome_start
        moves = sparse.csr_array(entries, shape=(self.n_choices, self.n_states), copy=True)
        moves.sum_duplicates()
        return moves

    @cached_property
    def choice_table(self) -> Ints:
        """The choice for each state and action, or −1 where the action is not offered."""
        return self.by_action(np.arange(self.n_choices), missing=-1)

    @cached_property
    def links(self) -> sparse.csr_array:
        """States × states, true where one step can lead from the first to the second."""
        ends = self.choice_state[self.outcome_choice], self.successor
        return sparse.csr_array((np.ones(len(ends[1]), bool), ends), shape=(self.n_states,) * 2)

    def by_action(self, per_choice: Array, missing: float) -> Array:
        """One entry per choice as states × actions, with `missing` where there is no choice."""
        table = np.full((self.n_states, len(self.actions)), missing, per_choice.dtype)
        table[self.choice_state, self.choice_action] = per_choice
        return table

    def backup(self, values: Floats) -> Floats:
        """r(s, a) + γ Σ P(s, a, s') V(s'), per choice."""
        q: Floats = self.expected_reward + self.discount * (self.transitions @ values)
        return q

    def choices(self, state: int) -> Ints:
        return np.arange(self.choice_start[state], self.choice_start[state + 1])

    def terminal_states(self) -> list[str]:
        return [str(self.state_ids[state]) for state in np.flatnonzero(self.terminal).tolist()]

    def names(self, choice: int) -> tuple[str, str]:
        """The state and the action of a choice."""
        return self.states[self.choice_state[choice]], self.actions[self.choice_action[choice]]


def certain(outcomes: int) -> Floats:
    """This many probabilities of 1, which take no memory."""
    return np.broadcast_to(1.0, outcomes)


def starts(sizes: Ints) -> Ints:
    """Where each row of a compressed table starts, and where the last one stops.

    >>> starts(np.array([2, 0, 1])).tolist()
    [0, 2, 2, 3]
    """
    bounds = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, dtype=np.int32, out=bounds[1:])
    return bounds


def reached(links: sparse.sparray, sources: Ints) -> Bools:
    """The nodes that some path leads to from any of the sources."""
    steps = scipy.sparse.csgraph.dijkstra(links, indices=sources, unweighted=True, min_only=True)
    return np.asarray(np.isfinite(steps))


def check_size(states: int, actions: int, outcomes: int) -> None:
    for what, count, limit in (
        ("states", states, MAX_STATES),
        ("pairs of a state and an action name", states * actions, MAX_ENTRIES),
        ("outcomes", outcomes, MAX_ENTRIES),
    ):
        if count > limit:
            raise SymprobeError(f"The task has {count:,} {what}, over the limit of {limit:,}.")
