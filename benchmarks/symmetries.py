"""Discovery, its tests and the measure of equivariance. Times are CPU seconds on one core.

python benchmarks/symmetries.py [gymnasium] [planted] [logs] [rigidity] [battery] [growth]
"""

import runpy
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

import symprobe
from symprobe.analysis.geometry.form import rigidity
from symprobe.analysis.geometry.gram import Geometry
from symprobe.tasks.finite.builtin import room_map

TESTS = Path(__file__).parents[1] / "tests"
Planted = runpy.run_path(str(TESTS / "symmetry" / "conftest.py"))["Planted"]
GYMNASIUM = """CartPole-v1 Pendulum-v1 Acrobot-v1 LunarLander-v3 InvertedPendulum-v5
    InvertedDoublePendulum-v5 Reacher-v5 Swimmer-v5 Walker2d-v5 Ant-v5 MountainCar-v0 Hopper-v5
    HalfCheetah-v5 Walker2d-v4 Humanoid-v5"""


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), f"{time.process_time() - start:.1f} s"


def gymnasium():
    bare_ant = gym.make("Ant-v5", include_cfrc_ext_in_observation=False)
    for task in [*GYMNASIUM.split(), bare_ant]:
        found, took = timed(symprobe.discover, task)
        print(found.facts["task"], found.group, took, sep=" | ")
        for test in found.tests[found.tests.generator != ""].itertuples():
            print(f"    {test.states[:110]} | {test.actions} | {test.holds} {test.error:.3f}")


def planted(first_seed=100):
    """Each case has a seed of its own, for its dynamics and for its shuffle of the coordinates."""
    left = {"C2": "trivial", "C4": "trivial", "D4": "C2", "S3": "C2"}
    seeds = iter(range(first_seed, sys.maxsize))
    for kind in {}, {"noise": 0.3}, {"hidden": True, "noise": 0.3}:
        for broken in None, "reward", "dynamics":
            right = false = 0
            for group in left:
                env = Planted(group, next(seeds), broken, **kind)
                found = symprobe.discover(env)
                right += found.group == (left[group] if broken else group)
                false += sum(
                    not env.has(own)
                    or bool(broken and not np.allclose(own.observations(env.bias), env.bias))
                    for own in found.generators
                )
            print(kind, f"broken: {broken}, right: {right} of 4, false generators: {false}")


def logs():
    tests = runpy.run_path(str(TESTS / "tasks" / "finite" / "test_logs.py"))
    for name, slip in ("room-small", 0.2), ("four-rooms", 0.2), ("FrozenLake-v1", 0):
        task = symprobe.load_task(name, slip=slip)
        exact, group = tests["partition"](symprobe.reduce(task)), symprobe.discover(task).group
        for each in 30, 100, 300, 1_000, 3_000:
            logs = [tests["logged"](task, each, seed) for seed in range(3)]
            found = [tests["partition"](symprobe.reduce(log)) for log in logs]
            merged = sum(any(all(not own <= c for c in exact) for own in one) for one in found)
            groups = sum(symprobe.discover(log).group == group for log in logs)
            print(
                f"{name}, {each} steps each: tolerance "
                f"{symprobe.load_task(logs[0]).tolerance.chance:.2f}; of 3 logs, exact classes in "
                f"{found.count(exact)}, false merges in {merged}, the group in {groups}"
            )


def rigidity_by_width():
    """A never-trained ReLU layer with isotropic weights, under a mirror of 4 coordinates."""
    rng = np.random.default_rng(0)
    states = rng.normal(size=(250, 4))
    states, image = np.vstack([states, states * [1, -1, 1, -1]]), np.roll(np.arange(500), 250)
    for width in 64, 256, 1_024, 4_096:
        layers = (
            np.maximum(states @ rng.normal(size=(4, width)) + rng.normal(size=width), 0)
            for _ in range(5)
        )
        scores = [rigidity(Geometry(layer).gram, [image]) for layer in layers]
        print(f"{width} units: rigidity {min(scores):.2f} to {max(scores):.2f}")


def battery(draws=10):
    tasks = {
        "Pendulum-v1": {"task": symprobe.Environment("Pendulum-v1", states=200)},
        "LunarLander-v3": {"task": symprobe.Environment("LunarLander-v3", states=200)},
        "Walker2d-v5": {"task": symprobe.Environment("Walker2d-v5", states=200)},
        "planted D4": {"task": symprobe.Environment(Planted("D4"), states=50)},
        "MiniGrid-Empty-8x8-v0": {"task": "MiniGrid-Empty-8x8-v0"},
        "room, by orbits": {"task": "room", "generators": symprobe.discover("room").generators},
    }
    for name, options in tasks.items():
        decoys = symprobe.check(**options, draws=draws).decoys
        blind = decoys[decoys.mark == "blind"]
        passed = blind[blind.found > 0][["decoy", "relation", "found"]].to_numpy().tolist()
        print(f"{name}: {blind.found.mean():.1%} of {len(blind) * draws} blind draws pass", passed)


def growth():
    symprobe.discover("2x2")  # compiles
    for size in 15, 101, 301:
        found, took = timed(symprobe.discover, room_map(size))
        print(f"discover, a room of {size**2:,} states: {found.group}, {took}")
    chain = runpy.run_path(str(TESTS / "symmetry" / "test_search.py"))["Chain"]
    for size in 30, 60, 120:
        found, took = timed(symprobe.discover, gym.wrappers.TimeLimit(chain(size), 50))
        print(f"discover, a chain of {size} coordinates: {found.group}, {took}")
    for name in "Empty-8x8", "FourRooms", "DoorKey-8x8":
        reduced, took = timed(symprobe.reduce, f"MiniGrid-{name}-v0")
        print(f"reduce {name}: {reduced.facts['states']:,} → {reduced.facts['classes']:,}, {took}")
    start = time.process_time()
    try:
        symprobe.reduce("MiniGrid-DoorKey-16x16-v0")
    except symprobe.SymprobeError:
        print(f"DoorKey-16x16 is refused after {time.process_time() - start:.1f} s")


PARTS = {
    "gymnasium": gymnasium,
    "planted": planted,
    "logs": logs,
    "rigidity": rigidity_by_width,
    "battery": battery,
    "growth": growth,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
