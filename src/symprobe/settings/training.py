"""Everything that decides how one agent on a finite task turns out."""

import math
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.base import BaseSettings, override, setting
from symprobe.settings.learners import (
    PAPER_DQN,
    PAPER_PPO,
    DQNSettings,
    Learning,
    PPOSettings,
    SACSettings,
    SarsaSettings,
    SuccessorSettings,
)
from symprobe.settings.task import TaskOptions


class Registration(NamedTuple):
    """Where a learner's class is in `symprobe.agents`, and the group of settings that it reads."""

    module: str
    class_name: str
    group: str


LEARNERS = {
    "dqn": Registration("action_values", "DQN", "dqn"),
    "ppo": Registration("actor_critic", "PPO", "ppo"),
    "sarsa": Registration("action_values", "Sarsa", "sarsa"),
    "ppo-separate": Registration("actor_critic", "SeparatePPO", "ppo"),
    "sac": Registration("actor_critic", "SAC", "sac"),
    "successor": Registration("action_values", "SuccessorFeatures", "successor"),
    "predictor": Registration("predictor", "Predictor", "predictor"),
}
if TYPE_CHECKING:
    Algorithm: TypeAlias = str
else:  # flags and settings are checked against the names, which a type checker cannot compute
    Algorithm = Literal[*LEARNERS]
TIME_LIMIT = 200
SOLVED = 0.98  # the share of states in which an agent must act optimally
WIDTH, CHANNELS, KERNEL = 128, (16, 32), 3  # of the paper's network


def layer_sizes(shape: tuple[int, ...], stride: int) -> list[int]:
    """The numbers in one observation, and in each convolution's output. fc1 reads the last."""
    found = [math.prod(shape)]
    if len(shape) == 3:
        _, height, width = shape
        for channels in CHANNELS:
            height, width = math.ceil(height / stride), math.ceil(width / stride)
            found.append(channels * height * width)
    return found


@dataclass(frozen=True)
class View(BaseSettings):
    """How a maze is drawn for an agent, and how the network reads it."""

    stride: int = setting(2, "Stride of both convolutions.", at_least=1, at_most=3)
    agent_pixel: float = setting(10.0, "The agent's pixel. Walls are 0, floor 1, goals 0.299.")
    subtract_background: bool = setting(False, "Subtract the image of the empty maze.")


@dataclass(frozen=True)
class SymmetryLoss(BaseSettings):
    weight: float = setting(0.0, "Weight of a loss that makes equivalent states alike.", at_least=0)
    layer: Literal["fc1", "fc2"] = setting("fc1", "The layer that it acts on.")
    shuffled: bool = setting(False, "Shuffle the classes first, as a control.")


@dataclass(frozen=True)
class Training(BaseSettings):
    """What the agents of a study share. Each learner reads the group of its own name."""

    budget: float = setting(1.0, "Multiplies every learner's budget.", at_least=1e-9)
    cpu_minutes: float = setting(0.0, "Also end each agent after this CPU time.", at_least=0)
    give_up_after: int = setting(
        0, "Also end it once fc2 has been alike in all states for this many updates.", at_least=0
    )
    checkpoints: int = setting(
        10, "Weights kept after the untrained ones.", at_least=0, at_most=100
    )
    time_limit: int = setting(TIME_LIMIT, "Steps after which an episode is cut off.", at_least=1)
    reward_noise: float = setting(
        0.0, "SD of noise on the reward that ends an episode, in largest rewards.", at_least=0
    )
    view: View = View()
    dqn: DQNSettings = DQNSettings()
    ppo: PPOSettings = PPOSettings()

    def agent(self, algorithm: Algorithm, seed: int, **changes: Any) -> "AgentSettings":
        shared = [entry.name for entry in fields(AnyTraining) if hasattr(self, entry.name)]
        agent = AgentSettings(**{name: getattr(self, name) for name in shared})
        return override(agent, {"algorithm": algorithm, "seed": seed, **changes})


@dataclass(frozen=True)
class AnyTraining(Training):
    sarsa: SarsaSettings = SarsaSettings()
    sac: SACSettings = SACSettings()
    successor: SuccessorSettings = SuccessorSettings()
    predictor: Learning = Learning(updates=2_000)


@dataclass(frozen=True)
class AgentSettings(AnyTraining):
    algorithm: Algorithm = setting("dqn", "The learner.")
    seed: int = setting(0, "Seed of its weights and its experience.", at_least=0)
    shaping: bool = setting(False, "Shape rewards with the distance to the goal as the potential.")
    symmetry_loss: SymmetryLoss = SymmetryLoss()

    @property
    def learning(self) -> Learning:
        own: Learning = getattr(self, LEARNERS[self.algorithm].group)
        return own

    @property
    def episode_limit(self) -> int:
        own = self.sarsa.time_limit if self.algorithm == "sarsa" else 0
        return own or self.time_limit


@dataclass(frozen=True)
class TrainSettings(AgentSettings, TaskOptions):
    """Of `symprobe train`."""

    analysis: AnalysisSettings = AnalysisSettings()


PAPER_VIEW = View(stride=1, agent_pixel=0.5)
PAPER_TRAINING: dict[str, Any] = {
    "view": PAPER_VIEW,
    "dqn": PAPER_DQN,
    "ppo": PAPER_PPO,
    "reward_noise": 0.1,
    "give_up_after": 2_000,
}
