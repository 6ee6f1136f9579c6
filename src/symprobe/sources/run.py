"""Agents that symprobe trained, read back from their folders."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from symprobe.agents.copies import MAX_EARLY_NUMBERS, Copies, shared_copies
from symprobe.agents.training import RECORD, TASK, weights_file
from symprobe.analysis.representation import INPUT_LAYER, UNTRAINED_STEP, Representation
from symprobe.runs.folder import read_manifest
from symprobe.settings.base import override
from symprobe.settings.probe import ProbeSettings
from symprobe.settings.training import AgentSettings
from symprobe.sources.source import Source
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError
from symprobe.support.files import read_arrays
from symprobe.support.remarks import Remark
from symprobe.tasks.domain import Domain
from symprobe.tasks.finite.domain import FiniteDomain
from symprobe.tasks.finite.task import Task, read_task
from symprobe.tasks.states import StatesTable

LATE_LAYERS_ONLY = Remark(
    "The analysis begins at fc1. In so many states, the layers before it would hold over "
    f"{MAX_EARLY_NUMBERS:,} numbers."
)


class SavedAgent:
    """`final` holds its greedy `actions` and its `values`, for every state of its task."""

    def __init__(self, folder: Path, task: Task | None = None) -> None:
        self.folder, self.task = folder, task or read_task(folder / TASK)
        self.final, facts = read_arrays(folder / RECORD)
        self.agent, self.condition = override(AgentSettings(), facts["agent"]), facts["condition"]
        self.checkpoints: list[int] = facts["checkpoints"]
        self._gave_up: bool = facts.get("gave_up", False)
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
        further = curve.filter(["updates", "episodes", "start_success", "live_units"])
        gave_up = (curve.index == curve.index[-1]) & self._gave_up
        return pd.DataFrame({**identity, **progress, **further, "gave_up": gave_up})

    def representations(self, steps: list[int] | None = None) -> Iterator[Representation]:
        """One per checkpoint. The untrained one also holds the input."""
        competence = dict(zip(self._curve.step, self._curve.optimal_share, strict=True))
        for step in steps or self.checkpoints:
            layers = self._copies.with_weights(read_arrays(weights_file(self.folder, step))[0])
            seen = self._copies.seen
            if step == UNTRAINED_STEP and seen is not None:
                layers = {INPUT_LAYER: seen} | layers
            yield Representation(
                self.task.space.states,
                layers,
                source=self.agent.algorithm,
                condition=self.condition,
                replicate=str(self.agent.seed),
                step=step,
                details={"optimal_share": competence[step]},
                notes=[LATE_LAYERS_ONLY] if seen is None else [],
                fresh=self._copies.untrained if step == self.checkpoints[-1] else None,
                outputs=self._copies.outputs,
            )

    @cached_property
    def _copies(self) -> Copies:
        return shared_copies(self.task, self.agent)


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
        if not isinstance(domain, StatesTable | FiniteDomain):
            raise SymprobeError(f"This source was made in {task.name}. Leave out --task.")
        given = domain.with_task(task)
        # With one object for their task, the agents share their untrained copies.
        own = [SavedAgent(saved.folder, task) for saved in agents if saved.task.name == task_name]
        # Its competence was measured on its own task, and says nothing about another.
        same_task = np.array_equal(given.task.solution.optimal, task.solution.optimal)
        representations = [
            replace(
                found,
                source=f"{name}/{found.source}" if several else name,
                details=found.details if same_task else {},
            )
            for saved in own
            for found in saved.representations([saved.checkpoints[0], saved.checkpoints[-1]])
        ]
        sources.append(Source(representations, given.space))
    return sources
