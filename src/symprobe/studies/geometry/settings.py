"""Settings of the geometry study."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.base import BaseSettings, StudySettings, setting
from symprobe.settings.training import SACSettings, SarsaSettings, Training

SweptLearner = Literal["dqn", "ppo", "sarsa", "sac", "ppo-separate"]


class Option(NamedTuple):
    """Its value in the plain learner, its name in a condition, and its name on an axis."""

    plain: float
    word: str
    title: str


OPTIONS = {
    "advantage_learning": Option(0.0, "alpha", "advantage learning, α"),
    "reward_scale": Option(1.0, "scale", "reward scale"),
}


@dataclass(frozen=True)
class Sweep(BaseSettings):
    advantage_learning: tuple[float, ...] = setting(
        (0.9, 0.98), "Values of α for DQN, SARSA and soft actor-critic, beside 0."
    )
    reward_scale: tuple[float, ...] = setting((100.0, 300.0), "Reward scales for PPO, beside 1.")


@dataclass(frozen=True)
class GeometryStudy(Training, StudySettings):
    tasks: tuple[str, ...] = setting(("labyrinth-small", "room", "four-rooms"), "Any finite tasks.")
    algorithms: tuple[SweptLearner, ...] = setting(
        ("dqn", "ppo"), "Learners that take the whole sweep in every task."
    )
    others: bool = setting(True, "The other learners take its two ends, in the first task.")
    sweep: Sweep = Sweep()
    sarsa: SarsaSettings = SarsaSettings()
    sac: SACSettings = SACSettings()
    analysis: AnalysisSettings = AnalysisSettings()


PRESETS = {
    "quick": GeometryStudy(seeds=5, checkpoints=1, budget=0.4),
    # The paper has no such experiment, so its preset is the same one in full, with its maze too.
    "paper": GeometryStudy(
        preset="paper",
        seeds=10,
        checkpoints=1,
        tasks=("labyrinth-small", "room", "four-rooms", "labyrinth"),
        algorithms=get_args(SweptLearner),
        sweep=Sweep((0.8, 0.9, 0.95, 0.98), (30.0, 100.0, 300.0, 500.0)),
    ),
}
