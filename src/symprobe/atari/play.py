"""Atari agents at play, on Stable-Baselines3's own preprocessing, and their mirrored states."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import cv2
import gymnasium as gym
import numpy as np
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError
from stable_baselines3.common import atari_wrappers as wrappers
from stable_baselines3.common.monitor import Monitor

from symprobe.analysis.space import StateSpace
from symprobe.atari.games import GAMES, SIZE, STACK, Game, shrink
from symprobe.atari.settings import Play
from symprobe.sources.sb3.checkpoint import Checkpoint
from symprobe.sources.sb3.policy import PolicyModel, stored_policy
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.files import read_arrays, write_arrays
from symprobe.support.types import Array, Floats
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.orbits import Orbits
from symprobe.tasks.domain import Domain
from symprobe.tasks.environments.examining import examination_of
from symprobe.tasks.environments.sampled import orbit_space
from symprobe.tasks.examination import Examination, Examiner, Interface, Terms
from symprobe.tasks.matching import check_actions, check_shape
from symprobe.tasks.model import Model

PLAYED = "played.safetensors"
STACKS = gym.spaces.Box(0, 255, (STACK, SIZE, SIZE), np.uint8)
# What AtariWrapper consists of, and `_screens` does.
ATARI_WRAPPERS = (
    *("NoopResetEnv", "MaxAndSkipEnv", "EpisodicLifeEnv", "FireResetEnv", "WarpFrame"),
    "ClipRewardEnv",
)


def load_agent(path: Path, game: Game) -> PolicyModel:
    """A Stable-Baselines3 .zip, or weights that symprobe trained."""
    actions: Any = gym.spaces.Discrete(game.n_actions)
    if path.suffix == ".safetensors":
        return stored_policy(path, STACKS, actions)
    policy = Checkpoint(path).policy
    if (policy.observation_space, policy.action_space) != (STACKS, actions):
        raise SymprobeError(
            f"{path} is not an agent for {game.name}, which needs {STACK} frames of {SIZE}×{SIZE} "
            f"and {game.n_actions} actions. It has {policy.observation_space} and "
            f"{policy.action_space}."
        )
    return PolicyModel(policy)


def zoo_checkpoint(algorithm: str, game: str) -> Path:
    name = f"{algorithm}-{game}NoFrameskip-v4"
    try:
        return Path(hf_hub_download(f"sb3/{name}", f"{name}.zip"))
    except (OSError, HfHubHTTPError) as error:
        raise SymprobeError(
            f"Could not download sb3/{name} from Hugging Face ({type(error).__name__}). Check the "
            "connection, or use agents that are trained here instead of the zoo's."
        ) from error


@dataclass(frozen=True, eq=False)
class Played:
    """What an agent met in a game.

    Attributes:
        observations: (2 × states, 4, 84, 84). A uniform sample, followed by its mirror images.
        example: (2, 210, 160). A screen and its mirror.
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
        images = np.array(np.split(self.observations, 2))
        space = orbit_space(game.name, Orbits(images, products=np.array([[1, 0]])))
        # Each agent meets states of its own, so no id may be shared between agents.
        return replace(space, states=[f"{player}/{state}" for state in space.states])

    def examination(
        self, game: Game, player: str, model: Model, reference: Model | None = None
    ) -> Examination:
        seen, competence = self.observations, {"score": float(self.scores.mean())}
        actions = reference.respond(seen).actions if reference else None
        space = self.space(game, player)
        return examination_of(space, seen, model.respond(seen), competence, actions)


@dataclass(frozen=True, eq=False)
class GameDomain(Domain, Examiner):
    """A game as something to probe on. Its states are those that each agent meets in play."""

    game: Game
    settings: Play = field(default_factory=Play)
    _players: Iterator[int] = field(default_factory=count)

    @cached_property
    def space(self) -> StateSpace:
        """The states of random play."""
        actions = self.action_space
        actions.seed(0)
        one_game = replace(self.settings, games=1)
        return play(lambda _: actions.sample(), self.game, one_game).space(self.game, "random")

    @property
    def symmetries(self) -> Sequence[Symmetry]:
        return [self.game.symmetry]

    @property
    def action_space(self) -> gym.spaces.Space[Any]:
        return gym.spaces.Discrete(self.game.n_actions)

    @property
    def examiner(self) -> Examiner:
        return self

    @cached_property
    def interface(self) -> Interface:
        noise = np.random.default_rng(0).integers(256, size=(8, *STACKS.shape), dtype=np.uint8)
        name, wrappers = f"{self.game.name}NoFrameskip-v4", ("AtariWrapper", "VecFrameStack")
        return Interface(name, noise, self.action_space, wrappers=(*wrappers, *ATARI_WRAPPERS))

    def examine(self, model: Model, terms: Terms) -> Examination:
        check_shape(model.observation_space, self.interface.examples, self.game.name)
        check_actions(model.action_space, self.action_space, self.game.name)
        if model.remembers or not model.acts:
            raise SymprobeError(
                f"In {self.game.name}, an agent must choose its actions from {STACK} frames alone. "
                "One with a memory, or a network without actions, cannot be probed there."
            )
        played = play(model.player(), self.game, self.settings)
        player = f"play-{next(self._players)}"
        return played.examination(self.game, player, model, terms.reference)

    def could_show(self, last: Array, before: Array | None, model: Model) -> bool:
        return last.dtype == np.uint8


def game_domain(name: str) -> GameDomain:
    if name not in GAMES:
        raise SymprobeError(f"The mirror of {name} is not known. Those of {listing(GAMES)} are.")
    return GameDomain(GAMES[name])


def play(
    act: Callable[[Array], Any],
    game: Game,
    settings: Play,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> Played:
    rng, scores, kept = np.random.default_rng(0), list[float](), list[Array]()
    for seen, screens in enumerate(_screens(act, game, settings.games, scores)):
        if seen < settings.states:
            kept.append(np.array(screens))
        elif (slot := rng.integers(seen + 1)) < settings.states:
            kept[slot] = np.array(screens)
        progress(len(scores), settings.games)
    # A state that occurs twice would be related to its copy by nothing but chance.
    stacks = np.array(list({stack.tobytes(): stack for stack in kept}.values()))
    mirrored = game.mirror(stacks)
    lopsided = np.abs(stacks[:, -1].astype(np.int16) - mirrored[:, -1]).sum(axis=(1, 2)).argmax()
    example = np.array([stacks[lopsided, -1], mirrored[lopsided, -1]])
    return Played(shrink(np.concatenate([stacks, mirrored])), example, np.array(scores))


def _screens(
    act: Callable[[Array], Any], game: Game, games: int, scores: list[float]
) -> Iterator[deque[Array]]:
    """The last four full-size grey screens at each step. Each finished game adds to `scores`."""
    whole: Any = Monitor(gym.make(f"{game.name}NoFrameskip-v4"))
    env: Any = wrappers.MaxAndSkipEnv(wrappers.NoopResetEnv(whole))
    env = wrappers.FireResetEnv(wrappers.EpisodicLifeEnv(env))
    screen, _ = env.reset(seed=0)
    while len(scores) < games:
        screens = deque([np.zeros(screen.shape[:2], np.uint8)] * STACK, STACK)
        frames, ended = deque(shrink(np.array(screens)), STACK), False
        while not ended:
            screens.append(cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY))
            frames.append(shrink(screens[-1]))
            yield screens
            screen, _, terminal, timed_out, _ = env.step(act(np.array(frames)))
            ended = terminal or timed_out
        scores[:] = whole.get_episode_rewards()
        screen, _ = env.reset()
    env.close()
