"""Find out which of a task's symmetries a representation encodes.

Names are imported on first use, so that `import symprobe` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_HOMES = {
    "Execution": "settings.execution",
    "MDP": "mdp.model",
    "Outcome": "api.outcome",
    "Representation": "analysis.representation",
    "SymprobeError": "support.errors",
    "Task": "tasks.task",
    "linear_cka": "analysis.measures",
    "load_task": "tasks.load",
    "probe": "api.probe",
    "redraw": "api.study",
    "solve": "mdp.solve",
    "study": "api.study",
}

if TYPE_CHECKING:
    from symprobe.analysis.measures import linear_cka as linear_cka
    from symprobe.analysis.representation import Representation as Representation
    from symprobe.api.outcome import Outcome as Outcome
    from symprobe.api.probe import probe as probe
    from symprobe.api.study import redraw as redraw
    from symprobe.api.study import study as study
    from symprobe.mdp.model import MDP as MDP
    from symprobe.mdp.solve import solve as solve
    from symprobe.settings.execution import Execution as Execution
    from symprobe.support.errors import SymprobeError as SymprobeError
    from symprobe.tasks.load import load_task as load_task
    from symprobe.tasks.task import Task as Task


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'symprobe' has no attribute {name!r}")
    return getattr(import_module(f"symprobe.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
