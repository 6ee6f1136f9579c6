"""The coarsest homomorphism against Storm, optimal values against value iteration, and memory.

Both sides are timed on one core, from a loaded model to its quotient. Ours also verifies it.
"""

import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from symprobe.mdp.model import MDP
from symprobe.mdp.reduction import reduce_mdp
from symprobe.mdp.solve import solve
from symprobe.tasks.finite.builtin import room_map, tree_task
from symprobe.tasks.finite.maze import maze_task

REPEATS = 3


def room(side: int) -> MDP:
    return maze_task("room", room_map(side)).mdp


def slippery(side: int) -> MDP:
    return maze_task("room", room_map(side), slip=0.25).mdp


def scattered(side: int) -> MDP:
    """Random walls, which leave few states equivalent. The goal is in the open."""
    grid = np.where(np.random.default_rng(0).random((side, side)) < 0.15, "#", ".")
    grid[:3, :3] = "."
    grid[1, 1] = "G"
    return maze_task("scattered", "\n".join(map("".join, grid))).mdp


def corridor(length: int) -> MDP:
    return maze_task("corridor", "G".center(length, ".")).mdp


def tree(levels: int) -> MDP:
    return tree_task(levels).mdp


def random(states: int) -> MDP:
    """Four actions, each with two random successors. One state pays."""
    rng, state = np.random.default_rng(0), np.arange(states).repeat(8)
    return MDP.from_outcomes(
        range(states),
        list("abcd"),
        state=state,
        action=np.tile(np.arange(4).repeat(2), states),
        successor=rng.integers(states, size=len(state)),
        probability=rng.dirichlet([1, 1], 4 * states).ravel(),
        reward=(state == 0).astype(float),
    )


def storm_reducer(mdp: MDP) -> Callable[[], Any]:
    """Load the MDP into Storm, where a terminal state has to loop. Call the result to reduce it."""
    import stormpy  # here, so that it is no part of the memory that is measured
    from stormpy.transformations import perform_bisimulation

    moves, starts = mdp.transitions, mdp.choice_start.tolist()
    ends, targets, chances = moves.indptr.tolist(), moves.indices.tolist(), moves.data.tolist()
    rewards = mdp.expected_reward.tolist()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.drn")
        with path.open("w") as file:
            file.write(
                f"@type: MDP\n@parameters\n\n@reward_models\nreward\n@nr_states\n{mdp.n_states}\n"
                f"@nr_choices\n{mdp.n_choices + mdp.terminal.sum()}\n@model\n"
            )
            for state in range(mdp.n_states):
                file.write(f"state {state} [0]{' init' * (state == 0)}\n")
                if mdp.terminal[state]:
                    file.write(f"\taction 0 [0]\n\t\t{state} : 1\n")
                for number, choice in enumerate(range(starts[state], starts[state + 1])):
                    file.write(f"\taction {number} [{rewards[choice]}]\n")
                    for entry in range(ends[choice], ends[choice + 1]):
                        file.write(f"\t\t{targets[entry]} : {chances[entry]}\n")
        model = stormpy.build_model_from_drn(str(path))
    return partial(perform_bisimulation, model, stormpy.parse_properties("Rmax=? [C<=5]"))


def fastest(work: Callable[[], Any]) -> tuple[float, Any]:
    """The least CPU time of a few runs, and the result."""
    seconds = []
    for _ in range(REPEATS):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def ours(mdp: MDP) -> tuple[float, int]:
    # A fresh copy each time, so that no cached table is carried over.
    return fastest(lambda: reduce_mdp(replace(mdp)).n_classes)


def storms(mdp: MDP) -> tuple[float, int]:
    reduce = storm_reducer(mdp)
    return fastest(lambda: reduce().nr_states)


def value_iteration(mdp: MDP) -> np.ndarray:
    """Until every value has twelve digits. All states must have choices."""
    values = np.zeros(mdp.n_states)
    while True:
        before, values = values, np.maximum.reduceat(mdp.backup(values), mdp.choice_start[:-1])
        if (np.abs(values - before) <= 1e-12 * (1 - mdp.discount) * values).all():
            return values


def peak_megabytes(build: Callable[[int], MDP], size: int) -> float:
    reduce_mdp(build(size))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def main() -> None:
    print("Peak memory of a process that builds and reduces a million states")
    for build, size in (room, 101), (room, 1001), (corridor, 1_000_001), (tree, 20):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            peak = process.submit(peak_megabytes, build, size).result()
        if size != 101:  # that one only fills Numba's cache
            print(f"{build.__name__:10}{peak:5.0f} MB", flush=True)

    print(f"\n{'model':10}{'states':>10}{'classes':>9}{'ours, s':>9}{'Storm, s':>10}{'ratio':>7}")
    for build, size in (
        (room, 301),
        (scattered, 301),
        (tree, 17),
        (tree, 20),
        (corridor, 10_001),
        (slippery, 201),
        (random, 50_000),
    ):
        mdp = build(size)
        (seconds, classes), (their_seconds, their_classes) = ours(mdp), storms(mdp)
        # A state that is walled in loops for ever, which Storm cannot tell from a terminal one.
        assert classes == their_classes + (build is scattered), (classes, their_classes)
        print(
            f"{build.__name__:10}{mdp.n_states:10,}{classes:9,}{seconds:9.3f}"
            f"{their_seconds:10.3f}{their_seconds / seconds:7.1f}",
            flush=True,
        )

    mdp = random(20_000)
    seconds, values = fastest(lambda: solve(replace(mdp)).values)
    start, plain = time.process_time(), value_iteration(mdp)
    plain_seconds = time.process_time() - start
    assert np.allclose(values, plain, rtol=1e-10, atol=0)
    print(f"\nSolving 20,000 random states: {seconds:.2f} s; value iteration {plain_seconds:.2f} s")

    print(f"\n{'model':10}{'from':>10}{'to':>11}{'states ×':>10}{'time ×':>8}")
    for build, sizes in (
        (room, (101, 317, 1001)),
        (corridor, (10_001, 100_001, 1_000_001)),
        (tree, (14, 17, 20)),
    ):
        runs = [(mdp.n_states, ours(mdp)[0]) for mdp in map(build, sizes)]
        for (few, short), (many, long) in pairwise(runs):
            print(f"{build.__name__:10}{few:10,}{many:11,}{many / few:10.1f}{long / short:8.1f}")


if __name__ == "__main__":
    main()
