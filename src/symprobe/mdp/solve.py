"""Optimal values and actions, by policy iteration with exact evaluation."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse
from scipy.sparse.linalg import bicgstab, splu

from symprobe.mdp.model import MDP
from symprobe.support.compiling import CAN_CACHE
from symprobe.support.types import Bools, Floats, Ints

TIE_TOLERANCE = 1e-12
LAST_DIGITS = 4 * float(np.finfo(float).eps)
# Values near FAINT are about to underflow, and differences below FLOOR are lost already.
FAINT, FLOOR = 1e-200, 1e-300
SMALL_SYSTEM = 1_000
KRYLOV_STEPS = 100
VISITS = 8


@dataclass(frozen=True, eq=False)
class Solution:
    """`values` per state; `optimal` as states × actions, true for every tied best action."""

    values: Floats
    optimal: Bools


class Problem(NamedTuple):
    """Per choice, sorted by state: its state, r, and γP over the states that have choices."""

    owner: Ints
    reward: Floats
    onward: sparse.csr_array


def solve(mdp: MDP) -> Solution:
    """Solve V(s) = max_a [r(s, a) + γ Σ P(s, a, s') V(s')].

    Actions tie when their values agree to TIE_TOLERANCE of their own size, however small that is.
    """
    live = np.flatnonzero(~mdp.terminal)
    values, optimal = np.zeros(mdp.n_states), np.zeros(mdp.n_choices, bool)
    if len(live):
        owner = np.searchsorted(live, mdp.choice_state)
        problem = Problem(owner, mdp.expected_reward, mdp.discount * mdp.transitions[:, live])
        values[live], optimal, size = _iterate(problem, mdp.discount)
        _break_faint_ties(problem, mdp.discount, values[live], optimal, size)
    return Solution(values, mdp.by_action(optimal, missing=False))


def _iterate(problem: Problem, discount: float) -> tuple[Floats, Bools, Floats]:
    """Optimal values, which choices are optimal, and each choice's value were all rewards |r|."""
    owner, reward, onward = problem
    into = onward.tocsc()
    incoming = into.indptr.astype(np.int64), into.indices.astype(np.int64), into.data
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    policy = np.lexsort((-reward, owner))[starts]
    # With a discount near 1, a hundredth of a step's delay is still no tie.
    precision = np.clip((1 - discount) / 100, LAST_DIGITS, TIE_TOLERANCE)
    record = np.full(len(policy), -np.inf)
    while True:
        evaluate = _evaluator(onward[policy])
        values, sizes = evaluate(reward[policy]), evaluate(np.abs(reward[policy]))
        q, size = reward + onward @ values, np.abs(reward) + onward @ sizes
        slack = precision * (size + sizes[owner]) + FLOOR
        better = q > q[policy][owner] + slack
        # Every round must set a new record somewhere, so rounding cannot make this cycle.
        if not better.any() or (values <= record + precision * sizes).all():
            best = np.maximum.reduceat(q, starts)
            return values, q >= best[owner] - slack, size
        record = np.maximum(record, values)
        _improve(policy, q[policy], q, slack, owner, *incoming)


def _break_faint_ties(
    problem: Problem, discount: float, values: Floats, optimal: Bools, size: Floats
) -> None:
    """Where values underflow, all actions seem to tie. Solve those states again, magnified."""
    choices = np.arange(len(optimal))
    while True:
        owner, reward, onward = problem
        kept = optimal[choices]
        faint = np.bincount(owner[kept], size[kept]) < FAINT
        kept &= faint[owner]
        if not size[kept].any():
            return
        reward = (reward + onward @ np.where(faint, 0, values))[kept] / FAINT
        problem = Problem(
            (np.cumsum(faint) - 1)[owner[kept]], reward, onward[kept][:, np.flatnonzero(faint)]
        )
        choices = choices[kept]
        values, optimal[choices], size = _iterate(problem, discount)


def _evaluator(onward: sparse.csr_array) -> Callable[[Floats], Floats]:
    """A function from r to V = (I − γP)⁻¹ r, accurate in every entry, however small.

    Factorising suits mazes and corridors, but fills in on large, well-mixed chains. Those are
    the ones on which a Krylov method converges at once, so it gets a short try first.
    """
    size = onward.shape[0]
    system = sparse.eye_array(size, format="csr") - onward
    factors = None
    worth_trying = size > SMALL_SYSTEM and onward.nnz > size

    def evaluate(reward: Floats) -> Floats:
        nonlocal factors
        if worth_trying and factors is None:
            values = _krylov(system, reward)
            if values is not None:
                return np.asarray(values)
        if factors is None:
            # Pivots on the diagonal avoid cancellation, which would swamp the tiny values.
            factors = splu(system.tocsc(), diag_pivot_thresh=0, panel_size=1, relax=1)
        return np.asarray(factors.solve(reward))

    return evaluate


def _krylov(system: sparse.csr_array, reward: Floats) -> Floats | None:
    values: Floats = np.zeros(len(reward))
    residual = reward
    for _ in range(4):
        scale = np.abs(residual).max(initial=FLOOR)
        # A dense first guess, since the method breaks down on a reward in a single state.
        guess = np.sin(np.arange(len(reward))) * 1e-3
        step, failed = bicgstab(system, residual / scale, guess, rtol=1e-8, maxiter=KRYLOV_STEPS)
        if failed:
            return None
        values = values + scale * step
        residual = reward - system @ values
        if (np.abs(residual) <= LAST_DIGITS * (abs(system) @ np.abs(values))).all():
            return np.asarray(values)
    return None


@njit(cache=CAN_CACHE)
def _improve(
    policy: Ints,
    values: Floats,
    q: Floats,
    slack: Floats,
    owner: Ints,
    into_start: Ints,
    into_choice: Ints,
    into_weight: Floats,
) -> None:
    """Switch to better choices, and pass each gain on to predecessors, best state first.

    As in Dijkstra's algorithm, one call carries a reward down a corridor of any length.
    """
    passed_on = values.copy()
    visits = np.zeros(len(values), np.int8)
    for choice, state in enumerate(owner):
        if q[choice] > values[state] + slack[choice]:
            values[state], policy[state] = q[choice], choice
    pending = [(-values[state], state) for state in np.flatnonzero(values > passed_on)]
    heapq.heapify(pending)
    while pending:
        _, state = heapq.heappop(pending)
        gain = values[state] - passed_on[state]
        if gain == 0 or visits[state] == VISITS:
            continue
        passed_on[state] = values[state]
        visits[state] += 1
        for entry in range(into_start[state], into_start[state + 1]):
            choice = into_choice[entry]
            source = owner[choice]
            q[choice] += into_weight[entry] * gain
            if q[choice] > values[source] + slack[choice] + LAST_DIGITS * abs(q[choice]):
                values[source], policy[source] = q[choice], choice
                heapq.heappush(pending, (-values[source], source))
