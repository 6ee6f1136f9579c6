"""Find out which of a task's symmetries a representation encodes.

Names are imported on first use, so that `import symprobe` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_HOMES = {
    "Execution": "settings.execution",
    "MDP": "mdp.model",
    "Mirror": "tasks.mirror",
    "Outcome": "api.outcome",
    "Representation": "analysis.representation",
    "Symmetry": "mdp.symmetry",
    "SymprobeError": "support.errors",
    "Task": "tasks.task",
    "TaskEnv": "tasks.environment",
    "View": "settings.training",
    "array_task": "tasks.arrays",
    "check": "api.check",
    "linear_cka": "analysis.measures",
    "load_task": "tasks.load",
    "observe": "tasks.pixels",
    "probe": "api.probe",
    "recording": "sources.recordings.data",
    "redraw": "api.study",
    "reduce": "api.reduce",
    "solve": "mdp.solve",
    "study": "api.study",
    "to_rdms": "api.export",
    "train": "api.train",
    "tree_task": "tasks.tree",
    "verify": "api.reduce",
}

if TYPE_CHECKING:
    from symprobe.analysis.measures import linear_cka as linear_cka
    from symprobe.analysis.representation import Representation as Representation
    from symprobe.api.check import check as check
    from symprobe.api.export import to_rdms as to_rdms
    from symprobe.api.outcome import Outcome as Outcome
    from symprobe.api.probe import probe as probe
    from symprobe.api.reduce import reduce as reduce
    from symprobe.api.reduce import verify as verify
    from symprobe.api.study import redraw as redraw
    from symprobe.api.study import study as study
    from symprobe.api.train import train as train
    from symprobe.mdp.model import MDP as MDP
    from symprobe.mdp.solve import solve as solve
    from symprobe.mdp.symmetry import Symmetry as Symmetry
    from symprobe.settings.execution import Execution as Execution
    from symprobe.settings.training import View as View
    from symprobe.sources.recordings.data import recording as recording
    from symprobe.support.errors import SymprobeError as SymprobeError
    from symprobe.tasks.arrays import array_task as array_task
    from symprobe.tasks.environment import TaskEnv as TaskEnv
    from symprobe.tasks.load import load_task as load_task
    from symprobe.tasks.mirror import Mirror as Mirror
    from symprobe.tasks.pixels import observe as observe
    from symprobe.tasks.task import Task as Task
    from symprobe.tasks.tree import tree_task as tree_task


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'symprobe' has no attribute {name!r}")
    return getattr(import_module(f"symprobe.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
