import inspect
from dataclasses import replace

import numpy as np
import pytest
import torch
from sb3_contrib import QRDQN
from sb3_contrib.common.utils import quantile_huber_loss
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.logger import Logger

from symprobe.atari import weights
from symprobe.atari.ale import GAMES
from symprobe.atari.environment import TrainingGames
from symprobe.atari.game import GameTraining
from symprobe.atari.learners import build_learner, hyperparameters, quantile_gradient
from symprobe.atari.settings import (
    FINAL,
    INITIAL,
    QRDQN_DEFAULTS,
    SNAPSHOT,
    STOCK_GREYS,
    Greys,
    PolicyGradient,
    QLearning,
)
from symprobe.atari.training import GameTrainer
from symprobe.support.files import read_arrays

CHECKPOINT = GameTrainer.resume_file
TINY_Q = QLearning(buffer_size=100, learning_starts=8, batch_size=2, environments=1)
TINY_PPO = PolicyGradient(rollout=8, batch_size=8, n_epochs=1, environments=1)
TINY = {"dqn": TINY_Q, "qrdqn": TINY_Q, "ppo": TINY_PPO}
STOCK = {"dqn": DQN, "qrdqn": QRDQN, "ppo": PPO}


def tiny(algorithm, game="Breakout", steps=16, **changes):
    return GameTraining(algorithm, GAMES[game], TINY[algorithm], steps, **changes)


def quiet(done, total):
    pass


def train_agent(training, folder, progress, source=None):
    GameTrainer(training, folder, source).run(progress)


def same(one, other):
    return one.keys() == other.keys() and all(np.array_equal(one[k], other[k]) for k in one)


@pytest.mark.parametrize("algorithm", TINY)
def test_the_encoder_arrives_in_a_game_with_more_actions(algorithm, tmp_path):
    train_agent(tiny(algorithm), tmp_path / "source", quiet)
    source, _ = read_arrays(tmp_path / "source" / FINAL)
    untrained, _ = read_arrays(tmp_path / "source" / INITIAL)
    train_agent(tiny(algorithm, "Pong", steps=1, seed=1), tmp_path / "target", quiet, source)
    target, _ = read_arrays(tmp_path / "target" / INITIAL)

    encoder = [name for name in target if "features_extractor" in name]
    assert len(encoder) == (24 if algorithm == "ppo" else 16)
    for name in encoder:
        online = name.replace("_target", "")
        assert np.array_equal(target[name], source[online])
        assert not np.array_equal(target[name], untrained[online])
    for name in target.keys() - encoder:
        assert not np.array_equal(target[name], source[name])
        assert "value_net" in name or len(target[name]) * 4 == len(source[name]) * 6


@pytest.mark.parametrize("algorithm", ["dqn", "ppo"])
def test_an_interrupted_run_carries_on_from_its_checkpoint(algorithm, tmp_path):
    training = tiny(algorithm, steps=48, snapshot_step=8, checkpoint_minutes=1e-9)

    def interrupt(done, total):
        if done >= total / 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_agent(training, tmp_path, interrupt)
    saved, before = read_arrays(tmp_path / CHECKPOINT)
    assert before["steps"] == 16 and weights.under("adam/", saved)

    with pytest.raises(KeyboardInterrupt):
        train_agent(training, tmp_path, interrupt)
    assert same(read_arrays(tmp_path / CHECKPOINT)[0], saved)

    train_agent(replace(training, checkpoint_minutes=5), tmp_path, quiet)
    final, after = read_arrays(tmp_path / FINAL)
    assert after["steps"] == 48 and after["resumed_at"] == [16, 16]
    assert after["cpu_minutes"] > before["cpu_minutes"]
    assert not same(final, weights.under("policy/", saved))
    assert read_arrays(tmp_path / SNAPSHOT)[1]["steps"] == 8
    assert not (tmp_path / CHECKPOINT).exists()


@pytest.mark.parametrize("algorithm", TINY)
@pytest.mark.parametrize("budget", [{"steps": 8}, {"steps": 10**6, "cpu_minutes": 1e-9}])
def test_the_smallest_budget_moves_the_weights(algorithm, budget, tmp_path):
    learner = replace(TINY_PPO, anneal=True) if algorithm == "ppo" else TINY_Q
    train_agent(replace(tiny(algorithm, **budget), learner=learner), tmp_path, quiet)
    final, facts = read_arrays(tmp_path / FINAL)
    assert facts["steps"] <= 12 and not same(final, read_arrays(tmp_path / INITIAL)[0])


