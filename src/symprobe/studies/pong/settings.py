"""Settings of the Pong study."""

from dataclasses import dataclass
from typing import Literal

from symprobe.atari.settings import Play, PolicyGradient, QLearning
from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.base import StudySettings, setting

# Chosen to learn within minutes on one core, rather than to end well.
HASTY_DQN = QLearning(
    learning_rate=2.5e-4,
    buffer_size=100_000,
    learning_starts=8_000,
    batch_size=64,
    steps_per_update=8,
    target_update_interval=1_000,
    n_steps=6,
    exploration_final_eps=0.01,
    gamma=0.97,
)
HASTY_PPO = PolicyGradient(
    learning_rate=7e-4,
    anneal=True,
    rollout=1024,
    batch_size=128,
    n_epochs=3,
    gae_lambda=0.9,
    ent_coef=0.01,
    gamma=0.98,
)


@dataclass(frozen=True)
class PongStudy(StudySettings):
    seeds: int = setting(1, "Agents trained with each algorithm.", at_least=1)
    agents: Literal["train", "zoo"] = setting(
        "train", "Train the agents, or download those of the Stable-Baselines3 zoo."
    )
    checkpoints: tuple[str, ...] = setting(
        (), "Probe these Stable-Baselines3 .zip files instead.", in_python="Sequence[str | Path]"
    )
    algorithms: tuple[Literal["dqn", "ppo"], ...] = setting(("dqn", "ppo"), "Learners to compare.")
    steps: int = setting(10_000_000, "Training ends after this many steps.", at_least=1)
    cpu_minutes: float = setting(
        10.0, "Or after this much CPU time for each agent. 0 sets no limit.", at_least=0
    )
    checkpoint_minutes: float = setting(3.0, "Time between checkpoints.", at_least=0)
    centre_pixels: bool = setting(
        True, "Train on pixels less the court's grey. Otherwise most of conv1's filters die."
    )
    dqn: QLearning = HASTY_DQN
    ppo: PolicyGradient = HASTY_PPO
    play: Play = Play()
    analysis: AnalysisSettings = AnalysisSettings()


PRESETS = {"quick": PongStudy(), "paper": PongStudy(preset="paper", agents="zoo")}
