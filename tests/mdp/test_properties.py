"""Random MDPs with planted symmetries, checked against dense linear algebra."""

import numpy as np
import pytest

from symprobe import array_task, solve
from symprobe.mdp.reduction import reduce_mdp

DISCOUNT, ACTIONS = 0.9, 3
each_seed = pytest.mark.parametrize("seed", range(25))


def planted(seed):
    """Copies of a random MDP's states, which share out its transitions and shuffle its actions."""
    rng = np.random.default_rng(seed)
    count = rng.integers(2, 7)
    classes = rng.permutation(np.repeat(np.arange(count), rng.integers(1, 5, count)))
    moves, pays = rng.dirichlet(np.ones(count), (count, ACTIONS)), rng.normal(size=(count, ACTIONS))
    shares = rng.random((len(classes), ACTIONS, len(classes)))
    shares /= (shares @ np.eye(count)[classes])[..., classes]
    names = rng.permuted(np.tile(np.arange(ACTIONS), (len(classes), 1)), axis=1)
    choice = classes[:, None], names
    return moves[choice][..., classes] * shares, pays[choice], classes


def mdp_of(transitions, rewards):
    return array_task(transitions, rewards, discount=DISCOUNT).mdp


def together(labels):
    return labels[:, None] == labels


def value_of(policy, transitions, rewards):
    chain = np.einsum("sa,sat->st", policy, transitions)
    return np.linalg.solve(np.eye(len(chain)) - DISCOUNT * chain, (policy * rewards).sum(axis=1))


def value_iteration(transitions, rewards):
    values = np.zeros(len(rewards))
    for _ in range(400):
        values = (rewards + DISCOUNT * transitions @ values).max(axis=1)
    return values


@each_seed
def test_the_planted_classes_are_found_under_any_names(seed):
    transitions, rewards, classes = planted(seed)
    assert (together(reduce_mdp(mdp_of(transitions, rewards)).classes) == together(classes)).all()
    order = np.random.default_rng(seed).permutation(len(classes))
    renamed = mdp_of(transitions[order][:, ::-1][..., order], rewards[order][:, ::-1])
    assert (together(reduce_mdp(renamed).classes) == together(classes[order])).all()


@each_seed
def test_a_lifted_optimal_policy_is_optimal_and_a_quotient_is_minimal(seed):
    transitions, rewards, _ = planted(seed)
    reduction = reduce_mdp(mdp_of(transitions, rewards))
    policy = reduction.lift_policy(solve(reduction.quotient).optimal)
    assert np.allclose(
        value_of(policy, transitions, rewards), value_iteration(transitions, rewards)
    )
    assert reduce_mdp(reduction.quotient).classes.tolist() == list(range(reduction.n_classes))


@each_seed
def test_a_tolerance_mends_a_broken_symmetry_and_bounds_the_loss(seed):
    transitions, rewards, classes = planted(seed)
    rng = np.random.default_rng(seed)
    rewards = rewards + rng.uniform(-1e-4, 1e-4, rewards.shape)
    transitions = transitions * rng.uniform(1 - 1e-4, 1 + 1e-4, transitions.shape)
    transitions /= transitions.sum(axis=2, keepdims=True)
    mdp, best = mdp_of(transitions, rewards), value_iteration(transitions, rewards)
    assert reduce_mdp(mdp).n_classes == len(classes)
    assert (together(reduce_mdp(mdp, tolerance=1e-3).classes) == together(classes)).all()
    for tolerance in 1e-3, 0.3, 0.9:
        reduction = reduce_mdp(mdp, tolerance=tolerance)
        policy = reduction.lift_policy(solve(reduction.quotient).optimal)
        assert (
            best - value_of(policy, transitions, rewards)
        ).max() <= reduction.value_loss_bound + 1e-9