def test_schedules_follow_the_share_of_the_budget_that_is_spent():
    games = TrainingGames(GAMES["Breakout"], 1).stacked()
    dqn = build_learner(tiny("dqn"), games)
    dqn.learn_round(0.05)  # halfway from 1 to 0.05
    ppo = build_learner(replace(tiny("ppo"), learner=replace(TINY_PPO, anneal=True)), games)
    ppo.learn_round(0.75)
    assert dqn.exploration_rate == pytest.approx(0.525)
    assert ppo.policy.optimizer.param_groups[0]["lr"] == pytest.approx(3e-4 / 4)


def test_a_cpu_budget_ends_training(tmp_path):
    train_agent(tiny("dqn", steps=10**9, cpu_minutes=0.005), tmp_path, quiet)
    _, facts = read_arrays(tmp_path / FINAL)
    assert facts["cpu_minutes"] >= 0.005 and facts["steps"] < 10**9


@pytest.mark.parametrize(
    ("algorithm", "defaults"),
    [("dqn", QLearning()), ("qrdqn", QRDQN_DEFAULTS), ("ppo", PolicyGradient())],
)
def test_defaults_are_the_libraries_own(algorithm, defaults):
    parameters = inspect.signature(STOCK[algorithm]).parameters
    for name, value in hyperparameters(replace(defaults, environments=1)).items():
        if name == "policy_kwargs":
            assert value == {"n_quantiles": 200}
        else:
            assert value == parameters[name].default, name


@pytest.mark.parametrize("algorithm", TINY)
def test_a_seed_gives_the_libraries_own_network_and_optimiser(algorithm):
    games = TrainingGames(GAMES["Pong"], 1).stacked()
    ours = build_learner(tiny(algorithm), games).policy
    arguments = hyperparameters(TINY[algorithm])
    stock = STOCK[algorithm]("CnnPolicy", games, seed=0, device="cpu", **arguments).policy
    assert same(weights.to_arrays(ours), weights.to_arrays(stock))
    assert ours.optimizer.defaults == stock.optimizer.defaults | {"fused": True}
    frames = games.reset()
    assert ours.predict(frames, deterministic=True) == stock.predict(frames, deterministic=True)


@pytest.mark.parametrize("algorithm", ["dqn", "qrdqn"])
def test_updates_are_the_libraries_own_also_after_a_checkpoint(algorithm):
    games = TrainingGames(GAMES["Breakout"], 1).stacked()
    ours = build_learner(tiny(algorithm), games)
    ours.learn(8)
    arguments = hyperparameters(TINY[algorithm])
    stock = STOCK[algorithm]("CnnPolicy", games, seed=0, device="cpu", **arguments)
    stock.set_logger(Logger(None, []))
    stock.replay_buffer = ours.replay_buffer
    before = weights.to_arrays(stock.policy)
    for learner in ours, stock:
        learner.set_random_seed(0)
        learner.train(2, 2)
        optimiser = learner.policy.optimizer
        stored = {name: a.copy() for name, a in weights.optimiser_arrays(optimiser).items()}
        weights.load_optimiser(optimiser, stored)
        learner.train(1, 2)
    actual, expected = weights.to_arrays(ours.policy), weights.to_arrays(stock.policy)
    for name in (name for name in before if "target" not in name):
        change = np.linalg.norm(expected[name] - before[name])
        assert np.linalg.norm(actual[name] - expected[name]) < 0.02 * change, name


@pytest.mark.parametrize("algorithm", ["dqn", "ppo"])
def test_an_agent_trained_on_centred_pixels_is_saved_as_a_stock_network(algorithm, tmp_path):
    training = tiny(algorithm, "Pong", steps=1, greys=Greys(87, 64))
    train_agent(training, tmp_path, quiet)
    games = TrainingGames(GAMES["Pong"], 1).stacked()
    centred = build_learner(training, games).policy
    stock = STOCK[algorithm]("CnnPolicy", games, device="cpu", **hyperparameters(TINY[algorithm]))
    saved = read_arrays(tmp_path / INITIAL)[0]
    weights.load_arrays(stock.policy, saved)
    frames = torch.from_numpy(games.reset())
    ours, theirs = (
        policy.q_net(frames) if algorithm == "dqn" else policy.predict_values(frames)
        for policy in (centred, stock.policy)
    )
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-4)
    for name, resumed in weights.regreyed(saved, STOCK_GREYS, training.greys).items():
        assert np.allclose(resumed, centred.state_dict()[name], atol=1e-5)


@pytest.mark.parametrize("spread", [0.1, 1, 30])
def test_the_quantile_gradient_is_that_of_sb3_contribs_loss(spread):
    torch.manual_seed(0)
    quantiles, targets = spread * torch.randn(2, 5, 200)
    targets[0] = 1.0  # as at the end of an episode
    loss = quantile_huber_loss(quantiles.requires_grad_(), targets)
    (expected,) = torch.autograd.grad(loss, quantiles)
    torch.testing.assert_close(quantile_gradient(quantiles.detach(), targets), expected)
