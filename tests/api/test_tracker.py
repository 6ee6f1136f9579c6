"""The tracker measures as `probe` does, and training cannot tell that it is there."""

import random
import warnings

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

import symprobe
from symprobe import Mirror, SymprobeError, TaskEnv, Tracker, load_task
from symprobe.analysis.model import comparison

ROOM = load_task("room-small")


def network():
    torch.manual_seed(0)
    hidden = nn.Linear(16, 12), nn.BatchNorm1d(12), nn.ReLU(), nn.Dropout()
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(12, 4))


def test_its_numbers_are_those_of_probe_and_the_design_is_made_once(monkeypatch):
    module, tracker = network(), Tracker(ROOM, measures=["cosine", "cka"])
    tracker(module, step=0)
    with monkeypatch.context() as patch:
        patch.setattr(comparison, "Design", None)
        module[1].weight.data.square_()
        numbers = tracker(module, step=10)
    summary = symprobe.probe(module, task=ROOM, measures=["cosine", "cka"]).summary
    rows = summary.query("stage == 'trained' and layer == '3' and relation == 'mdp'")
    assert [numbers[f"3/mdp/{name}"] for name in ("similarity", "cka")] == list(rows.similarity)
    assert numbers["3/mdp/effect"] == pytest.approx(rows.effect.iloc[0])
    assert numbers["optimal_share"] == rows.optimal_share.iloc[0]
    assert all(type(number) is float for number in numbers.values())
    assert set(tracker.outcome().summary.stage) == {"untrained", "trained"}
    with pytest.raises(SymprobeError, match="does not come after step 10"):
        tracker(module, step=10)


def test_it_warns_only_of_what_the_user_should_change():
    with warnings.catch_warnings(action="error"):
        Tracker(ROOM)(network())
    with pytest.warns(UserWarning, match="recognised as its actions"):
        Tracker(ROOM)(network()[:-1])


def test_it_takes_activations_too():
    classes = np.eye(ROOM.mdp.n_states)[ROOM.reduction.classes]
    assert Tracker(ROOM)({"fc": classes})["fc/mdp/similarity"] == pytest.approx(1)


def test_a_loop_is_bit_identical_with_it():
    def train(track):
        module, env = network(), gym.make("CartPole-v1")
        random.seed(0)
        np.random.seed(0)  # noqa: NPY002
        env.reset(seed=0)
        module[1] = nn.Linear(4, 12)
        module[5] = nn.Linear(12, 2)
        tracker = Tracker(env, episodes=1, max_states=40) if track else None
        optimiser = torch.optim.Adam(module.parameters())
        for _ in range(3):
            batch = torch.tensor(np.array([env.reset()[0] for _ in range(4)]))
            loss = module(batch).sum() * np.random.normal() * random.random()  # noqa: NPY002
            if tracker:
                tracker(module)
            loss.backward()
            optimiser.step()
        return module.state_dict()

    plain, tracked = train(False), train(True)
    assert all(torch.equal(plain[name], tracked[name]) for name in plain)


@pytest.mark.parametrize(
    ("kind", "policy", "options"),
    [
        (PPO, "MlpPolicy", {"n_steps": 32, "batch_size": 32, "n_epochs": 2, "use_sde": True}),
        (SAC, "MlpPolicy", {"learning_starts": 40, "batch_size": 8, "buffer_size": 100}),
        (RecurrentPPO, "MlpLstmPolicy", {"n_steps": 32, "batch_size": 32, "n_epochs": 1}),
    ],
)
def test_learn_is_bit_identical_with_its_callback(kind, policy, options, tmp_path):
    sizes = {"net_arch": [8]} | ({"lstm_hidden_size": 8} if kind is RecurrentPPO else {})

    def train(callback):
        env = TaskEnv(ROOM) if kind is RecurrentPPO else VecNormalize(make_vec_env("Pendulum-v1"))
        agent = kind(policy, env, policy_kwargs=dict(sizes), seed=0, **options)
        agent.set_logger(configure(str(tmp_path), ["csv"]))
        return agent.learn(64, callback).policy.state_dict()

    pendulum = Mirror("Pendulum-v1", lambda s: s * [1, -1, -1], np.negative, 20)
    tracker = Tracker(ROOM if kind is RecurrentPPO else pendulum, episodes=1)
    plain, tracked = train(None), train(tracker.callback(every=32))
    assert all(torch.equal(plain[name], tracked[name]) for name in plain)
    assert tracker.steps == [0, 32, 64]
    logged = pd.read_csv(tmp_path / "progress.csv")["symprobe/actor.fc1/policy/similarity"].dropna()
    rows = tracker.outcome().tables["course"].query("layer == 'actor.fc1' and relation == 'policy'")
    assert np.allclose(logged, rows.similarity) and logged.nunique() > 1
