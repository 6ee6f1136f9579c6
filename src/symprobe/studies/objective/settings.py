"""Settings of the objective study."""

from dataclasses import dataclass
from typing import Literal

from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.base import StudySettings, setting
from symprobe.settings.training import LEARNERS, PAPER_SARSA, PAPER_TRAINING, Algorithm, AnyTraining


@dataclass(frozen=True)
class ObjectiveStudy(AnyTraining, StudySettings):
    task: str = setting(
        "labyrinth-small", "Any finite task. Give the full maze --budget 1.", in_python="str | Path"
    )
    algorithms: tuple[Algorithm, ...] = setting(tuple(LEARNERS), "Learners to compare.")
    rewards: tuple[Literal["plain", "shaped"], ...] = setting(
        ("plain", "shaped"), "Train without and with potential-based shaping."
    )
    analysis: AnalysisSettings = AnalysisSettings()


PRESETS = {
    "quick": ObjectiveStudy(seeds=5, checkpoints=1, budget=0.4),
    "paper": ObjectiveStudy(
        preset="paper",
        seeds=5,
        checkpoints=1,
        algorithms=("dqn", "ppo", "sarsa"),
        sarsa=PAPER_SARSA,
        **PAPER_TRAINING,
    ),
}
