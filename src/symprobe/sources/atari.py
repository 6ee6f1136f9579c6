"""Atari agents at play, on Stable-Baselines3's own preprocessing, and their mirrored states."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import gymnasium as gym
import numpy as np
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError
from stable_baselines3.common import atari_wrappers as wrappers
from stable_baselines3.common.monitor import Monitor

from symprobe.settings.atari import Play
from symprobe.sources.checkpoint import Checkpoint
from symprobe.sources.mirrored import mirrored_source
from symprobe.sources.model import Model
from symprobe.sources.policy import PolicyModel, stored_policy
from symprobe.sources.source import Source
from symprobe.support.errors import SymprobeError
from symprobe.support.files import read_arrays, write_arrays
from symprobe.support.types import Array
from symprobe.tasks.atari import SIZE, STACK, Game, shrink
from symprobe.tasks.mirror import mirrored_space

PLAYED = "played.safetensors"
STACKS = gym.spaces.Box(0, 255, (STACK, SIZE, SIZE), np.uint8)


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


def record_play(
    agent: PolicyModel, game: Game, play: Play, folder: Path, progress: Callable[[int, int], None]
) -> None:
    """Store the scores, and a uniform sample of what the agent saw, with its mirror images."""
    rng, scores, kept = np.random.default_rng(0), list[float](), list[Array]()
    for seen, screens in enumerate(_screens(agent, game, play.games, scores)):
        if seen < play.states:
            kept.append(np.array(screens))
        elif (slot := rng.integers(seen + 1)) < play.states:
            kept[slot] = np.array(screens)
        progress(len(scores), play.games)
    # A state that occurs twice would be related to its copy by nothing but chance.
    stacks = np.array(list({stack.tobytes(): stack for stack in kept}.values()))
    example = stacks[
        np.abs(stacks[:, -1].astype(np.int16) - game.mirror(stacks[:, -1])).sum((1, 2)).argmax(), -1
    ]
    arrays = {
        "observations": shrink(np.concatenate([stacks, game.mirror(stacks)])),
        "example": np.array([example, game.mirror(example)]),
        "scores": np.array(scores),
    }
    write_arrays(folder / PLAYED, arrays)


def played_source(
    agent: PolicyModel, untrained: Model | None, game: Game, folder: Path, **identity: Any
) -> Source:
    played, _ = read_arrays(folder / PLAYED)
    seen = played["observations"]
    space = mirrored_space(game.name, seen)
    # Each agent meets states of its own, so no id may be shared between agents.
    space = replace(space, states=[f"{folder.name}/{state}" for state in space.states])
    details = {"score": float(played["scores"].mean())}
    return mirrored_source(space, seen, agent.respond(seen), untrained, details=details, **identity)


def _screens(
    agent: PolicyModel, game: Game, games: int, scores: list[float]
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
            screen, _, terminal, timed_out, _ = env.step(agent.act(np.array([frames]))[0])
            ended = terminal or timed_out
        scores[:] = whole.get_episode_rewards()
        screen, _ = env.reset()
    env.close()
