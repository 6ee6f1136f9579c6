"""What the Pong and transfer studies share. The emulator and torch are imported only on use."""

import math
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from symprobe.atari.game import Game
from symprobe.atari.settings import GameTraining, Play, QLearning
from symprobe.runs.jobs import Job, Workspace
from symprobe.support.arrays import Array
from symprobe.support.files import atomic, read_arrays, write_json

FETCHED = "checkpoint.zip"
RANDOM_SCORES = "scores.json"
RANDOM_GAMES = 2_000
CURVE_POINTS = 100
PROCESS_GB, GPU_PROCESS_GB = 1.5, 5.0  # of main memory, into which CUDA loads its libraries
# On one core of an AMD EPYC (AVX2) at the libraries' default settings; see benchmarks/atari.py.
STEPS_PER_SECOND = {"dqn": 172, "ppo": 252, "qrdqn": 149}
SMALL_STEPS_PER_SECOND = 6_500  # MinAtar, with the transfer study's `small` preset


def training_job(name: str, training: GameTraining, encoder: tuple[str, str] | None = None) -> Job:
    """`encoder` names a job, and the file in its folder that the encoder is taken from."""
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
    from symprobe.atari.training import train_agent
    from symprobe.sources.sb3.checkpoint import Checkpoint
    from symprobe.sources.sb3.weights import to_arrays

    weights = None
    if encoder:
        path = workspace.folder.parent.joinpath(*encoder)
        weights = (
            to_arrays(Checkpoint(path).policy) if path.name == FETCHED else read_arrays(path)[0]
        )
    train_agent(training, workspace.folder, workspace.progress, weights, workspace.device)


def fetch_job(name: str, origin: Path | str, game: Game) -> Job:
    """Copy a checkpoint, or the zoo's agent for an algorithm, into the run folder."""
    work = partial(_fetch, origin, game)
    return Job(name, work, downloads=isinstance(origin, str), uses_device=False)


def _fetch(origin: Path | str, game: Game, workspace: Workspace) -> None:
    from symprobe.atari.play import load_agent
    from symprobe.atari.zoo import zoo_checkpoint

    path = origin if isinstance(origin, Path) else zoo_checkpoint(origin, game.name)
    load_agent(path, game)
    with atomic(workspace.folder / FETCHED) as scratch:
        shutil.copyfile(path, scratch)


def play_job(name: str, agent: tuple[str, str], game: Game, settings: Play) -> Job:
    """`agent` names a job, and the file in its folder that holds the weights."""
    return Job(name, partial(_play, *agent, game, settings), agent[:1], uses_device=False)


def _play(job: str, file: str, game: Game, settings: Play, workspace: Workspace) -> None:
    from symprobe.atari.play import load_agent, play

    agent = load_agent(workspace.folder.parent / job / file, game)
    play(agent.player(), game, settings, workspace.progress).write(workspace.folder)


def record_random_play(game: Game, most_steps: int, workspace: Workspace) -> None:
    rng, scores = np.random.default_rng(0), list[float]()
    screens = game.screens(lambda _: rng.integers(game.n_actions), RANDOM_GAMES, scores)
    for step, _ in enumerate(screens):
        if step >= most_steps and scores:
            break
    write_json(workspace.folder / RANDOM_SCORES, scores)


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
