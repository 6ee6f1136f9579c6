"""Optimal values and actions, by policy iteration with exact evaluation."""

import heapq
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy
from scipy import sparse

from symprobe.mdp.model import MDP, reached
from symprobe.support.arrays import Bools, Floats, Ints
from symprobe.support.errors import SymprobeError, within_memory
from symprobe.support.kernels import kernel

TIE_TOLERANCE = 1e-12
FAINT = 1e-200  # values near it are about to underflow
LEVELLED, MAX_LEVELS = 1e-6, 8  # how near to a level a value has to be, and how many are tried
SWEEPS, VISITS = 40, 8
LAST_DIGITS = 4 * float(np.finfo(float).eps)
FLOOR = 1e-300  # differences below it are lost already
SMALL_SYSTEM = 1_000
# Factorising costs about as many Krylov steps as the cube of the graph's width, over this many
# times its links.
STEP_COST = 20
MAX_STEPS = 20_000
CROSSINGS = 5  # of the graph, one link a step, which the method needs at the least
HUB = 20  # times the usual number of links
GAIN_PER_PASS = 1e-9


@dataclass(frozen=True, eq=False)
class Solution:
    """
    Attributes:
        values: (states,).
        optimal: (states, actions). True for every tied best action.
        excess: (states,). Where values level off far from any goal, by how much each exceeds that
            level, which `values` has too few digits to show. Elsewhere 0.
    """

    values: Floats
    optimal: Bools
    excess: Floats | None = None


class Problem(NamedTuple):
    """Per choice, sorted by state: its state, r, and γP over the states that have choices."""

    owner: Ints
    reward: Floats
    onward: sparse.csr_array


@within_memory()
def solve(mdp: MDP) -> Solution:
    """Solve V(s) = max_a [r(s, a) + γ Σ P(s, a, s') V(s')].

    Actions tie when their values agree to TIE_TOLERANCE of their own size, however small that is.
    Where every step pays c, values level off at c / (1 − γ), and that size is the distance from it.
    """
    if not isinstance(mdp, MDP):
        raise SymprobeError("solve takes an MDP, such as symprobe.load_task(task).mdp.")
    reward, owner, horizon = mdp.expected_reward, mdp.choice_state, 1 / (1 - mdp.discount)
    values, optimal = _solved(mdp, reward)
    levelled = optimal & (abs(values[owner] - horizon * reward) < LEVELLED * abs(horizon * reward))
    excess = np.zeros(mdp.n_states) if levelled.any() else None
    for _ in range(MAX_LEVELS):
        if excess is None or not levelled.any():
            break
        # With that level as a potential (Ng, Harada and Russell 1999), such steps pay nothing.
        step = reward[levelled.argmax()]
        is_usual = np.isclose(reward, step, rtol=4 * LAST_DIGITS, atol=0)
        ending = mdp.discount * horizon * step * (mdp.transitions @ mdp.terminal.astype(float))
        beyond, best = _solved(mdp, np.where(is_usual, 0, reward - step) - ending)
        states = np.bincount(owner, levelled & is_usual, mdp.n_states) > 0
        optimal = np.where(states[owner], best, optimal)
        excess[states] = beyond[states]
        levelled &= ~states[owner]
    return Solution(values, mdp.by_action(optimal, missing=False), excess)


def _solved(mdp: MDP, reward: Floats) -> tuple[Floats, Bools]:
    """The values of the states, and which choices are optimal, under these rewards."""
    live = np.flatnonzero(~mdp.terminal)
    values, optimal = np.zeros(mdp.n_states), np.zeros(mdp.n_choices, bool)
    if len(live):
        owner = np.repeat(np.arange(len(live), dtype=np.int32), np.diff(mdp.choice_start)[live])
        problem = Problem(owner, reward, mdp.discount * mdp.transitions[:, live])
        values[live], optimal, size = _iterate(problem, mdp.discount)
        _break_faint_ties(problem, mdp.discount, values[live], optimal, size)
    return values, optimal


def _iterate(problem: Problem, discount: float) -> tuple[Floats, Bools, Floats]:
    """Optimal values, which choices are optimal, and each choice's value were all rewards |r|."""
    owner, reward, onward = problem
    into = onward.tocsc()
    incoming = into.indptr, into.indices, into.data
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    steps = krylov_steps(owner, onward)
    # Where all is well mixed, a few plain sweeps nearly settle the policy.
    sweeps, visits = (SWEEPS, 1) if steps else (0, VISITS)
    q = reward
    for _ in range(sweeps):
        q = reward + onward @ np.maximum.reduceat(q, starts)
    greedy = np.flatnonzero(q == np.maximum.reduceat(q, starts)[owner])
    policy = greedy[np.searchsorted(greedy, starts)]
    # With a discount near 1, a hundredth of a step's delay is still no tie.
    precision = np.clip((1 - discount) / 100, LAST_DIGITS, TIE_TOLERANCE)
    record = np.full(len(policy), -np.inf)
    # The rewards, and their sizes if those differ.
    rewards = np.array([reward, np.abs(reward)]) if reward.min() < 0 else reward[None]
    found: Floats = np.zeros((len(rewards), len(policy)))
    while True:
        found = evaluate(onward[policy], rewards[:, policy], found, steps)
        values, sizes = found[0], found[-1]
        q, size = reward + onward @ values, rewards[-1] + onward @ sizes
        slack = precision * (size + sizes[owner]) + FLOOR
        better = q > q[policy][owner] + slack
        # Every round must set a new record somewhere, so rounding cannot make this cycle.
        if not better.any() or (values <= record + precision * sizes).all():
            best = np.maximum.reduceat(q, starts)
            return values, q >= best[owner] - slack, size
        record = np.maximum(record, values)
        improve = kernel(_improve, 2 * onward.nnz, allocates=True)
        improve(policy, q[policy], q, slack, owner, *incoming, visits)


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
            (np.cumsum(faint, dtype=np.int32) - 1)[owner[kept]],
            reward,
            onward[kept][:, np.flatnonzero(faint)],
        )
        choices = choices[kept]
        values, optimal[choices], size = _iterate(problem, discount)


