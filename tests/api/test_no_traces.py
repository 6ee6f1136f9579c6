"""No public function changes its arguments, a global generator or matplotlib's settings."""

import pickle
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import matplotlib
import numpy as np
import pandas as pd
import pytest
import torch
from loky.backend.reduction import dumps
from matplotlib.figure import Figure
from stable_baselines3 import A2C
from torch import nn

import symprobe as sp

DATA = {"BOUNDS", "Execution", "MDP", "Outcome", "Symmetry", "SymprobeError", "Task", "View"}
ROOM, FLIP = "room-small", sp.Symmetry(observations=np.negative, actions=[1, 0])


def belongings(folder):
    rng, ids = np.random.default_rng(0), [f"s{k}" for k in range(8)]
    env = gym.wrappers.NormalizeObservation(gym.make("CartPole-v1", max_episode_steps=20))
    agent = A2C("MlpPolicy", env, policy_kwargs={"net_arch": [8]}, seed=0).learn(20)
    A2C("MlpPolicy", sp.TaskEnv(ROOM), seed=0).save(folder / "agent.zip")
    layers = nn.Flatten(), nn.Linear(16, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 4)
    (lake := gym.make("FrozenLake-v1")).reset(seed=1)
    starts = np.arange(48.0)
    return SimpleNamespace(
        env=env,
        lake=lake,
        policy=agent.policy,
        agent=agent,
        network=nn.Sequential(*layers),
        controller=nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2)),
        inputs=rng.normal(size=(40, 4)).astype(np.float32),
        states=pd.DataFrame({"state": ids, "pair": np.arange(8) // 2}),
        frame=pd.DataFrame(rng.normal(size=(32, 6)), pd.Index(ids * 4, name="state")),
        spikes=[rng.uniform(0, 48, 400) for _ in range(5)],
        trials=pd.DataFrame({"start": starts, "stop": starts + 1, "state": ids * 6}),
        moves=np.array([np.eye(4), np.eye(4)[[1, 2, 3, 3]]]).swapaxes(0, 1),
        rewards=np.array([[0.0, 0], [0, 0], [0, 1], [0, 0]]),
    )


def saved(my, out):
    outcome = sp.probe(my.frame, states=my.states)
    outcome.plot(next(iter(outcome.plots)), Figure().add_subplot())
    return outcome.save(out).read_text()


def redrawn(my, out):
    sp.reduce("2x2").save(out)
    return sp.redraw(out).classes


def resumed(out):
    """Jobs run in processes of their own, so the threads can start from those that are done."""
    if (first := out.with_suffix(".0")).exists():
        shutil.copytree(first, out)
    return out


def fresh_network(seed):
    return nn.Sequential(
        nn.Flatten(), nn.Linear(16, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 4)
    )


def played(env):
    env.reset(seed=0)
    return env.step(1)[0]


QUICK = {"episodes": 1, "max_states": 60}
CALLS = {
    "probe": lambda my, out: sp.probe(my.network, task=ROOM).findings,
    "probe a file": lambda my, out: sp.probe(out.parent / "agent.zip", task=ROOM).findings,
    "probe samples": lambda my, out: (
        sp.probe(my.controller, inputs=my.inputs, generators=[FLIP]).findings
    ),
    "probe and save": saved,
    "Environment": lambda my, out: (
        sp.probe(
            my.agent, task=sp.Environment(my.env, [FLIP], states=my.inputs / 20), **QUICK
        ).findings
    ),
    "Mirror": lambda my, out: sp.verify(sp.Mirror(my.env, np.negative, [1, 0], 20)),
    "Network": lambda my, out: (
        sp.probe(sp.Network(my.network, untrained=fresh_network), task=ROOM).findings
    ),
    "Representation": lambda my, out: (
        sp.probe(sp.Representation(my.frame.index, {"a": my.frame}), states=my.states).findings
    ),
    "recording": lambda my, out: (
        sp.probe(sp.recording(my.spikes, trials=my.trials), states=my.states).findings
    ),
    "Tracker": lambda my, out: sp.Tracker(ROOM)(my.network),
    "Augmenter": lambda my, out: sp.Augmenter([FLIP])(my.inputs),
    "symmetrise": lambda my, out: (
        sp.symmetrise(my.controller, inputs=my.inputs, generators=[FLIP]).residuals
    ),
    "discover": lambda my, out: sp.discover(my.lake).order,
    "reduce": lambda my, out: sp.reduce(my.lake).classes,
    "verify": lambda my, out: sp.verify(my.lake, dict.fromkeys(range(3), "a")),
    "check": lambda my, out: sp.check(states=my.states, conditions=True, draws=2).tables["power"],
    "to_rdms": lambda my, out: sp.to_rdms(my.frame, states=my.states).dissimilarities,
    "linear_cka": lambda my, out: sp.linear_cka(my.inputs, my.inputs**2),
    "load_task": lambda my, out: sp.load_task(my.lake).solution.values,
    "array_task": lambda my, out: sp.array_task(my.moves, my.rewards).solution.values,
    "solve": lambda my, out: sp.solve(sp.load_task((my.moves, my.rewards)).mdp).values,
    "tree_task": lambda my, out: sp.tree_task().solution.values,
    "observe": lambda my, out: sp.observe(my.lake),
    "TaskEnv": lambda my, out: played(sp.TaskEnv(my.lake)),
    "train": lambda my, out: (
        sp.train("dqn", (my.moves, my.rewards), resumed(out), budget=0.01).training
    ),
    "study": lambda my, out: (
        sp.study("quotient", resumed(out), seeds=1, task=ROOM, episodes=5).training
    ),
    "redraw": redrawn,
}


def fingerprints(my):
    """The agent is covered by its policy and its environment."""
    return {name: bytes(dumps(own)) for name, own in vars(my).items() if name != "agent"}


def seed_all():
    random.seed(1)
    np.random.seed(1)  # noqa: NPY002
    torch.manual_seed(1)


def draw():
    return random.random(), np.random.rand(), torch.rand(1).item()  # noqa: NPY002


def spelled(result):
    return result.to_csv() if isinstance(result, pd.DataFrame) else pickle.dumps(result)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("traces")


@pytest.fixture(scope="module")
def my(folder):
    return belongings(folder)


def test_every_public_name_is_tried():
    assert set(sp.__all__) - DATA == {name.split()[0] for name in CALLS}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_leaves_no_trace_alone_or_in_two_threads(name, my, folder):
    before, outs = fingerprints(my), (folder / f"{name}.{n}" for n in count())
    with matplotlib.rc_context({"font.size": 21}):
        style = dict(dict.items(matplotlib.rcParams))
        seed_all()
        alone = CALLS[name](my, next(outs))
        drawn = [draw()]
        with ThreadPoolExecutor(2) as threads:
            calls = [threads.submit(CALLS[name], my, next(outs)) for _ in range(2)]
            while not all(call.done() for call in calls):
                drawn.append(draw())
                assert matplotlib.rcParams["font.size"] == 21
                time.sleep(0.005)
        assert dict(dict.items(matplotlib.rcParams)) == style
    drawn.append(draw())
    seed_all()
    assert drawn == [draw() for _ in drawn]
    assert [spelled(call.result()) for call in calls] == [spelled(alone)] * 2
    assert [own for own, now in fingerprints(my).items() if now != before[own]] == []


def test_too_little_memory_is_a_symprobe_error():
    def hungry(observations):
        return np.ones(10**16)

    with pytest.raises(sp.SymprobeError, match="not enough memory"):
        sp.array_task(np.broadcast_to(np.int8(1), (10**6,) * 3), [], first_axis="states")
    with pytest.raises(sp.SymprobeError, match=r"not enough memory|Unable to allocate"):
        sp.probe(hungry, task=ROOM)


def test_a_disk_that_fills_under_a_figure_gets_one_message(command, monkeypatch):
    def write(path, content):
        if ".pdf" in path.name:
            raise OSError(28, "No space left on device")
        return whole(path, content)

    whole = Path.write_bytes
    monkeypatch.setattr(Path, "write_bytes", write)
    assert ".pdf: No space left" in command("reduce", "2x2", status=2)
