"""A Gymnasium environment with its symmetries, as something to probe on."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from symprobe.analysis.space import StateSpace
from symprobe.mdp.verify import Counterexample
from symprobe.settings.analysis import MAX_STATES
from symprobe.support.errors import SymprobeError
from symprobe.support.types import Array
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.orbits import Orbits, observation_orbits
from symprobe.tasks.domain import Domain, Examination, Partition
from symprobe.tasks.environments import examining
from symprobe.tasks.environments.sampled import orbit_space
from symprobe.tasks.environments.simulator import Env, SetState, Simulator, make_env
from symprobe.tasks.model import Model

CHECKED_STATES = 100


class Environment(Domain):
    """`states` are the observations to analyse, or how many to sample from random play."""

    def __init__(
        self,
        env: str | Env,
        symmetries: Sequence[Symmetry],
        states: ArrayLike = 500,
        set_state: SetState | None = None,
    ) -> None:
        self.simulator = Simulator(make_env(env), set_state)
        self._symmetries, self._states = symmetries, np.asarray(states)

    @property
    def symmetries(self) -> Sequence[Symmetry]:
        return self._symmetries

    @property
    def action_space(self) -> spaces.Space[Any]:
        return self.simulator.env.action_space

    @cached_property
    def space(self) -> StateSpace:
        return orbit_space(self.simulator.name, self._orbits)

    @property
    def observations(self) -> Array:
        """(states, ...), in the order of `space`."""
        return np.concatenate(self._orbits.images)

    def examine(self, model: Model, reference: Model | None = None) -> Examination:
        return examining.examine(self, model, reference)

    def could_show(self, last: Array, original: Array | None) -> bool:
        return examining.could_show(self.simulator, last, original)

    def verify(
        self, claim: Symmetry | Partition, *, keep_actions: bool = False
    ) -> Counterexample | None:
        if not isinstance(claim, Symmetry):
            raise SymprobeError(
                f"{self.simulator.name} has no list of states to divide into classes. Give the "
                "claim as Symmetry(observations=..., actions=...)."
            )
        if obstacle := self._obstacle:
            raise SymprobeError(f"{obstacle}, so a symmetry cannot be checked.")
        simulator, states = self.simulator, self._own_states[:CHECKED_STATES]
        self.action_space.seed(0)
        for state, image in zip(states, claim.map_observations(states), strict=True):
            action = self.action_space.sample()
            mapped_action = claim.map_action(action)
            ours, theirs = simulator.step(state, action), simulator.step(image, mapped_action)
            expected = claim.map_observations(ours.observation[None])[0]
            if not np.allclose(
                np.append(theirs.observation, [theirs.reward, theirs.terminal]),
                np.append(expected, [ours.reward, ours.terminal]),
                rtol=1e-4,
                atol=1e-5,
            ):
                reason = (
                    f"The map is not a symmetry of {simulator.name}. Action {action} in {state} "
                    f"leads to a state whose image is {expected}, with reward {ours.reward:g}. "
                    f"But action {mapped_action} in the image leads to {theirs.observation}, "
                    f"with reward {theirs.reward:g}."
                )
                return Counterexample(str(state), str(action), str(image), reason)
        return None

    def caveats(self) -> list[str]:
        if obstacle := self._obstacle:
            return [f"{obstacle}, so its symmetry was not checked."]
        for symmetry in self.symmetries:
            if fault := self.verify(symmetry):
                raise SymprobeError(str(fault))
        return []

    @cached_property
    def _obstacle(self) -> str | None:
        """Why a symmetry cannot be tested against the dynamics, if it cannot."""
        simulator = self.simulator
        if not simulator.settable:
            return f"The state of {simulator.name} cannot be set"
        self.action_space.seed(0)
        for state in self._own_states[:CHECKED_STATES]:
            action = self.action_space.sample()
            once, again = (simulator.step(state, action, seed).observation for seed in (0, 1))
            if not np.array_equal(once, again):
                return f"{simulator.name} is stochastic"
        return None

    @cached_property
    def _own_states(self) -> Array:
        sampled = self._states.ndim == 0
        count = int(self._states) if sampled else len(self._states)
        if not 10 <= count <= MAX_STATES // 2:
            raise SymprobeError(f"A mirror takes 10 to {MAX_STATES // 2} states, not {count}.")
        states = self.simulator.random_play(count) if sampled else self._states
        shown = self.simulator.env.observation_space.shape
        if states.shape[1:] != shown:
            raise SymprobeError(
                f"{self.simulator.name} shows observations of shape {shown}, but the states have "
                f"{states.shape[1:]}."
            )
        return states

    @cached_property
    def _orbits(self) -> Orbits:
        return observation_orbits(self.symmetries, self._own_states)


class Mirror(Environment):
    """A Gymnasium environment with one claimed symmetry. Pass it to `probe` as the task.

    Args:
        env: An id, or an environment.
        observation: Maps one observation to its image.
        action: Maps one action to its image. For discrete actions, a list of the images will do.
        states: The observations to analyse, or how many to sample from random play.
        set_state: Puts the environment into the state behind an observation, so that the claim
            can be checked. Not needed where `env.unwrapped.state` is the observation.
    """

    def __init__(
        self,
        env: str | Env,
        observation: Callable[[Array], ArrayLike],
        action: Callable[[Array], ArrayLike] | Sequence[int],
        states: ArrayLike = 500,
        set_state: SetState | None = None,
    ) -> None:
        symmetry = Symmetry(actions=action, observations=observation)
        super().__init__(env, [symmetry], states, set_state)


def cartpole(states: int = 500) -> Mirror:
    """All four coordinates change sign. States are uniform over the track and the upright range."""
    limits = np.array([2.4, 2.0, 0.2, 2.0])
    drawn = np.random.default_rng(0).uniform(-limits, limits, (states, 4)).astype(np.float32)
    return Mirror("CartPole-v1", np.negative, [1, 0], drawn)
