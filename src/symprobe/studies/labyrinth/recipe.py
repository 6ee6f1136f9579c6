"""The paper's central experiment: DQN and PPO in the labyrinth (Section 3.1)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.geometry.gram import Geometry
from symprobe.analysis.geometry.similarity import overlap, pair_means
from symprobe.analysis.relation import Pairs
from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.probing import Probe
from symprobe.runs.jobs import Job, JobFolders
from symprobe.runs.outcome import Outcome
from symprobe.settings.training import PAPER_VIEW, Algorithm
from symprobe.studies.agents import Plan, agent_jobs, probed_agents, training_tables
from symprobe.studies.labyrinth.settings import LabyrinthStudy
from symprobe.support.arrays import Bools
from symprobe.tasks.finite.builtin import MAPS
from symprobe.tasks.finite.load import load_task
from symprobe.tasks.finite.maze import maze_task
from symprobe.tasks.finite.task import Task, picture

ALGORITHMS: tuple[Algorithm, ...] = ("dqn", "ppo")
VARIANTS: dict[str, dict[str, Any]] = {
    "stride 1": {"stride": PAPER_VIEW.stride},
    "authors' pixels": {"agent_pixel": PAPER_VIEW.agent_pixel},
    "background subtracted": {"subtract_background": True},
    "open room": {},
}
MAX_MATRIX = 1_000


def plans(settings: LabyrinthStudy) -> list[Plan]:
    task, seeds = load_task(settings.task), range(settings.seeds)
    crop = settings.task == "labyrinth" and settings.ppo_crop
    mazes = {"dqn": task, "ppo": cropped_labyrinth(settings.ppo_crop) if crop else task}
    listed = [
        Plan(mazes[name], settings.agent(name, seed)) for name in ALGORITHMS for seed in seeds
    ]
    if not settings.robustness:
        return listed
    for condition, view in VARIANTS.items():
        place = task if view else load_task("room")
        agents = [settings.agent(a, s, view=view, checkpoints=1) for a in ALGORITHMS for s in seeds]
        listed += [Plan(place, agent, condition) for agent in agents]
    return listed


def cropped_labyrinth(cells: int) -> Task:
    """The smaller picture in which the authors trained PPO. Only the way in gets shorter."""
    rows = [row[cells:-cells] for row in MAPS["labyrinth"].splitlines()[cells:-cells]]
    middle = len(rows) // 2
    rows[middle] = "#S" + rows[middle][2:]
    return maze_task("labyrinth-cropped", "\n".join(rows))


def jobs(settings: LabyrinthStudy) -> list[Job]:
    return agent_jobs(plans(settings))


def outcome(settings: LabyrinthStudy, folder_of: JobFolders) -> Outcome:
    probe, listed, agents = Probe(settings.analysis), plans(settings), []
    task = listed[0].task
    arrays, tables, by_depth = picture(task), {"overlap": overlap(task.space)}, []
    for saved in probed_agents(listed, folder_of, probe):
        agents.append(saved)
        if saved.condition:
            continue
        arrays |= saved.outputs
        if saved.task is not task:
            arrays |= picture(saved.task, prefix=f"{saved.agent.algorithm}/task/")
        if len(task.live) <= MAX_MATRIX:
            (trained,) = saved.representations(saved.checkpoints[-1:])
            cosine = Geometry(trained.layers["fc2"]).cosine.astype(np.float16)
            arrays[f"{trained.source}/{trained.replicate}/cosine"] = cosine
            by_depth += list(_by_depth(trained, saved.task.space))
    if by_depth:
        tables["depth"] = pd.DataFrame(by_depth)
    facts = {"actions": task.mdp.actions}
    return probe.outcome("labyrinth", training_tables(agents) | tables, arrays, facts)


def _by_depth(trained: Representation, space: StateSpace) -> Iterator[dict[str, Any]]:
    """The paper's measure among the states of each level of the tree (Figures 5 and 6)."""
    pairs, depth = Pairs(len(space.states)), space.relations.get("depth", np.array([], int))
    related = {name: pairs.related(space.relations[name]) for name in ("mdp", "policy")}
    kinds: dict[tuple[int, str], Bools] = {}
    for level in np.unique(depth).tolist():
        inside = pairs.related(np.where(depth == level, 0, -1))
        kinds |= {(level, "all"): inside} | {(level, r): inside & related[r] for r in related}
    for row in pair_means(trained, kinds):
        yield row | dict(zip(("depth", "pairs"), row["pairs"], strict=True))
