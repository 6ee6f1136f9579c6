"""Tabular Q-learning on a task and on its quotient (Figures 1 and 2c)."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from symprobe.analysis.representation import Representation
from symprobe.probing import Probe
from symprobe.runs.jobs import Job, Workspace, finished, job_folder
from symprobe.runs.outcome import Outcome
from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.training import SOLVED
from symprobe.sources.source import Source
from symprobe.studies.bootstrap import bootstrap
from symprobe.studies.quotient.q_learning import q_learning
from symprobe.studies.quotient.settings import Settings
from symprobe.support.arrays import Floats, Ints
from symprobe.support.files import read_arrays, write_arrays
from symprobe.tasks.finite.load import load_task
from symprobe.tasks.finite.picture import picture
from symprobe.tasks.finite.task import Task

CONDITIONS = ("base", "quotient")
SOURCE, CURVES = "q-learning", "curves.safetensors"
EVALUATIONS = 100
ANALYSED_SEEDS = 5


def jobs(settings: Settings, run: Path) -> list[Job]:
    task = load_task(settings.task)
    return [Job(name, partial(_learn, task, name, settings)) for name in CONDITIONS]


def outcome(settings: Settings, run: Path) -> Outcome:
    task, frames, probe = load_task(settings.task), [], Probe(AnalysisSettings())
    for condition in (name for name in CONDITIONS if finished(run, name)):
        stored, _ = read_arrays(job_folder(run, condition) / CURVES)
        for seed, curve in enumerate(stored["curves"]):
            names = {
                "source": SOURCE,
                "task": task.name,
                "condition": condition,
                "replicate": str(seed),
            }
            columns = zip(("step", "return", "optimal_share", "episodes"), curve.T, strict=True)
            frames.append(
                pd.DataFrame(names | dict(columns)).astype({"step": int, "episodes": int})
            )
        for seed, q in enumerate(stored["q"]):
            found = Representation(task.space.states, {"q": q}, SOURCE, condition, str(seed))
            probe.add(Source([found], task.space))
    training = pd.concat(frames, ignore_index=True)
    example = load_task("2x2")
    arrays = picture(task) | picture(example, prefix="example/")
    arrays |= picture(Task("", example.reduction.quotient), prefix="example quotient/")
    facts = {"states": task.mdp.n_states, "classes": task.reduction.n_classes}
    tables = {"training": training, "speed": _speed(training)}
    return probe.outcome("quotient", tables, arrays, facts)


def _learn(task: Task, condition: str, settings: Settings, workspace: Workspace) -> None:
    """Both conditions start from the same states, and are judged in the states of the task."""
    mdp, reduction = task.mdp, task.reduction
    states: Ints = np.arange(mdp.n_states)
    choices: Ints = np.arange(mdp.n_choices)
    if condition == "quotient":
        mdp, states, choices = reduction.quotient, reduction.classes, reduction.choice_map
    curves, tables = [], []
    for seed in range(settings.seeds):
        rng, q = np.random.default_rng(seed), np.zeros(mdp.n_choices)
        starts = states[rng.choice(task.start_states, settings.episodes)]
        curve = [(0, np.nan, _optimal_share(task, q[choices]), 0)]
        for block in np.array_split(starts, min(EVALUATIONS, len(starts))):
            steps, earned = q_learning(mdp, q, block, settings, rng)
            step, _, _, episode = curve[-1]
            share = _optimal_share(task, q[choices])
            curve.append((step + steps, earned / len(block), share, episode + len(block)))
        curves.append(curve)
        if seed < ANALYSED_SEEDS:
            tables.append(task.mdp.by_action(q[choices], missing=0.0)[task.live])
        workspace.progress(seed + 1, settings.seeds)
    write_arrays(workspace.folder / CURVES, {"curves": np.array(curves), "q": np.array(tables)})


def _optimal_share(task: Task, q: Floats) -> float:
    table = task.mdp.by_action(q, missing=-np.inf)[task.live]
    greedy = table == table.max(axis=1, keepdims=True)
    return float(((greedy & task.solution.optimal[task.live]).sum(1) / greedy.sum(1)).mean())


def _speed(training: pd.DataFrame) -> pd.DataFrame:
    """The steps that each condition needs to act optimally in 98% of states, if it gets there."""
    rows = []
    for condition, runs in training.groupby("condition"):
        steps = runs[runs.optimal_share >= SOLVED].groupby("replicate").step.min()
        estimate = bootstrap([steps]) if len(steps) else (np.nan,) * 3
        rows.append((condition, len(steps), runs.replicate.nunique(), *estimate))
    return pd.DataFrame(rows, columns=["condition", "solved", "seeds", "steps", "low", "high"])
