"""Settings of the transfer study."""

from dataclasses import asdict, dataclass, replace
from typing import Literal, TypeVar

from symprobe.atari.settings import (
    ATARI_GAMES,
    MINATAR,
    QRDQN_DEFAULTS,
    Algorithm,
    Play,
    PolicyGradient,
    QLearning,
    QuantileLearning,
)
from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.base import StudySettings, setting
from symprobe.support.errors import SymprobeError, listing

Q = TypeVar("Q", bound=QLearning)


@dataclass(frozen=True)
class TransferStudy(StudySettings):
    preset: Literal["quick", "small", "paper"] = setting(  # type: ignore[assignment]
        "quick",
        "quick only tries every stage; small runs the design on MinAtar, in about an hour of CPU "
        "time; paper uses the published sizes and budgets.",
    )
    algorithms: tuple[Algorithm, ...] = setting(("dqn", "ppo", "qrdqn"), "Learners to compare.")
    games: tuple[str, ...] = setting(
        ATARI_GAMES,
        "Each is a source for each of the others: Breakout, SpaceInvaders and Pong, or Gymnasium "
        "ids with observations of one shape.",
    )
    steps: int = setting(20_000_000, "Steps of each baseline and each transfer.", at_least=1)
    source_steps: int = setting(
        10_000_000, "The step of a baseline at which its encoder is taken.", at_least=1
    )
    rotated_pair: tuple[str, ...] = setting(
        ("SpaceInvaders", "Pong"),
        "A source and a target, each of which is also turned by 90°, if both are among the games.",
    )
    rotated_seeds: int = setting(3, "Seeds of the rotated runs; 0 leaves them out.", at_least=0)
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
    qrdqn: QuantileLearning = QRDQN_DEFAULTS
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
        if len(self.rotated_pair) != 2 or len(set(self.rotated_pair)) != 2:
            raise SymprobeError("rotated_pair must be two games: a source and a target.")
        if self.full_seeds and self.full_sources == "zoo" and set(self.games) - set(ATARI_GAMES):
            raise SymprobeError(
                f"The zoo has agents only for {listing(ATARI_GAMES)}. For other games, pass "
                "--full-sources baselines, or start from --preset small."
            )

    @property
    def rotates(self) -> bool:
        return self.rotated_seeds > 0 and set(self.rotated_pair) <= set(self.games)


def _brief(learner: Q) -> Q:
    return replace(
        learner,
        buffer_size=2_000,
        learning_starts=400,
        steps_per_update=64,
        target_update_interval=256,
        environments=1,
    )


# Many games side by side, a short horizon and large steps: these learn early, at little cost.
SMALL_DQN = QLearning(
    learning_rate=2e-3,
    buffer_size=50_000,
    learning_starts=2_048,
    batch_size=128,
    steps_per_update=64,
    target_update_interval=2_048,
    n_steps=4,
    exploration_fraction=0.2,
    exploration_final_eps=0.02,
    gamma=0.95,
    environments=64,
)
SMALL_PPO = PolicyGradient(
    learning_rate=1.5e-3,
    anneal=True,
    rollout=1_024,
    batch_size=256,
    n_epochs=3,
    gae_lambda=0.9,
    ent_coef=0.02,
    gamma=0.95,
    environments=64,
)
BREAKOUT, INVADERS, SEAQUEST = (
    f"{MINATAR}{game}-v1" for game in ("Breakout", "SpaceInvaders", "Seaquest")
)

PRESETS = {
    "small": TransferStudy(
        preset="small",
        seeds=5,
        games=(BREAKOUT, INVADERS, SEAQUEST),
        steps=102_400,
        source_steps=102_400,
        rotated_pair=(INVADERS, BREAKOUT),
        rotated_seeds=5,
        full_seeds=0,
        full_sources="baselines",
        dqn=SMALL_DQN,
        qrdqn=QuantileLearning(**asdict(SMALL_DQN), quantiles=8),
        ppo=SMALL_PPO,
        play=Play(games=20, states=300),
    ),
    "paper": TransferStudy(preset="paper"),
    # A lost game of Pong takes about 900 steps, and every run should finish one.
    "quick": TransferStudy(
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
