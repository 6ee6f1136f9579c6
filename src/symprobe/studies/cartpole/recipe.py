"""DQN and PPO on CartPole, with its mirror symmetry (Appendices E and G.2)."""

from functools import partial
from pathlib import Path

import pandas as pd

from symprobe.atari.settings import FINAL, INITIAL
from symprobe.probing import Probe
from symprobe.runs.jobs import Job, JobFolders, Workspace
from symprobe.runs.outcome import Outcome
from symprobe.sources.model_source import model_source
from symprobe.sources.source import Source
from symprobe.studies.cartpole.settings import CartPoleStudy
from symprobe.studies.summaries import training_table
from symprobe.support.extras import require
from symprobe.support.files import read_arrays
from symprobe.tasks.environments.environment import Mirror, cartpole
from symprobe.tasks.environments.play import mean_return
from symprobe.tasks.samples import examination_of

EPISODES = 50


def jobs(settings: CartPoleStudy) -> list[Job]:
    require("sb3")
    return [Job(name, partial(_train, *who, settings)) for name, who in _agents(settings).items()]


def outcome(settings: CartPoleStudy, folder_of: JobFolders) -> Outcome:
    mirror, probe, curves = cartpole(settings.states), Probe(settings.analysis), []
    mirror.caveats()
    for name, (algorithm, seed) in _agents(settings).items():
        if folder := folder_of(name):
            source, curve = _read(folder, algorithm, seed, mirror)
            probe.add(source)
            curves.append(curve)
    return probe.outcome("cartpole", {"training": training_table(curves)})


def _agents(settings: CartPoleStudy) -> dict[str, tuple[str, int]]:
    return {f"{a}-{seed}": (a, seed) for a in ("dqn", "ppo") for seed in range(settings.seeds)}


def _train(algorithm: str, seed: int, settings: CartPoleStudy, workspace: Workspace) -> None:
    from symprobe.studies.cartpole.training import PoleTrainer

    trainer = PoleTrainer(algorithm, seed, settings, workspace.folder, workspace.device)
    trainer.run(workspace.progress)


def _read(folder: Path, algorithm: str, seed: int, mirror: Mirror) -> tuple[Source, pd.DataFrame]:
    """The agent is scored afresh, on other episodes than those that ended its training."""
    from torch import nn

    from symprobe.sources.sb3.policy import stored_policy

    env, seen = mirror.simulator.env, mirror.observations
    before, after = (
        stored_policy(folder / file, env.observation_space, env.action_space, activation_fn=nn.ReLU)
        for file in (INITIAL, FINAL)
    )
    _, facts = read_arrays(folder / FINAL)
    competence = {"score": mean_return(mirror.simulator, after, EPISODES)}
    examination = examination_of(mirror.space, seen, after.respond(seen), competence)
    source = model_source(examination, before, algorithm, str(seed), facts["steps"], after)
    curve = pd.DataFrame(facts["curve"], columns=["step", "return"])
    identity = {"source": algorithm, "task": mirror.space.name, "replicate": str(seed)}
    return source, curve.assign(condition="", **identity)
