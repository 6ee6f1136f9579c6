"""A Gymnasium environment: playing it, and stepping it from a chosen state."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count, islice
from typing import Any, NamedTuple, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from symprobe.support.arrays import Array, Bools, Floats, Ints
from symprobe.support.errors import SymprobeError
from symprobe.symmetry.experience import NOISE, ROUNDING, Experience
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.signed import SignedPermutation
from symprobe.tasks.environments.bodies import breakdowns, is_mujoco
from symprobe.tasks.environments.making import Env, env_name, is_numeric
from symprobe.tasks.environments.state_setter import Setter, learn_setter, snapshot

SetState: TypeAlias = Callable[[Env, Any], None]
Policy: TypeAlias = Callable[..., Any]  # from an observation, as an array, to an action
Player: TypeAlias = Callable[[], Policy]  # makes the policy for one episode

LONGEST = 5_000  # an episode that is still going by then is taken to have no end
HOLDS = (1, 1, 4, 20)  # how long an episode of random play keeps an action, on average
MAX_NUMBERS = 20_000_000  # in the observations of one stretch of play
MAX_COORDINATES = 1_024  # of an observation whose state is to be found
TRIAL_STEPS, TRIAL_EPISODE = 400, 20
REPLAYED_STEPS, REPLAYED_BODY_STEPS = 3_000, 1_000  # after which no further episode is begun
STANDARD_ERRORS = 6.0
STREAM = 1_000_000  # seeds


class Transition(NamedTuple):
    """`episode` is the seed of the episode, and `allowed` the mask of actions, if there is one."""

    observation: Array
    action: Any
    successor: Array
    reward: float
    terminal: bool
    episode: int
    allowed: Bools | None = None

    @property
    def outcome(self) -> Floats:
        return np.append(self.successor, [self.reward, self.terminal])


class Control(NamedTuple):
    """A way to set the state, which reads only these `coordinates` of an observation."""

    put: Callable[[Array], None]
    coordinates: Ints
    stochastic: bool = False


@dataclass(frozen=True, eq=False)
class Simulator:
    """Its observations are always arrays: those that are not a Box's are flattened.

    Attributes:
        normalisers: The wrappers that were taken off `env`, through which an agent sees it.
    """

    env: Env
    set_state: SetState | None = None
    normalisers: Sequence[gym.ObservationWrapper[Any, Any, Any]] = ()

    def __post_init__(self) -> None:
        seen, actions = self.env.observation_space, self.env.action_space
        if not is_numeric(seen) or actions.shape is None:
            raise SymprobeError(
                f"{self.name} must have observations made of numbers, and one array or number as "
                f"its action, not {seen} and {actions}. Pass it in a wrapper that does."
            )

    @property
    def name(self) -> str:
        return env_name(self.env)

    @cached_property
    def box(self) -> spaces.Box:
        """The space of the observations, as arrays."""
        space = self.env.observation_space
        box = space if isinstance(space, spaces.Box) else spaces.flatten_space(space)
        assert isinstance(box, spaces.Box)
        return box

    def pack(self, observation: Any) -> Array:
        space = self.env.observation_space
        return np.array(observation if space is self.box else spaces.flatten(space, observation))

    def unpack(self, row: Array) -> Any:
        space = self.env.observation_space
        return row.copy() if space is self.box else spaces.unflatten(space, row)

    def shown(self, rows: Array) -> Array:
        """What an agent sees of these observations."""
        for wrapper in self.normalisers:
            rows = np.array([wrapper.observation(row) for row in rows])
        return rows

    def on_rows(self, symmetry: Symmetry) -> Symmetry:
        """A symmetry of the environment's own observations, such as dicts, as one of arrays."""
        own = symmetry.observations
        if own is None or isinstance(own, SignedPermutation | _OnRows):
            return symmetry
        return replace(symmetry, observations=_OnRows(self, own))

    def affordable(self, steps: int) -> int:
        return min(steps, MAX_NUMBERS // self.box.low.size)

    def rollout(
        self, act: Policy, seed: int, longest: int = LONGEST, *, masked: bool = False
    ) -> Iterator[Transition]:
        """One episode. If it is `masked`, `act` is also told which actions are on offer."""
        seen, info = self.env.reset(seed=seed)
        before = self.pack(seen)
        for _ in range(longest):
            allowed = self._allowed(info) if masked else None
            action = act(before.copy(), allowed) if masked else act(before.copy())
            seen, reward, terminal, timed_out, info = self.env.step(action)
            after = self.pack(seen)
            yield Transition(before, action, after, float(reward), bool(terminal), seed, allowed)
            if terminal or timed_out:
                return
            before = after

    def play(self, steps: int, longest: int, player: Player | None = None) -> Experience:
        """Episodes of at most `longest` steps, by default of random play."""
        return self.experience(list(islice(self._steps(longest, player), self.affordable(steps))))

    @property
    def settable(self) -> bool:
        return self.control is not None

    def steps_from(self, observations: Array, actions: Array, stream: int) -> Experience:
        """One step from each observation. Needs `settable`.

        Each step has a seed of its own, and no two streams share any, so all noise is independent.
        """
        assert self.control
        return self._steps_from(self.control, observations, actions, stream)

    def random_actions(self, number: int, seed: int) -> Array:
        self.env.action_space.seed(seed)
        return np.array([self.env.action_space.sample() for _ in range(number)])

    @cached_property
    def control(self) -> Control | None:
        """It is trusted only if setting the states of real episodes replays their transitions."""
        steps, snapshots = [], []
        for step in islice(self._steps(TRIAL_EPISODE), TRIAL_STEPS):
            steps.append(step)
            snapshots.append(snapshot(self.env))
        played = self.experience(steps)
        shown = played.successors.reshape(len(played), -1).astype(float)
        varying = np.flatnonzero(np.ptp(shown, axis=0))
        setter: Setter | None
        if set_state := self.set_state:
            control = Control(lambda row: set_state(self.env, self.unpack(row)), varying)
        elif shown.shape[1] <= MAX_COORDINATES and (
            setter := learn_setter(self.env, snapshots, shown)
        ):
            control = Control(setter, setter.coordinates)
        else:
            return None
        once, again = (
            self._steps_from(control, played.observations, played.actions, stream).outcomes
            for stream in (1, 2)
        )
        typical = played.typical_step
        noise, missed = (np.abs(once - other) / typical for other in (again, played.outcomes))
        # The lower quartile passes over states that the observation clips.
        usual_noise, usual_miss = (
            np.quantile(e[:, :-2].max(axis=1), 0.25) for e in (noise, missed)
        )
        stochastic = bool(noise.max() > NOISE)
        # Coordinates that were not set, such as earlier frames, would pass for noise.
        unset = np.setdiff1d(varying, control.coordinates)
        if usual_miss > 2 * usual_noise + NOISE or (stochastic and len(unset)):
            return None
        if not self._replays_episodes(control, typical):
            return None
        return control._replace(stochastic=stochastic)

    def _replays_episodes(self, control: Control, typical_step: Floats) -> bool:
        """Whether each step of whole episodes comes out the same from a state that was set.

        A set state is always stepped just after a reset. That says little if rewards, endings or
        dynamics also depend on what the observation does not show, such as a count of the steps.
        A time limit is no outcome of a step, and is not compared.
        """
        steps, chances = self._steps_with_chances(control)

        def replayed() -> Floats:
            again = (
                self._step(control, step.observation, step.action, step.episode, chance)
                for step, chance in zip(steps, chances, strict=True)
            )
            return np.array([step.outcome for step in again])

        real, once = np.array([step.outcome for step in steps]), replayed()
        missed = (np.abs(once - real) - ROUNDING * np.abs(real)) / typical_step
        if not (missed > NOISE).any():
            return True
        # Chance from elsewhere than `np_random` is not replayed, so two replays differ too.
        noise = np.abs(once - replayed()) / typical_step
        excess = missed - noise
        usual = excess.mean(axis=0) - STANDARD_ERRORS * excess.std(axis=0) / np.sqrt(len(excess))
        largest = missed.max(axis=0) - 2 * noise.max(axis=0)
        return bool(max(usual.max(), largest.max()) <= NOISE)

    def _steps_with_chances(self, control: Control) -> tuple[list[Transition], list[Any]]:
        """Random play, and the state of the environment's random generator before each step."""
        env, rng, body = self.env, np.random.default_rng(0), is_mujoco(self.env)
        steps, chances = list[Transition](), []

        def act(policy: Policy, seen: Array) -> Any:
            # Bodies show clipped speeds, and places from before the last substep. Setting the state
            # here too makes those alike, and leaves all that the observation does not show.
            if body:
                control.put(seen)
            chances.append(env.np_random.bit_generator.state)
            return policy(seen)

        env.action_space.seed(0)
        seeds, enough = count(), self.affordable(REPLAYED_BODY_STEPS if body else REPLAYED_STEPS)
        while len(steps) < enough:
            policy = partial(act, random_policy(env.action_space, rng))
            steps += self.rollout(policy, next(seeds), self.affordable(LONGEST))
        return steps, chances

    def _step(
        self, control: Control, observation: Array, action: Any, seed: int, chance: Any = None
    ) -> Transition:
        self.env.reset(seed=seed)
        control.put(observation)
        if chance:
            self.env.np_random.bit_generator.state = chance
        seen, reward, terminal, *_ = self.env.step(action)
        return Transition(observation, action, self.pack(seen), float(reward), bool(terminal), seed)

    def _steps_from(
        self, control: Control, observations: Array, actions: Array, stream: int
    ) -> Experience:
        trials = enumerate(zip(observations, actions, strict=True), stream * STREAM)
        steps = []
        # Far from where it is played, a simulator may break down. The reward is NaN there.
        with np.errstate(all="ignore"), breakdowns(self.env) as warnings:
            for seed, (observation, action) in trials:
                step = self._step(control, observation, action, seed)
                if warnings:
                    step = step._replace(reward=np.nan)
                    warnings.clear()
                steps.append(step)
        return self.experience(steps)

    def _steps(self, longest: int, player: Player | None = None) -> Iterator[Transition]:
        actions, rng = self.env.action_space, np.random.default_rng(0)
        actions.seed(0)
        for seed in count():
            act = player() if player else random_policy(actions, rng)
            yield from self.rollout(act, seed, longest)

    def experience(self, steps: Sequence[Transition]) -> Experience:
        before, actions, after, rewards, ends, seeds, _ = map(np.array, zip(*steps, strict=True))
        return Experience(before, actions, after, rewards, ends, seeds, self.env.action_space)

    def _allowed(self, info: dict[str, Any]) -> Bools:
        env = self.env
        if env.has_wrapper_attr("action_masks"):
            return np.array(env.get_wrapper_attr("action_masks")(), bool)
        if "action_mask" in info:
            return np.array(info["action_mask"], bool)
        raise SymprobeError(
            f"The agent was trained with action masks, but {self.name} gives none. In "
            "Python, pass the environment inside its ActionMasker. If every action is always "
            "allowed, pass --no-masks."
        )


def random_policy(actions: spaces.Space[Any], rng: np.random.Generator) -> Policy:
    """Holding an action takes play much further from the start than fresh draws do."""
    hold, action = rng.choice(HOLDS), actions.sample()

    def act(_: Any) -> Any:
        nonlocal action
        if rng.random() < 1 / hold:
            action = actions.sample()
        return action

    return act


@dataclass(frozen=True, eq=False)
class _OnRows:
    simulator: Simulator
    own: Callable[[Any], Any]

    def __call__(self, row: Array) -> Array:
        return self.simulator.pack(self.own(self.simulator.unpack(row)))
