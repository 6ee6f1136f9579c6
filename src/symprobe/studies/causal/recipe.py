"""Induce the homomorphism with a loss, and see whether transfer follows (Section 4)."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.integrate import trapezoid

from symprobe.probing import Probe
from symprobe.runs.jobs import Job, JobFolders
from symprobe.runs.outcome import Outcome
from symprobe.settings.training import AgentSettings, Algorithm
from symprobe.studies.agents import Plan, agent_jobs, probed_agents, training_tables
from symprobe.studies.causal.settings import CausalStudy
from symprobe.studies.summaries import bootstrap
from symprobe.support.errors import SymprobeError
from symprobe.tasks.finite.load import load_task
from symprobe.tasks.finite.maze import redrawn, symmetry_kept, with_actions_rotated
from symprobe.tasks.finite.task import Task

SCRATCH, PLAIN, INDUCED, SHUFFLED = "scratch", "plain", "symmetry loss", "shuffled loss"
COMPARISONS: tuple[tuple[Algorithm, str, str], ...] = (
    ("dqn", PLAIN, SCRATCH),
    ("ppo", PLAIN, SCRATCH),
    ("ppo", INDUCED, SCRATCH),
    ("ppo", SHUFFLED, SCRATCH),
    ("ppo", INDUCED, PLAIN),
    ("ppo", INDUCED, SHUFFLED),
)
TARGET_SEEDS = 1_000  # an offset, so that no target starts from its source's initial heads


def targets(task: Task) -> list[Task]:
    """Two tasks that keep the source's equivalences, and two that break them."""
    if task.entrance is None or task.place is None or task.mdp.terminal.sum() != 1:
        raise SymprobeError("The causal study needs a maze with a start (S) and one goal (G).")
    opposite = task.place.min(axis=0) + task.place.max(axis=0) - task.place[task.mdp.terminal]
    across = int(np.linalg.norm(task.place - opposite, axis=1).argmin())
    turned = redrawn(task, "maze transposed", transposed=True)
    if turned.floor is None or len(set(turned.floor.shape)) > 1:
        raise SymprobeError("The causal study needs a square map. Pad yours with #.")
    return [
        with_actions_rotated(task, "actions rotated"),
        redrawn(task, "goal at the entrance", goal=task.entrance),
        redrawn(task, "goal opposite", goal=across),
        turned,
    ]


def plans(settings: CausalStudy) -> list[Plan]:
    task, weight = load_task(settings.task), settings.loss_weight
    kinds: list[tuple[Algorithm, str, dict[str, Any]]] = [
        ("dqn", PLAIN, {}),
        ("ppo", PLAIN, {}),
        ("ppo", INDUCED, {"weight": weight}),
        ("ppo", SHUFFLED, {"weight": weight, "shuffled": True}),
    ]
    sources = [
        Plan(task, settings.agent(algorithm, seed, symmetry_loss=loss), condition)
        for algorithm, condition, loss in kinds
        for seed in range(settings.seeds)
    ]
    listed = list(sources)
    for target in targets(task):
        for source in sources:
            agent = _target_agent(settings, source.agent)
            if source.condition == PLAIN:
                listed.append(Plan(target, agent, SCRATCH))
            listed.append(Plan(target, agent, source.condition, source))
    return listed


def jobs(settings: CausalStudy) -> list[Job]:
    return agent_jobs(plans(settings))


def outcome(settings: CausalStudy, folder_of: JobFolders) -> Outcome:
    probe = Probe(settings.analysis)
    agents = list(probed_agents(plans(settings), folder_of, probe))
    source, tables = agents[0].task, training_tables(agents)
    kept = {target.name: symmetry_kept(source.space, target.space) for target in targets(source)}
    runs = tables["training"].groupby(["task", "source", "condition", "replicate"])
    speed = {key: trapezoid(r.optimal_share, r.updates) / r.updates.max() for key, r in runs}
    rows = []
    for target, share in kept.items():
        for algorithm, one, other in COMPARISONS:
            seeds = [str(TARGET_SEEDS + seed) for seed in range(settings.seeds)]
            pairs = [[(target, algorithm, side, seed) for side in (one, other)] for seed in seeds]
            if gains := [speed[a] - speed[b] for a, b in pairs if a in speed and b in speed]:
                rows.append((target, share, algorithm, one, other, len(gains), *bootstrap([gains])))
    columns = ["task", "symmetry_kept", "source", "condition", "against", "seeds", "gain"]
    tables["transfer"] = pd.DataFrame(rows, columns=[*columns, "low", "high"])
    return probe.outcome("causal", tables)


def _target_agent(settings: CausalStudy, source: AgentSettings) -> AgentSettings:
    """New heads, no auxiliary loss, and no weights to keep."""
    name = source.algorithm
    budget = {"updates": getattr(settings, f"{name}_transfer_updates"), "steps": 0, "episodes": 0}
    changes = {"budget": 1.0, "checkpoints": 0, name: budget}
    return settings.agent(name, TARGET_SEEDS + source.seed, **changes)
