"""Settings of the labyrinth study."""

from dataclasses import dataclass

from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.base import StudySettings, setting
from symprobe.settings.training import PAPER_TRAINING, PPOSettings, Training


@dataclass(frozen=True)
class LabyrinthStudy(Training, StudySettings):
    task: str = setting("labyrinth", "The maze, or any other finite task.", in_python="str | Path")
    ppo_crop: int = setting(
        0,
        "For PPO, cut this many cells off each side of the task labyrinth.",
        at_least=0,
        at_most=4,
    )
    robustness: bool = setting(
        False, "Also train at stride 1, on the authors' pixels, without walls, and in the room."
    )
    analysis: AnalysisSettings = AnalysisSettings()


PRESETS = {
    # With fewer passes over each rollout, PPO solves this maze in half of its usual updates.
    # That was chosen by its success alone, with other seeds than the study's.
    "quick": LabyrinthStudy(ppo=PPOSettings(updates=3_500, epochs=3)),
    "paper": LabyrinthStudy(preset="paper", ppo_crop=4, **PAPER_TRAINING),
}
