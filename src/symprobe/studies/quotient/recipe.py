"""Tabular Q-learning on a task and on its quotient (Figures 1 and 2c)."""

from functools import partial

import numpy as np
import pandas as pd
from numba import njit

from symprobe.analysis.representation import Representation
from symprobe.probing import Probe
from symprobe.runs.jobs import Job, JobFolders, Workspace
from symprobe.runs.outcome import Outcome
from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.training import SOLVED
from symprobe.sources.source import Source
from symprobe.studies.quotient.settings import QuotientStudy
from symprobe.studies.summaries import bootstrap
from symprobe.support.arrays import Floats, Ints
from symprobe.support.files import read_arrays, write_arrays
from symprobe.support.kernels import can_cache
from symprobe.tasks.finite.load import load_task
from symprobe.tasks.finite.task import Task, picture

CONDITIONS = ("base", "quotient")
SOURCE, CURVES = "q-learning", "curves.safetensors"
EVALUATIONS = 100
ANALYSED_SEEDS = 5


def jobs(settings: QuotientStudy) -> list[Job]:
    task = load_task(settings.task)
    return [Job(c, partial(_learn, task, c, settings), uses_device=False) for c in CONDITIONS]


def outcome(settings: QuotientStudy, folder_of: JobFolders) -> Outcome:
    task, frames, probe = load_task(settings.task), [], Probe(AnalysisSettings())
    for condition in CONDITIONS:
        if not (folder := folder_of(condition)):
            continue
        stored, _ = read_arrays(folder / CURVES)
        names = {"source": SOURCE, "task": task.name, "condition": condition}
        for seed, curve in enumerate(stored["curves"]):
            columns = zip(("step", "return", "optimal_share", "episodes"), curve.T, strict=True)
            frames.append(pd.DataFrame(names | {"replicate": str(seed)} | dict(columns)))
        for seed, q in enumerate(stored["q"]):
            found = Representation(task.space.states, {"q": q}, SOURCE, condition, str(seed))
            probe.add(Source([found], task.space))
    training = pd.concat(frames, ignore_index=True).astype({"step": int, "episodes": int})
    example = load_task("2x2")
    arrays = picture(task) | picture(example, prefix="example/")
    arrays |= picture(Task("", example.reduction.quotient), prefix="example quotient/")
    facts = {"states": task.mdp.n_states, "classes": task.reduction.n_classes}
    tables = {"training": training, "speed": _speed(training)}
    return probe.outcome("quotient", tables, arrays, facts)


def _learn(task: Task, condition: str, settings: QuotientStudy, workspace: Workspace) -> None:
    """Both conditions start from the same states, and are judged in the states of the task."""
    mdp, reduction = task.mdp, task.reduction
    states: Ints = np.arange(mdp.n_states)
    choices: Ints = np.arange(mdp.n_choices)
    if condition == "quotient":
        mdp, states, choices = reduction.quotient, reduction.classes, reduction.choice_map
    dynamics = mdp.choice_start, mdp.outcome_start, mdp.successor, mdp.probability, mdp.reward
    rates = float(mdp.discount), float(settings.learning_rate), float(settings.epsilon)
    curves, tables = [], []
    for seed in range(settings.seeds):
        rng, q = np.random.default_rng(seed), np.zeros(mdp.n_choices)
        starts = states[rng.choice(task.start_states, settings.episodes)]
        curve = [(0, np.nan, _optimal_share(task, q[choices]), 0)]
        for block in np.array_split(starts, min(EVALUATIONS, len(starts))):
            steps, earned = _q_learning(q, block, dynamics, rates, settings.time_limit, rng)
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


@njit(cache=can_cache())
def _q_learning(
    q: Floats,
    starts: Ints,
    dynamics: tuple[Ints, Ints, Ints, Floats, Floats],
    rates: tuple[float, float, float],
    time_limit: int,
    rng: np.random.Generator,
) -> tuple[int, float]:
    """Update `q`, which has an entry per choice, in an episode from each start (Watkins 1989).

    Returns the steps taken and the rewards earned.
    """
    choice_start, outcome_start, successor, probability, reward = dynamics
    discount, learning_rate, epsilon = rates
    steps, earned = 0, 0.0
    for state in starts:
        for _ in range(time_limit):
            offered = q[choice_start[state] : choice_start[state + 1]]
            if len(offered) == 0:
                break
            # Ties are broken at random, or an empty table would always choose the first action.
            options = np.flatnonzero((offered == offered.max()) | (rng.random() < epsilon))
            choice = choice_start[state] + options[int(rng.random() * len(options))]
            outcome, draw = outcome_start[choice], rng.random()
            while outcome + 1 < outcome_start[choice + 1] and draw >= probability[outcome]:
                draw -= probability[outcome]
                outcome += 1
            state = successor[outcome]
            onward = q[choice_start[state] : choice_start[state + 1]]
            target = reward[outcome] + (discount * onward.max() if len(onward) else 0.0)
            q[choice] += learning_rate * (target - q[choice])
            steps, earned = steps + 1, earned + reward[outcome]
    return steps, earned
