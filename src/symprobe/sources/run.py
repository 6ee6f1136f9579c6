"""Agents that symprobe trained, read back from their folders."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from symprobe.agents.training import RECORD, TASK, learner_class, load_tensors, weights_file
from symprobe.analysis.representation import INPUT_LAYER, UNTRAINED_STEP, Representation
from symprobe.runs.folder import read_manifest
from symprobe.settings.base import override
from symprobe.settings.probe import ProbeSettings
from symprobe.settings.training import AgentSettings
from symprobe.sources.source import Source
from symprobe.support.errors import SymprobeError
from symprobe.support.files import read_arrays
from symprobe.support.types import Array
from symprobe.tasks.domain import Domain
from symprobe.tasks.finite.pixels import observe
from symprobe.tasks.finite.store import read_task
from symprobe.tasks.finite.task import Task


class SavedAgent:
    """`final` holds its greedy `actions` and its `values`, for every state of its task."""

    def __init__(self, folder: Path, task: Task | None = None) -> None:
        self.folder, self.task = folder, task or read_task(folder / TASK)
        self.final, facts = read_arrays(folder / RECORD)
        self.agent, self.condition = override(AgentSettings(), facts["agent"]), facts["condition"]
        self.checkpoints: list[int] = facts["checkpoints"]
        self._curve = pd.DataFrame(facts["curve"])

    @property
    def outputs(self) -> dict[str, Array]:
        """`final`, under the names that reports look for."""
        return {f"{self.agent.algorithm}/{self.agent.seed}/{n}": a for n, a in self.final.items()}

    def training(self) -> pd.DataFrame:
        """Its rows of training.csv. `return` is the mean of the episodes since the row before."""
        curve = self._curve
        identity = {"source": self.agent.algorithm, "task": self.task.name}
        identity |= {"condition": self.condition, "replicate": str(self.agent.seed)}
        mean_return = curve.total_return.diff() / curve.episodes.diff()
        progress = {"step": curve.step, "return": mean_return, "optimal_share": curve.optimal_share}
        return pd.DataFrame(
            {**identity, **progress, "updates": curve.updates, "episodes": curve.episodes}
        )

    def representations(self, steps: list[int] | None = None) -> Iterator[Representation]:
        """One per checkpoint. The untrained one also holds the input."""
        task, agent = self.task, self.agent
        seen = observe(task, agent.view)[task.live]
        networks = learner_class(agent).networks(task, agent, seen.shape[1:])
        competence = dict(zip(self._curve.step, self._curve.optimal_share, strict=True))
        for step in steps or self.checkpoints:
            weights, _ = read_arrays(weights_file(self.folder, step))
            layers = {INPUT_LAYER: seen} if step == UNTRAINED_STEP else {}
            for prefix, network in networks.items():
                load_tensors({prefix + name: w for name, w in network.named_parameters()}, weights)
                with torch.no_grad():
                    outputs = network(torch.from_numpy(seen))
                layers |= {prefix + name: np.asarray(layer) for name, layer in outputs.items()}
            yield Representation(
                task.space.states,
                layers,
                source=agent.algorithm,
                condition=self.condition,
                replicate=str(agent.seed),
                step=step,
                details={"optimal_share": competence[step]},
            )


def read_run(folder: Path, name: str, domain: Domain, settings: ProbeSettings) -> list[Source]:
    """Each agent, untrained and trained. It is analysed on its own task unless one is given."""
    kind = read_manifest(folder)["kind"]
    agents = [SavedAgent(record.parent) for record in sorted(folder.glob(f"jobs/*/{RECORD}"))]
    agents = [saved for saved in agents if saved.checkpoints]
    if not agents:
        raise SymprobeError(
            f"{folder} holds no finished agent of a finite task. It was made by {kind!r}; "
            f"`symprobe report {folder}` shows what it has."
        )
    several = len({saved.agent.algorithm for saved in agents}) > 1
    sources = []
    for task_name, task in {saved.task.name: saved.task for saved in agents}.items():
        given = domain.with_task(task)
        # Its competence was measured on its own task, and says nothing about another.
        same_task = np.array_equal(given.task.solution.optimal, task.solution.optimal)
        representations = [
            replace(
                found,
                source=f"{name}/{found.source}" if several else name,
                details=found.details if same_task else {},
            )
            for saved in agents
            if saved.task.name == task_name
            for found in saved.representations([saved.checkpoints[0], saved.checkpoints[-1]])
        ]
        sources.append(Source(representations, given.space))
    return sources
