"""Settings of the CartPole study."""

from dataclasses import dataclass

from symprobe.settings.analysis import MOST_TABULATED_STATES, AnalysisSettings
from symprobe.settings.base import StudySettings, setting

SOLVED_RETURN = 475.0


@dataclass(frozen=True)
class CartPoleStudy(StudySettings):
    steps: int = setting(100_000, "Training ends here if the task is not solved.", at_least=1)
    check_every: int = setting(2_048, "Steps between evaluations.", at_least=1)
    states: int = setting(
        500, "States, each with its mirror.", at_least=10, at_most=MOST_TABULATED_STATES // 2
    )
    analysis: AnalysisSettings = AnalysisSettings(measures=("cosine", "equivariance"))


# The paper's networks and sample fit a laptop, and it gives no budget.
PRESETS = {"quick": CartPoleStudy(), "paper": CartPoleStudy(preset="paper")}
