"""Which symmetries a task can tell apart, before any data is collected."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.calibration import Simulation
from symprobe.analysis.controls import strata
from symprobe.analysis.design import Design
from symprobe.analysis.measurement import sample_states
from symprobe.analysis.overlap import overlap
from symprobe.analysis.pairs import FixedEffects, Pairs
from symprobe.analysis.space import StateSpace
from symprobe.api.outcome import Outcome
from symprobe.runs.results import Results
from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.base import flatten, override
from symprobe.settings.task import CheckSettings
from symprobe.support.errors import SymprobeError
from symprobe.tasks.load import TaskLike, load_task
from symprobe.tasks.picture import picture
from symprobe.tasks.states import describe_states
from symprobe.tasks.task import Task
from symprobe.tasks.variants import redrawn

MAX_STATES = 1_000
MAX_CANDIDATES, FINALISTS, SUGGESTIONS = 400, 8, 3


def check(
    task: TaskLike | None = None, *, states: str | Path | pd.DataFrame | None = None, **changes: Any
) -> Outcome:
    """Overlap, leftover variance, detectable effects and decoy scores. Writes nothing.

    `changes` are fields of `CheckSettings`, such as `units=30`.
    """
    settings = override(CheckSettings(), changes)
    loaded = None if task is None else load_task(task, **settings.task_options())
    whole = describe_states(loaded, states, settings.control)
    if whole is None:
        raise SymprobeError("Say what to check: a task, --states or both.")
    tables, notes, space = {"overlap": overlap(whole)}, [], whole
    if not tables["overlap"].pairs.any():
        raise SymprobeError(f"No two states of {whole.name or 'the table'} are related in any way.")
    if len(whole.states) > MAX_STATES:
        sampling = AnalysisSettings(max_states=MAX_STATES, seed=settings.seed)
        space = whole.take(sample_states(whole, np.arange(len(whole.states)), sampling))
        notes.append(f"The simulations used a seeded sample of {MAX_STATES:,} states.")

    design = Design(space)
    simulation = Simulation(
        design, settings.units, settings.replicates, settings.draws, settings.seed
    )
    tables["decoys"] = simulation.decoy_scores().drop(columns="found_alone")
    tables["power"] = pd.DataFrame(
        {
            "relation": name,
            "pairs": int(test.related.sum()),
            "leftover": test.leftover,
            "identifiable": test.weights is not None,
            "detectable": simulation.detectable(name),
            "controls": "|".join(test.controls),
        }
        for name, test in design.tests.items()
    )
    if loaded and loaded.floor is not None and space is whole:
        tables["goals"] = _better_goals(loaded, design.tests["mdp"].leftover, settings.seed)
    facts = {"task": space.name, "actions": loaded.mdp.actions if loaded else []}
    arrays = picture(loaded) if loaded else {}
    return Outcome(Results("check", tables, arrays, facts | {"settings": flatten(settings)}, notes))


def _better_goals(task: Task, current: float, seed: int) -> pd.DataFrame:
    """Rank goals by what value alone leaves of `mdp`, then give the best the full controls."""
    candidates = np.random.default_rng(seed).permutation(task.live)[:MAX_CANDIDATES]
    pairs = Pairs(task.mdp.n_states - 1)

    def moved(goal: int) -> StateSpace:
        return redrawn(task, task.name, goal=goal).space

    def beyond_value(goal: int) -> float:
        space = moved(goal)
        related = pairs.related(space.relations["mdp"]).astype(float)
        return float(
            FixedEffects(pairs, strata(space)).remove(related).var() / (related.var() or 1)
        )

    finalists = sorted(candidates.tolist(), key=beyond_value, reverse=True)[:FINALISTS]
    tests = {task.mdp.states[goal]: Design(moved(goal), ["mdp"]).tests["mdp"] for goal in finalists}
    rows = [(goal, int(test.related.sum()), test.leftover) for goal, test in tests.items()]
    goals = pd.DataFrame(rows, columns=["goal", "pairs", "leftover"]).astype({"leftover": float})
    return goals[goals.leftover > current + 0.01].nlargest(SUGGESTIONS, "leftover")
