"""Settings of the causal study."""

from dataclasses import dataclass

from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.base import StudySettings, setting
from symprobe.settings.training import Training


@dataclass(frozen=True)
class CausalStudy(Training, StudySettings):
    task: str = setting(
        "labyrinth-small", "The source maze. It needs a start and one goal.", in_python="str | Path"
    )
    loss_weight: float = setting(0.3, "Weight of the symmetry loss on fc1.", at_least=1e-9)
    dqn_transfer_updates: int = setting(1_400, "DQN's budget on each target.", at_least=1)
    ppo_transfer_updates: int = setting(400, "PPO's budget on each target.", at_least=1)
    analysis: AnalysisSettings = AnalysisSettings()


PRESETS = {
    "quick": CausalStudy(seeds=10, checkpoints=1, budget=0.3),
    # The paper leaves this experiment open, so its preset is the same one in the paper's maze.
    "paper": CausalStudy(
        preset="paper",
        seeds=20,
        checkpoints=1,
        task="labyrinth",
        dqn_transfer_updates=6_000,
        ppo_transfer_updates=3_000,
    ),
}