def _improve(
    policy: Ints,
    values: Floats,
    q: Floats,
    slack: Floats,
    owner: Ints,
    into_start: Ints,
    into_choice: Ints,
    into_weight: Floats,
    max_visits: int,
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
        if gain == 0 or visits[state] == max_visits:
            continue
        passed_on[state] = values[state]
        visits[state] += 1
        for entry in range(into_start[state], into_start[state + 1]):
            choice = into_choice[entry]
            source = np.int64(owner[choice])
            q[choice] += into_weight[entry] * gain
            if q[choice] > values[source] + slack[choice] + LAST_DIGITS * abs(q[choice]):
                values[source], policy[source] = q[choice], choice
                heapq.heappush(pending, (-values[source], source))


def krylov_steps(owner: Ints, onward: sparse.csr_array) -> int:
    """How many steps to try before factorising, for any policy over these choices."""
    choices, size = onward.shape
    if size <= SMALL_SYSTEM or np.diff(onward.indptr).max() <= 1:
        return 0
    rows = onward.indptr[np.searchsorted(owner, np.arange(size + 1))]
    links = sparse.csr_array((np.ones(onward.nnz, bool), onward.indices, rows), shape=(size, size))
    width, depth = _extent(sparse.triu(links + links.T, 1, "csr"))
    steps = width**3 / (STEP_COST * onward.nnz * size / choices)
    return 0 if steps < CROSSINGS * depth else int(min(steps, MAX_STEPS))


def _extent(links: sparse.csr_array) -> tuple[float, int]:
    """About how many states it takes to cut a graph in two, and how many links to cross it.

    Hubs, such as the state that a reset leads to, make a graph seem wide but hardly fill in.
    """
    degree = np.diff(links.indptr) + np.bincount(links.indices, minlength=links.shape[0])
    kept = degree <= HUB * max(float(np.median(degree)), 1)
    links = links[kept][:, kept]
    distance = scipy.sparse.csgraph.dijkstra(
        links, directed=False, indices=degree[kept].argmax(), unweighted=True
    )
    levels = np.bincount(distance[np.isfinite(distance)].astype(int))
    loops = links.nnz - links.shape[0] + 1  # a tree has wide levels too
    return float(min(levels.max(), max(loops, 0))), len(levels)


def evaluate(onward: sparse.csr_array, rewards: Floats, guesses: Floats, steps: int) -> Floats:
    """V = (I − γP)⁻¹ r for each row of `rewards`, given γP and a guess at each V.

    It is accurate in every entry, however small. Factorising suits mazes and corridors, but fills
    in on large, well-mixed chains. Those are the ones on which a Krylov method converges at once.
    """
    size = onward.shape[0]
    system = sparse.eye_array(size, format="csr") - onward
    if steps and np.diff(onward.indptr).max() > 1:
        # A Krylov method would leave noise where no reward is ever reached.
        earns = reached(onward.T, np.flatnonzero(rewards.any(axis=0)))
        values, part = np.zeros(rewards.shape), system if earns.all() else system[earns][:, earns]
        for row, (reward, guess) in enumerate(zip(rewards, guesses, strict=True)):
            if (found := _krylov(part, reward[earns], guess[earns], steps)) is None:
                break
            values[row, earns] = found
        else:
            return values
    # Pivots on the diagonal avoid cancellation, which would swamp the tiny values.
    factors = scipy.sparse.linalg.splu(system.tocsc(), diag_pivot_thresh=0, panel_size=1, relax=1)
    return np.asarray(factors.solve(rewards.T).T)


def _krylov(system: sparse.csr_array, reward: Floats, values: Floats, steps: int) -> Floats | None:
    """Each pass corrects the entries that are still off, so the next can attend to smaller ones."""
    magnitudes = abs(system)
    rounding = LAST_DIGITS * np.sqrt(np.diff(system.indptr))
    # A dense first guess, since the method breaks down on a reward in a single state.
    start = np.sin(np.arange(len(reward))) * 1e-3

    def count(_: Floats) -> None:
        nonlocal steps
        steps -= 1

    while steps > 0:
        residual = reward - system @ values
        slack = rounding * (magnitudes @ np.abs(values)) + FLOOR
        if (np.abs(residual) <= slack).all():
            return values
        residual[np.abs(residual) <= slack / 4] = 0
        scale = np.abs(residual).max()
        step, _ = scipy.sparse.linalg.bicgstab(
            system, residual / scale, start, rtol=GAIN_PER_PASS, maxiter=steps, callback=count
        )
        values, steps = values + scale * step, steps - 1
    return None
