"""A symmetry of a continuous task, given as a map on observations and actions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from symprobe.analysis.space import StateSpace
from symprobe.settings.analysis import MAX_STATES
from symprobe.support.errors import SymprobeError
from symprobe.support.types import Array, Floats

MAX_COORDINATES = 16
CHECKED_STATES = 100
STRIDE = 5  # steps of random play between sampled states


@dataclass(frozen=True, eq=False)
class Mirror:
    """A Gymnasium environment with a claimed symmetry. Pass it to `probe` as the task.

    Attributes:
        env: An id, or an environment.
        observation: Maps one observation to its image.
        action: Maps one action to its image. For discrete actions, a list of the images will do.
        states: The observations to analyse, or how many to sample from random play.
        set_state: Puts the environment into the state behind an observation, so that the claim
            can be checked. Not needed where `env.unwrapped.state` is the observation.
    """

    env: str | gym.Env[Any, Any]
    observation: Callable[[Array], Any]
    action: Callable[[Any], Any] | Sequence[int]
    states: Array | int = field(default=500, repr=False)
    set_state: Callable[[gym.Env[Any, Any], Array], None] | None = None

    @cached_property
    def environment(self) -> gym.Env[Any, Any]:
        try:
            return gym.make(self.env) if isinstance(self.env, str) else self.env
        except gym.error.Error as error:
            raise SymprobeError(f"Gymnasium could not make {self.env}: {error}") from error

    @property
    def name(self) -> str:
        spec = self.environment.spec
        return spec.id if spec else type(self.environment.unwrapped).__name__

    @cached_property
    def observations(self) -> Array:
        """The states, followed by their images in the same order."""
        count = self.states if isinstance(self.states, int) else len(self.states)
        if not 10 <= count <= MAX_STATES // 2:
            raise SymprobeError(f"A mirror takes 10 to {MAX_STATES // 2} states, not {count}.")
        own = self._random_play(count) if isinstance(self.states, int) else np.asarray(self.states)
        images = [np.asarray(self.observation(state.copy()), own.dtype) for state in own]
        if not own.shape[1:] == images[0].shape == self.environment.observation_space.shape:
            raise SymprobeError(
                f"{self.name} shows observations of shape "
                f"{self.environment.observation_space.shape}, but the states have {own.shape[1:]} "
                f"and their images {images[0].shape}."
            )
        return np.concatenate([own, images])

    @cached_property
    def space(self) -> StateSpace:
        return mirrored_space(self.name, self.observations)

    @cached_property
    def settable(self) -> bool:
        seen, _ = self.environment.reset(seed=0)
        state = np.asarray(getattr(self.environment.unwrapped, "state", ()))
        return bool(self.set_state or (state.shape == np.shape(seen) and np.allclose(state, seen)))

    def step(self, observation: Array, action: Any, seed: int = 0) -> tuple[Array, float, bool]:
        """The next observation, the reward and whether the episode ends. Needs `settable`."""
        env = self.environment
        env.reset(seed=seed)
        if self.set_state:
            self.set_state(env, observation.copy())
        else:
            env.unwrapped.state = observation.astype(float)  # type: ignore[attr-defined]
        seen, reward, terminal, *_ = env.step(action)
        return np.array(seen), float(reward), bool(terminal)

    def check(self) -> list[str]:
        """Test the claim against the dynamics. Returns a note if that cannot be done."""
        if not self.settable:
            return [f"The state of {self.name} cannot be set, so its symmetry was not checked."]
        actions = self.environment.action_space
        actions.seed(0)
        for state, image in zip(
            *(h[:CHECKED_STATES] for h in np.split(self.observations, 2)), strict=True
        ):
            action = actions.sample()
            ours, again = (self.step(state, action, seed) for seed in (0, 1))
            if not np.array_equal(ours[0], again[0]):
                return [f"{self.name} is stochastic, so its symmetry was not checked."]
            swapped = self.action(action) if callable(self.action) else self.action[action]
            theirs, expected = self.step(image, swapped), np.asarray(self.observation(ours[0]))
            if not np.allclose(
                np.append(theirs[0], theirs[1:]), np.append(expected, ours[1:]), 1e-4, 1e-5
            ):
                raise SymprobeError(
                    f"The map is not a symmetry of {self.name}. Action {action} in {state} leads "
                    f"to a state whose image is {expected}, with reward {ours[1]:g}. But action "
                    f"{swapped} in the image leads to {theirs[0]}, with reward {theirs[1]:g}."
                )
        return []

    def _random_play(self, count: int) -> Array:
        env, states = self.environment, []
        env.action_space.seed(0)
        seen, _ = env.reset(seed=0)
        for step in range(1, count * STRIDE + 1):
            seen, _, terminal, timed_out, _ = env.step(env.action_space.sample())
            if terminal or timed_out:
                seen, _ = env.reset()
            if step % STRIDE == 0:
                states.append(np.array(seen))
        return np.array(states)


def mirrored_space(name: str, observations: Array) -> StateSpace:
    """States followed by their images. What the input alone makes alike is controlled for."""
    count = len(observations) // 2
    flat: Floats = observations.reshape(2 * count, -1).astype(np.float32)
    flat = flat - flat.mean(axis=0)
    place, controls = None, {}
    if flat.shape[1] <= MAX_COORDINATES:
        place = flat.astype(float) / flat.std(axis=0).clip(1e-12)
    else:  # the same distances and inner products, in fewer columns
        spectrum, basis = np.linalg.eigh((flat @ flat.T).astype(float))
        controls["input"] = basis * np.sqrt(spectrum.clip(0))
    return StateSpace(
        [f"s{number}{side}" for side in ("", "-mirror") for number in range(count)],
        {"mirror": np.tile(np.arange(count), 2)},
        name=name,
        place=place,
        controls=controls,
    )


def cartpole(states: int = 500) -> Mirror:
    """All four coordinates change sign. States are uniform over the track and the upright range."""
    limits = np.array([2.4, 2.0, 0.2, 2.0])
    drawn = np.random.default_rng(0).uniform(-limits, limits, (states, 4)).astype(np.float32)
    return Mirror("CartPole-v1", np.negative, [1, 0], drawn)


MIRRORS = {"CartPole-v1": cartpole}
