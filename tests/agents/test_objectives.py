import numpy as np
import pytest
import torch

from symprobe import load_task
from symprobe.agents import objectives
from symprobe.agents.action_values import Predictor
from symprobe.agents.actor_critic import actor_slope
from symprobe.agents.objectives import ClassSpread, Rewards
from symprobe.settings.training import AgentSettings, PPOSettings
from symprobe.tasks.finite.play import Steps


def rollout(rewards, terminal=(), timed_out=()):
    """One environment that walks through the states 0, 1, 2, …"""
    time = np.arange(len(rewards))[:, None]
    ends = np.isin(time, terminal)
    return Steps(
        time,
        0 * time,
        np.array(rewards, float)[:, None],
        time + 1,
        ends,
        ends | np.isin(time, timed_out),
    )


def test_advantages_match_the_closed_form():
    # With r = 1 and V = 2 everywhere, δ is constant and A is a geometric series.
    found = objectives.advantages(rollout([1] * 6), np.full(7, 2.0), 0.9, 0.8)[:, 0]
    assert found == pytest.approx([0.8 * (1 - 0.72**left) / (1 - 0.72) for left in range(6, 0, -1)])


def test_time_outs_bootstrap_and_terminal_states_do_not():
    values = np.array([1.0, 2, 4, 8])
    steps = rollout([1, 1, 1], terminal=[1], timed_out=[0])
    assert objectives.one_step_targets(steps, values[1:, None], 0.5)[:, 0].tolist() == [2, 1, 5]
    assert objectives.advantages(steps, values, 0.5, 1.0)[:, 0].tolist() == [1, -1, 1]
    assert objectives.n_step_returns(steps, values[1:, None], 0.5)[:, 0].tolist() == [2, 1, 5]


def test_sarsas_returns_sum_rewards_and_then_bootstrap():
    onward = np.array([[100.0], [100], [8]])
    assert objectives.n_step_returns(rollout([1, 2, 4]), onward, 0.5)[:, 0].tolist() == [4, 6, 8]


def test_soft_values_add_the_entropy():
    values = objectives.soft_values(
        np.array([[1.0, 3], [1, 3]]), np.array([[0, 0], [-1e9, 0]]), 0.5
    )
    assert values == pytest.approx([2 + 0.5 * np.log(2), 3])


def test_successor_targets():
    steps, features = rollout([0, 1], terminal=[1]).flat(), np.array([[9.0], [2], [3]])
    onward = np.array([[4.0, 6], [9, 9]])
    assert objectives.successor_targets(steps, features, onward, 0.5).tolist() == [[2, 5], [1, 3]]


def test_ppos_slope_is_the_gradient_of_the_published_loss():
    rng = np.random.default_rng(0)
    logits = torch.tensor(rng.normal(size=(5, 3)), requires_grad=True)
    state, action = rng.integers(4, size=60), rng.integers(3, size=60)
    advantage, shift = torch.tensor(rng.normal(0, 0.4, size=(2, 60)))
    policy = torch.distributions.Categorical(logits=logits[state])
    chosen = policy.log_prob(torch.tensor(action))
    ratio = (chosen - chosen.detach() + shift).exp()
    gain = torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage)
    (-gain - 0.3 * policy.entropy()).mean().backward()
    found = actor_slope(
        objectives.log_softmax(logits.detach().numpy()),
        state * 3 + action,
        shift.numpy(),
        advantage.numpy(),
        PPOSettings(entropy_weight=0.3),
    )
    assert found == pytest.approx(logits.grad.numpy())


def test_a_predictor_that_knows_nothing_pays_the_log_of_the_states():
    learner = Predictor(load_task("2x2"), AgentSettings(algorithm="predictor"))
    for name, weight in learner.weights().items():
        weight.mul_("head" not in name)
    losses = []
    learner.update = lambda rate, loss: losses.append(loss.item())
    learner.learn(1e-3)
    assert losses == pytest.approx([np.log(4)])


def test_shaping_adds_the_change_in_potential():
    mdp = load_task("G..\n", discount=0.5).mdp
    rewards = Rewards(mdp, shaping=True)
    # The potentials are 0, −½ and −1. Each state's actions are up, down, left and right.
    assert rewards.by_outcome.tolist() == [0.25, 0.25, 1.5, 0, 0.5, 0.5, 0.75, 0.5]
    assert rewards.task_values(np.array([0, 1.5, 1.5])).tolist() == [0, 1, 0.5]


def test_the_symmetry_loss_is_the_variance_within_classes():
    spread = ClassSpread(np.arange(5), np.array([0, 0, 1, 1, 2]))
    # As directions: (1, 0) and (0, 1) in one class, their opposites in the other.
    layer = torch.tensor([[1.0, 0], [0, 7], [-2, 0], [0, -1], [99, 99]])
    assert spread(layer).item() == pytest.approx(0.5)
