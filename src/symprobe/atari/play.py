"""Agents at play, and their states with the mirror images."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from symprobe.analysis.space import StateSpace
from symprobe.atari.encoder import encoder_class
from symprobe.atari.game import Game
from symprobe.atari.settings import STOCK_GREYS, Greys, Play
from symprobe.atari.weights import load_arrays, regreyed, to_arrays
from symprobe.sources.sb3.checkpoint import Checkpoint
from symprobe.sources.sb3.policy import PolicyModel, stored_policy
from symprobe.support.arrays import Array, Floats
from symprobe.support.errors import SymprobeError
from symprobe.support.files import read_arrays, write_arrays
from symprobe.symmetry.group import Group
from symprobe.tasks.environments.rollout import rollout
from symprobe.tasks.examination import Examination
from symprobe.tasks.model import Model, Policy
from symprobe.tasks.samples import examination_of, orbit_space

PLAYED = "played.safetensors"


class CentredPolicy(PolicyModel):
    """One that was trained on other `greys`, and saved with those folded into conv1.

    Its untrained copies must start as it did. Stock ones are nearly linear on a grey background,
    and would be no control for it.
    """

    def __init__(self, policy: Any, greys: Greys) -> None:
        super().__init__(policy)
        self.greys = greys

    def untrained(self, seed: int = 0) -> PolicyModel:
        as_trained = _regrey(deepcopy(self.policy), STOCK_GREYS, self.greys)
        fresh = PolicyModel(as_trained).untrained(seed).policy
        return PolicyModel(_regrey(fresh, self.greys, STOCK_GREYS))


def _regrey(policy: Any, old: Greys, new: Greys) -> Any:
    load_arrays(policy, regreyed(to_arrays(policy), old, new))
    return policy


def load_agent(path: Path, game: Game) -> PolicyModel:
    """A Stable-Baselines3 .zip, or weights that symprobe trained."""
    sides = game.observation_space, game.action_space
    if path.suffix == ".safetensors":
        # FastNatureCNN's weights load into a plain NatureCNN, whose layers can be traced.
        stored = stored_policy(path, *sides, features_extractor_class=encoder_class(game))
        greys = read_arrays(path)[1]["training"].get("greys", STOCK_GREYS)
        return CentredPolicy(stored.policy, Greys(*greys))
    policy = Checkpoint(path).policy
    if (policy.observation_space, policy.action_space) != sides:
        raise SymprobeError(
            f"{path} is not an agent for {game.name}, which needs {sides[0]} and {sides[1]}. It "
            f"has {policy.observation_space} and {policy.action_space}."
        )
    return PolicyModel(policy)


@dataclass(frozen=True, eq=False)
class Played:
    """What an agent met in a game.

    Attributes:
        observations: (2 × states, ...). A uniform sample, followed by its mirror images, if the
            game has a mirror.
        example: (2, height, width). A screen and its mirror, or empty.
        scores: (games,).
    """

    observations: Array
    example: Array
    scores: Floats

    def write(self, folder: Path) -> None:
        write_arrays(folder / PLAYED, vars(self))

    @classmethod
    def read(cls, folder: Path) -> "Played":
        return cls(**read_arrays(folder / PLAYED)[0])

    def space(self, game: Game, player: str) -> StateSpace:
        products = np.array([[1, 0]]) if game.mirrored_actions else np.zeros((0, 1), int)
        images = np.array(np.split(self.observations, products.shape[1]))
        space = orbit_space(game.name, Group(images, products))
        # Each agent meets states of its own, so no id may be shared between agents.
        return replace(space, states=[f"{player}/{state}" for state in space.states])

    def examination(
        self, game: Game, player: str, model: Model, reference: Model | None = None
    ) -> Examination:
        seen, competence = self.observations, {"score": float(self.scores.mean())}
        actions = reference.respond(seen).actions if reference else None
        space = self.space(game, player)
        found = examination_of(space, seen, model.respond(seen), competence, actions)
        # Any network makes a screen and its mirror alike, so untrained copies must be a control.
        return replace(found, pictures=bool(game.mirrored_actions))


def play(
    policy: Policy,
    game: Game,
    settings: Play,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> Played:
    """All its games side by side."""

    def act(screens: Array, _: Any) -> Array:
        return np.asarray(policy(game.observe(screens), None))

    rng, kept = np.random.default_rng(0), list[Array]()
    scores, seen, ended = np.zeros(settings.games), 0, 0
    with ExitStack() as stack:
        envs = [stack.enter_context(game.make()) for _ in scores]
        for step in rollout(envs, act, range(len(envs)), sys.maxsize):
            scores[step.episode] += step.reward
            progress(ended := ended + step.terminal, settings.games)
            # Where a life begins, the stack is padded with black. One such state and its mirror
            # can hold most of a layer's variance.
            if game.stack > 1 and not step.observation[0].any():
                continue
            if (seen := seen + 1) <= settings.states:
                kept.append(step.observation)
            elif (slot := rng.integers(seen)) < settings.states:
                kept[slot] = step.observation
    # A state that occurs twice would be related to its copy by nothing but chance.
    states = np.array(list({state.tobytes(): state for state in kept}.values()))
    if game.mirrored_actions is None:
        return Played(game.observe(states), np.zeros(0), scores)
    mirrored = game.mirror(states)
    pictures = np.array([game.picture(states), game.picture(mirrored)])
    lopsided = np.abs(pictures[0].astype(np.int16) - pictures[1]).sum(axis=(1, 2)).argmax()
    observations = game.observe(np.concatenate([states, mirrored]))
    return Played(observations, pictures[:, lopsided], scores)


def random_policy(game: Game) -> Policy:
    rng = np.random.default_rng(0)
    return lambda seen, _: rng.integers(game.n_actions, size=len(seen))


def random_scores(game: Game, games: int, most_steps: int) -> list[float]:
    """Of random play, until there are so many games or so many steps."""
    policy, scores, steps = random_policy(game), list[float](), 0
    with game.make() as env:
        while len(scores) < games and steps < most_steps:
            rewards = [step.reward for step in rollout([env], policy, [len(scores)], sys.maxsize)]
            scores.append(sum(rewards))
            steps += len(rewards)
    return scores
