from .analysis.measures import linear_cka as linear_cka
from .analysis.representation import Representation as Representation
from .api.check import check as check
from .api.export import to_rdms as to_rdms
from .api.probe import probe as probe
from .api.reduce import reduce as reduce
from .api.study import redraw as redraw
from .api.study import study as study
from .api.train import train as train
from .api.verify import verify as verify
from .mdp.model import MDP as MDP
from .mdp.solve import solve as solve
from .runs.outcome import Outcome as Outcome
from .settings.execution import Execution as Execution
from .settings.training import View as View
from .sources.recordings.data import recording as recording
from .support.errors import SymprobeError as SymprobeError
from .symmetry.generator import Symmetry as Symmetry
from .tasks.environments.environment import Environment as Environment
from .tasks.environments.environment import Mirror as Mirror
from .tasks.finite.arrays import array_task as array_task
from .tasks.finite.gym_env import TaskEnv as TaskEnv
from .tasks.finite.load import load_task as load_task
from .tasks.finite.pixels import observe as observe
from .tasks.finite.task import Task as Task
from .tasks.finite.tree import tree_task as tree_task

__version__: str
