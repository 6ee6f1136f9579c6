"""A Gymnasium environment with its symmetries, as something to probe on."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from symprobe.analysis.space import StateSpace
from symprobe.mdp.verify import Counterexample
from symprobe.settings.analysis import MOST_TABULATED_STATES
from symprobe.support.errors import SymprobeError
from symprobe.support.types import Array
from symprobe.symmetry.evidence import Discovery
from symprobe.symmetry.experience import TOLERANCE
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.group import Group
from symprobe.symmetry.orbits import (
    TELLING_STATES,
    Orbits,
    images_under,
    observation_orbits,
    of_observation_claims,
)
from symprobe.tasks.domain import Domain, Partition
from symprobe.tasks.environments.discovery import discover_group
from symprobe.tasks.environments.examining import EnvironmentExaminer
from symprobe.tasks.environments.sampled import orbit_space, sample_of_play
from symprobe.tasks.environments.simulator import Env, Player, SetState, Simulator, make_env
from symprobe.tasks.environments.standing import Standing, claimed, discovered
from symprobe.tasks.environments.verification import Verifier

ANALYSED = 1_000  # states, with all their images
MIN_STATES = 10


class Environment(Domain):
    """A Gymnasium environment with a group of symmetries. Pass it to `probe` as the task.

    Args:
        env: An id, or an environment.
        symmetries: The generators, which are verified. By default they are discovered.
        states: The observations to analyse, or how many to sample from random play. By default,
            about 1,000 with their images: an agent's own, or else from random play.
        set_state: Puts the environment into the state behind an observation. Needed only where
            the state is not among its attributes or in MuJoCo; without it, tests are statistical.
        tolerance: How far a transition may be from its image, as a share of a typical step.
        ignore_starts: Discover also the symmetries that move the states in which episodes start.
    """

    def __init__(
        self,
        env: str | Env,
        symmetries: Sequence[Symmetry] | None = None,
        states: ArrayLike | None = None,
        set_state: SetState | None = None,
        *,
        tolerance: float = TOLERANCE,
        ignore_starts: bool = False,
    ) -> None:
        self.simulator = Simulator(make_env(env), set_state)
        self.verifier = Verifier(self.simulator, tolerance)
        self.claims = None if symmetries is None else [*map(self.simulator.on_rows, symmetries)]
        self.ignore_starts, self._states = ignore_starts, states

    @property
    def name(self) -> str:
        return self.simulator.name

    @property
    def symmetries(self) -> Sequence[Symmetry]:
        """They act on observations as arrays."""
        return self._standing.generators if self.claims is None else self.claims

    @cached_property
    def group(self) -> Group:
        return Group.generated_by(list(self._orbits.products))

    @property
    def action_space(self) -> spaces.Space[Any]:
        return self.simulator.env.action_space

    @property
    def chosen_states(self) -> bool:
        """Whether the states were given, so that an agent's own should not replace them."""
        return self._states is not None

    @cached_property
    def count(self) -> int:
        """How many states make about `ANALYSED` with their images."""
        states = sample_of_play(self.verifier, TELLING_STATES)
        order = len(observation_orbits(self.symmetries, states).images)
        return ANALYSED // max(order, 2)

    @cached_property
    def space(self) -> StateSpace:
        return orbit_space(self.simulator.name, self._orbits)

    @property
    def observations(self) -> Array:
        """(states, ...), in the order of `space`: one element's images after another's."""
        return np.concatenate(self._orbits.images)

    def images(self, observations: Array) -> Array:
        """(elements, observations, ...), with the elements in the order of `space`."""
        maps = [symmetry.map_observations for symmetry in self.symmetries]
        return images_under(self._orbits.products, maps, observations)

    def action_images(self, actions: Array) -> Array:
        """(elements, actions, ...), likewise."""
        maps = [symmetry.map_actions for symmetry in self.symmetries]
        return images_under(self._orbits.products, maps, actions)

    def on(self, observations: Array, player: Player | None = None) -> Self:
        """The same environment on these states, such as an agent's own, and verified on them.

        A discovered symmetry that fails there is dropped with a note, and a claimed one refused.
        Where the state cannot be set, the test needs the agent's `player`.
        """
        standing, own = self._standing.on(self.verifier, observations, player), copy(self)
        for cached in ("group", "count", "space", "given_states", "_orbits"):
            vars(own).pop(cached, None)
        own._states, own._standing = observations, standing
        return own

    @property
    def examiner(self) -> EnvironmentExaminer:
        return EnvironmentExaminer(self)

    def verify(
        self, claim: Symmetry | Partition, *, keep_actions: bool = False
    ) -> Counterexample | None:
        if not isinstance(claim, Symmetry):
            raise SymprobeError(
                f"{self.simulator.name} has no list of states to divide into classes. Give the "
                "claim as Symmetry(observations=..., actions=...)."
            )
        evidence = self.verifier.claim(self.simulator.on_rows(claim), self.given_states)
        if evidence.holds == "undecided":
            raise SymprobeError(
                f"Play cannot tell whether the map is a symmetry of {self.name}. {evidence.reason}"
                + ("" if self.simulator.settable else " Pass Environment(env, set_state=...).")
            )
        return evidence.counterexample

    def discover(self) -> Discovery:
        if self.claims is None:
            return discover_group(self.verifier, ignore_starts=self.ignore_starts)
        tested = [(own, self.verifier.claim(own, self.given_states)) for own in self.claims]
        return of_observation_claims(tested, sample_of_play(self.verifier, TELLING_STATES))

    def caveats(self) -> list[str]:
        return list(self._standing.notes)

    @cached_property
    def given_states(self) -> Array | None:
        """The observations that were given to analyse, as arrays."""
        states: Any = self._states
        if states is None or np.isscalar(states):
            return None
        rows = np.array(
            [*map(self.simulator.pack, states)] if isinstance(states[0], dict) else states
        )
        if rows.shape[1:] != self.simulator.box.shape:
            raise SymprobeError(
                f"{self.simulator.name} shows observations of shape {self.simulator.box.shape}, "
                f"but the states have {rows.shape[1:]}."
            )
        return rows

    @cached_property
    def _standing(self) -> Standing:
        if self.claims is None:
            found = discovered(self.verifier, self.ignore_starts)
            given = self.given_states
            return found if given is None else found.on(self.verifier, given, None)
        return claimed(self.verifier, self.claims, self.given_states)

    @cached_property
    def _orbits(self) -> Orbits:
        states = self.given_states
        count = int(np.asarray(self._states or self.count)) if states is None else len(states)
        if not MIN_STATES <= count <= MOST_TABULATED_STATES:
            raise SymprobeError(
                f"Give {MIN_STATES} to {MOST_TABULATED_STATES} states, not {count}."
            )
        states = sample_of_play(self.verifier, count) if states is None else states
        return observation_orbits(self.symmetries, states)


class Mirror(Environment):
    """A Gymnasium environment with one claimed symmetry, which need not be its own inverse.

    Args:
        env: An id, or an environment.
        observation: Maps one observation to its image.
        action: Maps one action to its image. For discrete actions, a list of the images will do.
        states: As for `Environment`.
        set_state: Likewise.
    """

    def __init__(
        self,
        env: str | Env,
        observation: Callable[[Any], Any],
        action: Callable[[Array], ArrayLike] | Sequence[int],
        states: ArrayLike | None = None,
        set_state: SetState | None = None,
    ) -> None:
        symmetry = Symmetry(actions=action, observations=observation)
        super().__init__(env, [symmetry], states, set_state)


def cartpole(states: int = 500) -> Mirror:
    """All four coordinates change sign. States are uniform over the track and the upright range."""
    limits = np.array([2.4, 2.0, 0.2, 2.0])
    drawn = np.random.default_rng(0).uniform(-limits, limits, (states, 4)).astype(np.float32)
    return Mirror("CartPole-v1", np.negative, [1, 0], drawn)
