"""A model at play in an environment, and what its episodes show."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from symprobe.support.arrays import Array, Bools, Floats, Ints
from symprobe.tasks.environments.rollout import Transition
from symprobe.tasks.environments.simulator import Player, Simulator
from symprobe.tasks.model import Model, Policy

RESETS, NEIGHBOURS = 300, 200
SLACK = 2.0  # times the largest step that play takes nearby


class Episodes(NamedTuple):
    """Episodes, one after another.

    Attributes:
        observations: (steps, ...). Those that were acted on.
        ages: (steps,). The steps since the episode began.
        allowed: (steps, actions). The action masks, if the model was given any.
        returns: (episodes,).
    """

    observations: Array
    ages: Ints
    allowed: Bools | None
    returns: Floats

    @classmethod
    def of(cls, episodes: Sequence[Sequence[Transition]]) -> "Episodes":
        steps = [step for episode in episodes for step in episode]
        return cls(
            np.array([step.observation for step in steps]),
            np.concatenate([np.arange(len(episode)) for episode in episodes]),
            None if steps[0].allowed is None else np.array([step.allowed for step in steps]),
            np.array([sum(step.reward for step in episode) for episode in episodes]),
        )


def play(
    simulator: Simulator,
    model: Model | None,
    seeds: Iterable[int],
    exploration: Callable[[int], float] | None = None,
    *,
    steps: float = np.inf,
    masked: bool = False,
) -> list[list[Transition]]:
    """An episode for each seed, or as many as make `steps`. Without a model, play is random.

    Args:
        exploration: From an episode's seed to its share of random actions.
        masked: Whether the model is told which actions are on offer.
    """
    space, episodes = simulator.env.action_space, []
    if model and model.acts:
        player = greedy(simulator, model)
        player = exploring(player, space, exploration) if exploration else player
    else:
        player = exploring(lambda seeds: lambda *_: [None] * len(seeds), space, lambda _: 1.0)
    with model.playing() if model else nullcontext():
        for episode in simulator.episodes(player, seeds, masked=masked):
            episodes.append(episode)
            if (steps := steps - len(episode)) <= 0:
                break
    return episodes


def mean_return(
    simulator: Simulator, model: Model | None, episodes: int, *, masked: bool = False
) -> float:
    return float(Episodes.of(play(simulator, model, range(episodes), masked=masked)).returns.mean())


def greedy(simulator: Simulator, model: Model) -> Player:
    def player(_: Sequence[int]) -> Policy:
        act = model.actor()
        return lambda seen, allowed: act(simulator.shown(seen), allowed)

    return player


def exploring(player: Player, space: spaces.Space[Any], share: Callable[[int], float]) -> Player:
    """Each episode has its own random actions, so that it does not depend on its batch."""

    def explorer(seeds: Sequence[int]) -> Policy:
        act, own = player(seeds), [deepcopy(space) for _ in seeds]
        for lane, seed in enumerate(seeds):
            own[lane].seed(seed)

        def explore(seen: Array, allowed: Bools | None) -> list[Any]:
            actions = list(act(seen, allowed))  # always asked, as it may have a memory
            for lane, seed in enumerate(seeds):
                if own[lane].np_random.random() < share(seed):
                    actions[lane] = _sample(own[lane], None if allowed is None else allowed[lane])
            return actions

        return explore

    return explorer


def could_follow(simulator: Simulator, played: Episodes, before: Array, last: Array) -> bool:
    """Whether each of `last` can begin an episode, or be one step from its row of `before`.

    A normalised observation is much further from its original than a step takes it.
    """
    rows, before, last = (own.reshape(len(own), -1) for own in (played.observations, before, last))
    scale = rows.std(axis=0) + 1e-6
    onward = np.flatnonzero(played.ages[1:] > 0)
    origins, steps = rows[onward] / scale, np.abs(rows[onward + 1] - rows[onward]) / scale
    for origin, end in zip(before / scale, last / scale, strict=True):
        nearest = np.argsort(np.linalg.norm(origins - origin, axis=1))[:NEIGHBOURS]
        # One coordinate in ten may jump, as contacts do.
        jumps = np.abs(end - origin) > SLACK * steps[nearest].max(axis=0) + 1e-3
        if jumps.sum() > np.ceil(len(jumps) / 10 - 0.5) and not _is_start(simulator, end, scale):
            return False
    return True


def _is_start(simulator: Simulator, observation: Floats, scale: Floats) -> bool:
    starts = [simulator.pack(simulator.env.reset(seed=seed)[0]) for seed in range(RESETS)]
    points = np.reshape(starts, (RESETS, -1)) / scale
    distances = np.sort([np.linalg.norm(points - own, axis=1) for own in (*points, observation)])
    return bool(distances[-1, 0] <= 1.25 * distances[:-1, 1].max() + 1e-3)


def _sample(space: spaces.Space[Any], allowed: Bools | None) -> Any:
    if allowed is None:
        return space.sample()
    mask, sizes = allowed.astype(np.int8), getattr(space, "nvec", None)
    return space.sample(mask if sizes is None else tuple(np.split(mask, np.cumsum(sizes)[:-1])))
