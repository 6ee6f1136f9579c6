"""Settings of the transfer study."""

from dataclasses import dataclass, replace
from typing import Literal

from symprobe.atari.settings import (
    QRDQN_DEFAULTS,
    Algorithm,
    GameName,
    Play,
    PolicyGradient,
    QLearning,
)
from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.base import StudySettings, setting
from symprobe.support.errors import SymprobeError


@dataclass(frozen=True)
class Settings(StudySettings):
    algorithms: tuple[Algorithm, ...] = setting(("dqn", "ppo", "qrdqn"), "Learners to compare.")
    games: tuple[GameName, ...] = setting(
        ("Breakout", "SpaceInvaders", "Pong"), "Each is a source for each of the others."
    )
    steps: int = setting(20_000_000, "Steps of each baseline and each transfer.", at_least=1)
    source_steps: int = setting(
        10_000_000, "The step of a baseline at which its encoder is taken.", at_least=1
    )
    rotated_seeds: int = setting(
        3, "Seeds of the rotated SpaceInvaders → Pong runs; 0 leaves them out.", at_least=0
    )
    full_seeds: int = setting(
        1, "Seeds of transfer from fully trained sources; 0 leaves it out.", at_least=0
    )
    full_sources: Literal["zoo", "baselines"] = setting(
        "zoo", "Fully trained sources: the Stable-Baselines3 zoo's, or the finished baselines."
    )
    window: int = setting(200, "A run's result is the mean of its last N episodes.", at_least=1)
    checkpoint_minutes: float = setting(10.0, "Time between checkpoints.", at_least=0)
    dqn: QLearning = QLearning()
    ppo: PolicyGradient = PolicyGradient()
    qrdqn: QLearning = QRDQN_DEFAULTS
    play: Play = Play()
    analysis: AnalysisSettings = AnalysisSettings()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.source_steps > self.steps:
            raise SymprobeError(
                f"source_steps ({self.source_steps}) is a step of the baseline runs, so it cannot "
                f"exceed steps ({self.steps}). Lower --source-steps."
            )
        if len(set(self.games)) < 2 or not self.algorithms:
            raise SymprobeError("Transfer needs at least two games and one algorithm.")


def _brief(learner: QLearning) -> QLearning:
    return replace(
        learner,
        buffer_size=2_000,
        learning_starts=400,
        steps_per_update=64,
        target_update_interval=256,
        environments=1,
    )


PRESETS = {
    "paper": Settings(preset="paper"),
    # A lost game of Pong takes about 900 steps, and every run should finish one.
    "quick": Settings(
        seeds=1,
        steps=1_280,
        source_steps=640,
        rotated_seeds=1,
        full_sources="baselines",
        dqn=_brief(QLearning()),
        qrdqn=_brief(QRDQN_DEFAULTS),
        ppo=PolicyGradient(rollout=640, n_epochs=1, environments=1),
        play=Play(games=1, states=50),
    ),
}
