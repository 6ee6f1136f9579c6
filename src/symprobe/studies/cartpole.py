"""DQN and PPO on CartPole, with its mirror symmetry (Appendices E and G.2)."""

from functools import partial
from pathlib import Path

import pandas as pd

from symprobe.runs.jobs import Job, Workspace, finished, job_folder
from symprobe.runs.results import Results
from symprobe.settings.atari import FINAL, INITIAL
from symprobe.settings.cartpole import Settings
from symprobe.sources.source import Source
from symprobe.studies.mirrors import mirror_results
from symprobe.support.extras import require
from symprobe.support.files import read_arrays
from symprobe.tasks.mirror import Mirror, cartpole

EPISODES = 50


def jobs(settings: Settings, run: Path) -> list[Job]:
    require("sb3")
    return [Job(name, partial(_train, *who, settings)) for name, who in _agents(settings).items()]


def results(settings: Settings, run: Path) -> Results:
    mirror = cartpole(settings.states)
    mirror.check()
    done = {job_folder(run, n): who for n, who in _agents(settings).items() if finished(run, n)}
    sources, curves = zip(
        *(_read(folder, *who, mirror) for folder, who in done.items()), strict=True
    )
    return mirror_results("cartpole", sources, list(curves), settings.analysis)


def _agents(settings: Settings) -> dict[str, tuple[str, int]]:
    return {f"{a}-{seed}": (a, seed) for a in ("dqn", "ppo") for seed in range(settings.seeds)}


def _train(algorithm: str, seed: int, settings: Settings, workspace: Workspace) -> None:
    from symprobe.agents.cartpole import train_cartpole

    train_cartpole(
        algorithm, seed, settings, workspace.folder, workspace.progress, workspace.device
    )


def _read(folder: Path, algorithm: str, seed: int, mirror: Mirror) -> tuple[Source, pd.DataFrame]:
    """The agent is scored afresh, on other episodes than those that ended its training."""
    from torch import nn

    from symprobe.sources.agent import mean_return
    from symprobe.sources.mirrored import mirrored_source
    from symprobe.sources.policy import stored_policy

    spaces = mirror.environment.observation_space, mirror.environment.action_space
    before, after = (
        stored_policy(folder / f, *spaces, activation_fn=nn.ReLU) for f in (INITIAL, FINAL)
    )
    facts, identity = read_arrays(folder / FINAL)[1], {"source": algorithm, "replicate": str(seed)}
    source = mirrored_source(
        mirror.space,
        mirror.observations,
        after.respond(mirror.observations),
        before,
        None,
        step=facts["steps"],
        details={"score": mean_return(mirror, after.act, EPISODES)},
        **identity,
    )
    curve = pd.DataFrame(facts["curve"], columns=["step", "return"])
    return source, curve.assign(task=mirror.name, condition="", **identity)
