"""What the Pong and transfer studies share. The emulator and torch are imported only on use."""

import math
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from symprobe.atari.settings import AtariTraining, Play
from symprobe.runs.jobs import Job, Workspace
from symprobe.support.files import atomic, read_arrays
from symprobe.support.types import Array

FETCHED = "checkpoint.zip"
CURVE_POINTS = 100
# On one core of a 2.6 GHz Xeon at the libraries' default settings; see benchmarks/atari.py.
STEPS_PER_SECOND = {"dqn": 163, "ppo": 202, "qrdqn": 82}


def training_job(name: str, training: AtariTraining, encoder: tuple[str, str] | None = None) -> Job:
    """`encoder` names a job, and the file in its folder that the encoder is taken from."""
    minutes = min(
        training.steps / STEPS_PER_SECOND[training.algorithm] / 60, training.cpu_minutes or np.inf
    )
    after = encoder[:1] if encoder else ()
    return Job(name, partial(_train, training, encoder), after, training.steps, minutes)


def _train(training: AtariTraining, encoder: tuple[str, str] | None, workspace: Workspace) -> None:
    from symprobe.atari.training import train_atari
    from symprobe.sources.sb3.checkpoint import Checkpoint
    from symprobe.sources.sb3.weights import to_arrays

    weights = None
    if encoder:
        path = workspace.folder.parent.joinpath(*encoder)
        weights = (
            to_arrays(Checkpoint(path).policy) if path.name == FETCHED else read_arrays(path)[0]
        )
    train_atari(training, workspace.folder, workspace.progress, weights, workspace.device)


def fetch(origin: Path | str, game: str, workspace: Workspace) -> None:
    """Copy a checkpoint, or the zoo's agent for an algorithm, into the run folder."""
    from symprobe.atari.games import GAMES
    from symprobe.atari.play import load_agent, zoo_checkpoint

    path = origin if isinstance(origin, Path) else zoo_checkpoint(origin, game)
    load_agent(path, GAMES[game])
    with atomic(workspace.folder / FETCHED) as scratch:
        shutil.copyfile(path, scratch)


def record_play(job: str, file: str, game: str, settings: Play, workspace: Workspace) -> None:
    from symprobe.atari.games import GAMES
    from symprobe.atari.play import load_agent, play

    agent = load_agent(workspace.folder.parent / job / file, GAMES[game])
    play(agent.player(), GAMES[game], settings, workspace.progress).write(workspace.folder)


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
