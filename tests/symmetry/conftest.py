"""Environments with a planted group, under shuffled coordinates."""

import gymnasium as gym
import numpy as np
import pytest
from scipy.linalg import block_diag

TURN, FLIP = np.array([[0, -1], [1, 0]]), np.diag([1, -1])
CYCLE, SWAP = np.eye(3)[[1, 2, 0]], np.eye(3)[[1, 0, 2]]
# How each generator moves one block. An observation has two blocks, and an action one.
GENERATORS = {"C2": [FLIP], "C4": [TURN], "D4": [TURN, FLIP], "S3": [CYCLE, SWAP]}


def closure(generators):
    elements = [np.eye(len(generators[0]))]
    for element in elements:
        for generator in generators:
            if not any(np.allclose(generator @ element, known) for known in elements):
                elements.append(generator @ element)
    return elements


class Planted(gym.Env):
    """Random dynamics and rewards, averaged over a group so that they have it and nothing more.

    Args:
        broken: "reward" or "dynamics" adds a term that only the last generator of D4 and S3 keeps,
            and none of C2 and C4. "far" adds it to the reward only far from where play goes.
        hidden: The state is kept where it cannot be set.
        start: Added to every coordinate of the first state.
    """

    def __init__(self, group, seed=0, broken=None, noise=0.0, hidden=False, start=0.0):
        rng, blocks = np.random.default_rng(seed), closure(GENERATORS[group])
        size = len(blocks[0])
        shuffle, shuffle_actions = (
            np.eye(n)[rng.permutation(n)] * rng.choice([-1, 1], n) for n in (2 * size, size)
        )
        self.moves = np.array([shuffle @ block_diag(b, b) @ shuffle.T for b in blocks])
        self.action_moves = np.array([shuffle_actions @ b @ shuffle_actions.T for b in blocks])
        self.both = np.array(list(map(block_diag, self.moves, self.action_moves)))
        self.layer = rng.normal(size=(3 * size, 24)), rng.normal(size=24)
        self.readout = rng.normal(size=(24, 2 * size + 1)) / 5
        self.bias = shuffle[:, {"C2": 1, "C4": 0, "D4": 0, "S3": 2}[group]]
        self.options = {"broken": broken, "noise": noise, "hidden": hidden, "start": start}
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (2 * size,), np.float64)
        self.action_space = gym.spaces.Box(-1, 1, (size,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._keep(self.np_random.normal(size=self.bias.shape) / 2 + self.options["start"])
        return self._state(), {}

    def step(self, action):
        state, broken = self._state(), self.options["broken"]
        weights, biases = self.layer
        outputs = np.tanh(self.both @ np.append(state, action) @ weights + biases) @ self.readout
        change = np.einsum("gji,gj->i", self.moves, outputs[:, :-1]) / len(outputs) - state / 3
        reward = outputs[:, -1].mean()
        if broken == "dynamics":
            change += 0.2 * self.bias
        if broken == "reward" or (broken == "far" and np.abs(state).max() > 8):
            reward += 0.1 * self.bias @ state
        if self.options["noise"]:
            change += self.options["noise"] * self.np_random.normal(size=len(state))
        self._keep(state + change / 2)
        return self._state(), reward, False, False, {}

    def _keep(self, state):
        self.state = {"out of reach": state} if self.options["hidden"] else state

    def _state(self):
        return (self.state["out of reach"] if self.options["hidden"] else self.state).copy()

    def has(self, symmetry):
        """Whether it is one of the planted elements."""
        moves = np.array([symmetry.observations(axis) for axis in np.eye(len(self.bias))]).T
        actions = np.array([symmetry.actions(axis) for axis in np.eye(len(self.bias) // 2)]).T
        return any(np.allclose(block_diag(moves, actions), own) for own in self.both)


@pytest.fixture(scope="session")
def planted():
    return Planted
