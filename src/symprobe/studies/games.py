"""What the Pong and transfer studies share. The emulator and torch are imported only on use."""

import math
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from symprobe.atari.game import Game, GameTraining
from symprobe.atari.settings import ATARI_GAMES, INITIAL, MINATAR, Play, QLearning
from symprobe.runs.jobs import Job, Workspace
from symprobe.sources.model_source import FRESH, model_source
from symprobe.sources.source import Source
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.extras import require
from symprobe.support.files import atomic, read_arrays, write_json

FETCHED = "checkpoint.zip"
RANDOM_SCORES = "scores.json"
RANDOM_GAMES = 2_000
CURVE_POINTS = 100
PROCESS_GB, GPU_PROCESS_GB = 1.5, 5.0  # of main memory, into which CUDA loads its libraries
# On one core of an AMD EPYC (AVX2) at the libraries' default settings; see benchmarks/atari.py.
STEPS_PER_SECOND = {"dqn": 172, "ppo": 252, "qrdqn": 149}
SMALL_STEPS_PER_SECOND = 6_500  # MinAtar, with the transfer study's `small` preset


def load_games(names: Sequence[str]) -> dict[str, Game]:
    """Only the packages of the named games are imported."""
    if all(name in ATARI_GAMES for name in names):
        require("atari")
        from symprobe.atari.ale import GAMES

        return {name: GAMES[name] for name in names}
    if mixed := [name for name in names if name in ATARI_GAMES]:
        others = [name for name in names if name not in mixed]
        raise SymprobeError(
            f"The games must be all Atari's ({listing(ATARI_GAMES)}) or all Gymnasium ids, such "
            f"as {MINATAR}Breakout-v1. These mix {listing(mixed)} with {listing(others)}."
        )
    require("minatar" if any(name.startswith(MINATAR) for name in names) else "sb3")
    from symprobe.atari.gym_games import gym_games

    return gym_games(names)


def training_job(name: str, training: GameTraining, encoder: tuple[str, str] | None = None) -> Job:
    """`encoder` names a job, and the file in its folder that the encoder is taken from."""
    least = training.snapshot_step or training.steps
    if least <= (idle := training.learner.idle_steps):
        raise SymprobeError(
            f"{training.algorithm} makes no update in its first {idle:,} steps, so nothing would "
            f"be learned in {least:,}. Raise --steps"
            + (" and --source-steps." if training.snapshot_step else ".")
        )
    atari = training.game.is_atari
    speed = STEPS_PER_SECOND[training.algorithm] if atari else SMALL_STEPS_PER_SECOND
    minutes = min(training.steps / speed / 60, training.cpu_minutes or np.inf)
    after = encoder[:1] if encoder else ()
    work = partial(_train, training, encoder)
    return Job(name, work, after, training.steps, minutes, partial(_memory_gb, training))


def _memory_gb(training: GameTraining, device: str) -> float:
    learner = training.learner
    frames = min(learner.buffer_size, training.steps) if isinstance(learner, QLearning) else 0
    process = GPU_PROCESS_GB if device.startswith("cuda") else PROCESS_GB
    return process + frames * training.game.frame.low.nbytes / 1e9


def _train(training: GameTraining, encoder: tuple[str, str] | None, workspace: Workspace) -> None:
    from symprobe.atari.training import GameTrainer
    from symprobe.atari.weights import to_arrays
    from symprobe.sources.sb3.checkpoint import Checkpoint

    weights = None
    if encoder:
        path = workspace.folder.parent.joinpath(*encoder)
        fetched = path.name == FETCHED
        weights = to_arrays(Checkpoint(path).policy) if fetched else read_arrays(path)[0]
    GameTrainer(training, workspace.folder, weights, workspace.device).run(workspace.progress)


def fetch_job(name: str, origin: Path | str, game: Game) -> Job:
    """Copy a checkpoint, or the zoo's agent for an algorithm, into the run folder."""
    work = partial(_fetch, origin, game)
    return Job(name, work, downloads=isinstance(origin, str), uses_device=False)


def _fetch(origin: Path | str, game: Game, workspace: Workspace) -> None:
    from symprobe.atari.play import load_agent

    path = origin if isinstance(origin, Path) else _zoo_checkpoint(origin, game.name)
    load_agent(path, game)
    with atomic(workspace.folder / FETCHED) as scratch:
        shutil.copyfile(path, scratch)


def _zoo_checkpoint(algorithm: str, game: str) -> Path:
    from huggingface_hub import errors, hf_hub_download

    name = f"{algorithm}-{game}NoFrameskip-v4"
    try:
        return Path(hf_hub_download(f"sb3/{name}", f"{name}.zip"))
    except (OSError, errors.HfHubHTTPError) as error:
        raise SymprobeError(
            f"Could not download sb3/{name} from Hugging Face ({type(error).__name__}). Check the "
            "connection, or use agents that are trained here instead of the zoo's."
        ) from error


def play_job(name: str, agent: tuple[str, str], game: Game, settings: Play) -> Job:
    """`agent` names a job, and the file in its folder that holds the weights."""
    return Job(name, partial(_play, *agent, game, settings), agent[:1], uses_device=False)


def _play(job: str, file: str, game: Game, settings: Play, workspace: Workspace) -> None:
    from symprobe.atari.play import load_agent, play

    agent = load_agent(workspace.folder.parent / job / file, game)
    with agent.playing():
        play(agent.actor(), game, settings, workspace.progress).write(workspace.folder)


def record_random_play(game: Game, most_steps: int, workspace: Workspace) -> None:
    from symprobe.atari.play import random_scores

    write_json(workspace.folder / RANDOM_SCORES, random_scores(game, RANDOM_GAMES, most_steps))


def played_source(
    game: Game, weights: Path, play: Path, name: str, replicate: str, reference: Path | None = None
) -> tuple[Source, dict[str, Array]]:
    """An agent in the states that it met in the job `play`, and one of them with its mirror image.

    The states are labelled with its own actions, or with those of the agent `reference`.
    """
    from symprobe.atari.play import Played, load_agent

    agent, played = load_agent(weights, game), Played.read(play)
    other = load_agent(reference, game) if reference else None
    examination = played.examination(game, play.name, agent, other)
    if weights.name == FETCHED:
        initial, steps = agent.untrained(), None
        examination = replace(examination, notes=[FRESH, *examination.notes])
    else:
        initial = load_agent(weights.with_name(INITIAL), game)
        steps = read_arrays(weights)[1]["steps"]
    example = {f"example/{game.name}": played.example} if played.example.size else {}
    return model_source(examination, initial, name, replicate, steps, agent), example


def curve(returns: dict[str, Array], steps: int) -> pd.DataFrame:
    """Means over stretches of training: whole games' scores, and single lives' clipped returns."""
    width = math.ceil(steps / CURVE_POINTS)
    means = {
        column: pd.Series(returns[kind][:, 1])
        .groupby(np.ceil(returns[kind][:, 0] / width) * width)
        .mean()
        for column, kind in (("return", "games"), ("life_return", "lives"))
    }
    return pd.DataFrame(means).reset_index(names="step").astype({"step": int})
