"""What the studies on finite tasks share: agents as jobs, and finished agents as results."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from symprobe.analysis.join import MIN_STATES
from symprobe.analysis.representation import UNTRAINED_STEP
from symprobe.probing import Probe
from symprobe.runs.jobs import Job, JobFolders, Workspace
from symprobe.settings.training import WIDTH, AgentSettings, View, layer_sizes
from symprobe.sources.source import Source
from symprobe.studies.summaries import training_table
from symprobe.support.errors import SymprobeError
from symprobe.support.files import read_arrays
from symprobe.tasks.finite.observations import scenes
from symprobe.tasks.finite.task import Task

if TYPE_CHECKING:
    from symprobe.sources.run import SavedAgent

MAX_STATES = 100_000
MAX_WEIGHTS = 50_000_000  # in fc1
# A weight, its gradient, moments and target, and their copies while they are saved.
GB_PER_WEIGHT = 60e-9


@dataclass(frozen=True, eq=False)
class Plan:
    """One agent to train. With `parent`, it starts from that agent's encoder."""

    task: Task
    agent: AgentSettings
    condition: str = ""
    parent: "Plan | None" = None

    @property
    def name(self) -> str:
        words = f"{self.agent.algorithm} {self.condition} {self.task.name} {self.agent.seed}"
        return re.sub(r"[^\w-]+", "-", words)

    def __call__(self, workspace: Workspace) -> None:
        # torch is imported in the workers only, so that the first job starts at once.
        from symprobe.agents.training import TaskTrainer, weights_file
        from symprobe.sources.run import SavedAgent

        where = workspace.folder, workspace.device
        trainer = TaskTrainer(self.task, self.agent, *where, self.condition)
        if self.parent:
            saved = SavedAgent(workspace.folder.with_name(self.parent.name), self.parent.task)
            trainer.start_from(read_arrays(weights_file(saved.folder, saved.checkpoints[-1]))[0])
        trainer.run(workspace.progress)


def agent_jobs(plans: Sequence[Plan]) -> list[Job]:
    if not plans:
        raise SymprobeError("These settings leave no agent to train.")
    if not plans[0].agent.checkpoints:
        raise SymprobeError("There would be no weights to analyse. Set --checkpoints to 1 or more.")
    seen = dict.fromkeys((plan.task, plan.agent.view) for plan in plans)
    weights = {(task, view): _checked_weights(task, view) for task, view in seen}
    jobs = []
    for name, plan in {plan.name: plan for plan in plans}.items():
        after = (plan.parent.name,) if plan.parent else ()
        large = GB_PER_WEIGHT * weights[plan.task, plan.agent.view]
        jobs.append(Job(name, plan, after, memory_gb=1 + large if large > 1 else None))
    return jobs


def _checked_weights(task: Task, view: View) -> int:
    """How many weights fc1 has, unless the task is too large or too small to train on."""
    if task.mdp.n_states > MAX_STATES:
        raise SymprobeError(
            f"{task.name} has {task.mdp.n_states:,} states, and training takes up to "
            f"{MAX_STATES:,}. Train on its quotient, which `symprobe reduce` writes."
        )
    if len(task.live) < MIN_STATES:
        raise SymprobeError(f"{task.name} needs at least {MIN_STATES} non-terminal states.")
    weights = WIDTH * layer_sizes(scenes(task, view).shape, view.stride)[-1]
    if weights > MAX_WEIGHTS:
        raise SymprobeError(
            f"On {task.name}'s observations, fc1 would have {weights:,} weights, over the limit of "
            f"{MAX_WEIGHTS:,}. Raise --view.stride, or supply smaller observations."
        )
    return weights


def saved_agents(plans: Iterable[Plan], folder_of: JobFolders) -> Iterator["SavedAgent"]:
    """Those that finish, in the order of the plans."""
    from symprobe.sources.run import SavedAgent

    for name, plan in {plan.name: plan for plan in plans}.items():
        if folder := folder_of(name):
            yield SavedAgent(folder, plan.task)


def probed_agents(
    plans: Iterable[Plan], folder_of: JobFolders, probe: Probe
) -> Iterator["SavedAgent"]:
    """The same, each once its checkpoints are in the probe.

    Effects are for each trained network and for one untrained. The rest get similarities alone.
    """
    for saved in saved_agents(plans, folder_of):
        judged = [*saved.checkpoints[-1:], *([UNTRAINED_STEP] if saved.agent.seed == 0 else [])]
        for checkpoint in saved.representations():
            probe.add(Source([checkpoint], saved.task.space), judged=checkpoint.step in judged)
        yield saved


def training_tables(agents: Iterable["SavedAgent"]) -> dict[str, pd.DataFrame]:
    return {"training": training_table([saved.training() for saved in agents])}
