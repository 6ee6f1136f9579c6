"""Settings of the quotient study."""

from dataclasses import dataclass

from symprobe.settings.base import StudySettings, setting
from symprobe.settings.training import TIME_LIMIT


@dataclass(frozen=True)
class QuotientStudy(StudySettings):
    seeds: int = setting(100, "Replicates of each condition.", at_least=1, at_most=10_000)
    task: str = setting("tree", "Any finite task.", in_python="str | Path")
    episodes: int = setting(400, "Episodes of Q-learning.", at_least=1)
    learning_rate: float = setting(0.5, "Step size.", at_least=0, at_most=1)
    epsilon: float = setting(0.1, "Share of random actions.", at_least=0, at_most=1)
    time_limit: int = setting(TIME_LIMIT, "Steps after which an episode is cut off.", at_least=1)


# The paper gives no settings for this experiment.
PRESETS = {"quick": QuotientStudy(), "paper": QuotientStudy(preset="paper")}
