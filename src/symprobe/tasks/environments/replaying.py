"""Whether a state that is set is the whole state, at every age of an episode.

A set state is always stepped just after a reset. That says little if rewards, endings or dynamics
also depend on what the observation does not show, such as a count of the steps.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from gymnasium import spaces

from symprobe.support.types import Array, Floats
from symprobe.symmetry.experience import NOISE, ROUNDING
from symprobe.tasks.environments.bodies import is_mujoco

if TYPE_CHECKING:
    from symprobe.tasks.environments.simulator import Simulator

Put = Callable[[Array], None]

HOLDS = (1, 1, 4, 20)  # how long an episode of random play keeps an action, on average
STEPS, BODY_STEPS = 3_000, 1_000  # after which no further episode is begun
LONGEST = 5_000  # an episode that is still going by then is taken to have no end
STANDARD_ERRORS = 6.0


class Moment(NamedTuple):
    """
    Attributes:
        chance: The state of the environment's random generator before the step.
        result: The next observation, flat, and then the reward and whether the episode ends.
    """

    episode: int
    observation: Array
    action: Any
    chance: Any
    result: Floats


def replays_episodes(simulator: "Simulator", put: Put, typical_step: Floats) -> bool:
    """Whether each step of whole episodes comes out the same from a state that was set.

    A time limit is no outcome of a step, and is not compared.
    """
    moments = list(_moments(simulator, put))

    def replayed() -> Floats:
        return np.array([_replay(simulator, put, moment) for moment in moments])

    real, once = np.array([moment.result for moment in moments]), replayed()
    missed = (np.abs(once - real) - ROUNDING * np.abs(real)) / typical_step
    if not (missed > NOISE).any():
        return True
    # Chance that does not come from `np_random` is not replayed, and so two replays differ too.
    noise = np.abs(once - replayed()) / typical_step
    excess = missed - noise
    usual = excess.mean(axis=0) - STANDARD_ERRORS * excess.std(axis=0) / np.sqrt(len(excess))
    largest = missed.max(axis=0) - 2 * noise.max(axis=0)
    return bool(max(usual.max(), largest.max()) <= NOISE)


def random_policy(actions: spaces.Space[Any], rng: np.random.Generator) -> Callable[[Any], Any]:
    """Holding an action takes play much further from the start than fresh draws do."""
    hold, action = rng.choice(HOLDS), actions.sample()

    def act(_: Any) -> Any:
        nonlocal action
        if rng.random() < 1 / hold:
            action = actions.sample()
        return action

    return act


def _moments(simulator: "Simulator", put: Put) -> Iterator[Moment]:
    env, rng, body = simulator.env, np.random.default_rng(0), is_mujoco(simulator.env)
    env.action_space.seed(0)
    episode, left = 0, simulator.affordable(BODY_STEPS if body else STEPS)
    while left > 0:
        seen, act = simulator.pack(env.reset(seed=episode)[0]), random_policy(env.action_space, rng)
        for _ in range(simulator.affordable(LONGEST)):
            # Bodies show clipped speeds, and places from before the last substep. Setting the state
            # here too makes those alike, and leaves all that the observation does not show.
            if body:
                put(seen)
            action, chance = act(seen), env.np_random.bit_generator.state
            shown, reward, terminal, timed_out, _ = env.step(action)
            after = simulator.pack(shown)
            yield Moment(episode, seen, action, chance, np.append(after, [reward, terminal]))
            seen, left = after, left - 1
            if terminal or timed_out:
                break
        episode += 1


def _replay(simulator: "Simulator", put: Put, moment: Moment) -> Floats:
    env = simulator.env
    env.reset(seed=moment.episode)
    put(moment.observation)
    env.np_random.bit_generator.state = moment.chance
    shown, reward, terminal, *_ = env.step(moment.action)
    return np.append(simulator.pack(shown), [reward, terminal])
