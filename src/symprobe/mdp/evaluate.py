"""The values of a fixed policy, accurate in every entry, however small.

Factorising suits mazes and corridors, but fills in on large, well-mixed chains. Those are the
ones on which a Krylov method converges at once.
"""

import numpy as np
import scipy
from scipy import sparse

from symprobe.support.types import Floats, Ints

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
    """V = (I − γP)⁻¹ r for each row of `rewards`, given γP and a guess at each V."""
    size = onward.shape[0]
    system = sparse.eye_array(size, format="csr") - onward
    if steps and np.diff(onward.indptr).max() > 1:
        paid = np.flatnonzero(rewards.any(axis=0))
        # A Krylov method would leave noise where no reward is ever reached.
        earns = np.isfinite(
            scipy.sparse.csgraph.dijkstra(onward.T, indices=paid, unweighted=True, min_only=True)
        )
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
