"""Everything that decides how one agent on a finite task turns out."""

import math
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.base import BaseSettings, override, setting
from symprobe.settings.task import TaskOptions
from symprobe.support.errors import SymprobeError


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
    "predictor": Registration("action_values", "Predictor", "predictor"),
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
class Learning(BaseSettings):
    """How a learner is trained. Defaults solve the labyrinth on one core.

    Training ends with the first budget that is spent. A budget of 0 sets no limit.
    """

    updates: int = setting(6_000, "Budget in gradient steps.", at_least=0)
    steps: int = setting(0, "Budget in environment steps.", at_least=0)
    episodes: int = setting(0, "Budget in episodes.", at_least=0)
    learning_rate: float = setting(6e-4, "AdamW's step size.", at_least=0)
    anneal: bool = setting(True, "Lower it linearly to 0 over the second half.")
    weight_decay: float = setting(0.01, "AdamW's weight decay.", at_least=0, at_most=1)
    environments: int = setting(256, "Episodes run side by side.", at_least=1, at_most=65_536)
    reward_scale: float = setting(
        1.0, "Size of the largest reward, as the learner gets it.", at_least=1e-6, at_most=1e6
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.updates or self.steps or self.episodes):
            raise SymprobeError("A learner needs a budget in updates, steps or episodes.")


@dataclass(frozen=True)
class ValueLearning(Learning):
    epsilon: float = setting(0.2, "Final share of random actions.", at_least=0, at_most=1)
    epsilon_decay: float = setting(0.9995, "Factor on ε per update.", at_least=0, at_most=1)
    optimism: float = setting(1.0, "Initial bias of the action values, in largest rewards.")
    advantage_learning: float = setting(
        0.0, "α, which widens action gaps by 1 / (1 − α).", at_least=0, at_most=0.999
    )

    @property
    def initial_value(self) -> float:
        return self.optimism * self.reward_scale

    def exploration(self, updates: int) -> float:
        return max(self.epsilon, self.epsilon_decay**updates)


@dataclass(frozen=True)
class DQNSettings(ValueLearning):
    batch_size: int = setting(1024, "Transitions per update.", at_least=1, at_most=10**6)
    buffer_size: int = setting(200_000, "Transitions kept for replay.", at_least=1, at_most=10**7)
    warm_up: int = setting(0, "Random steps before the first update.", at_least=0)
    target_interval: int = setting(4, "Updates between moves of the target network.", at_least=1)
    target_rate: float = setting(0.1, "How far it moves; 1 copies.", at_least=0, at_most=1)


@dataclass(frozen=True)
class PPOSettings(Learning):
    updates: int = setting(7_000, "Budget in gradient steps.", at_least=0)
    learning_rate: float = setting(1e-3, "AdamW's step size.", at_least=0)
    rollout: int = setting(32, "Steps per environment and round.", at_least=2, at_most=65_536)
    batch_size: int = setting(2048, "Steps per update.", at_least=1)
    epochs: int = setting(5, "Passes over each rollout.", at_least=1)
    gae_lambda: float = setting(0.95, "λ of the advantage estimate.", at_least=0, at_most=1)
    clip: float = setting(0.2, "How far the probability ratio may move.", at_least=0)
    entropy_weight: float = setting(0.01, "Weight of the entropy bonus.", at_least=0)
    value_weight: float = setting(
        0.5, "Weight of the critic's loss, over reward_scale.", at_least=0
    )
    max_gradient_norm: float = setting(0.5, "Gradients are clipped to this norm.", at_least=1e-9)
    target_kl: float = setting(0.03, "Updates stop past 1.5 times this KL.", at_least=1e-6)
    kl_ends: Literal["round", "epoch"] = setting("round", "What that stop ends.")
    terminal_time_outs: bool = setting(False, "Expect no more reward after a time-out.")
    head_layer: bool = setting(False, "Give the actor and the critic one more layer each.")


@dataclass(frozen=True)
class SarsaSettings(ValueLearning):
    epsilon: float = setting(0.1, "Final share of random actions.", at_least=0, at_most=1)
    n: int = setting(5, "Rewards summed before the target bootstraps.", at_least=1, at_most=1000)
    time_limit: int = setting(0, "Its own time limit; 0 takes the shared one.", at_least=0)


@dataclass(frozen=True)
class SACSettings(DQNSettings):
    # Above (1 − γ) / log(actions), wandering for ever pays more entropy than the goal pays reward.
    temperature: float = setting(0.002, "Largest rewards per nat of entropy.", at_least=1e-9)


@dataclass(frozen=True)
class SuccessorSettings(DQNSettings):
    updates: int = setting(15_000, "Budget in gradient steps.", at_least=0)
    learning_rate: float = setting(2e-3, "AdamW's step size.", at_least=0)
    features: int = setting(16, "Random features of the next state.", at_least=1, at_most=1024)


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


# What the authors ran. Where their code and their paper differ, this follows the code.
_PAPER: dict[str, Any] = {
    "updates": 0,
    "learning_rate": 3e-4,
    "anneal": False,
    "weight_decay": 0.0,
    "environments": 1,
}
_PAPER_VALUES: dict[str, Any] = _PAPER | {"episodes": 10_000, "epsilon": 0.01}
PAPER_DQN = DQNSettings(
    **_PAPER_VALUES,
    epsilon_decay=0.995,
    optimism=10.0,
    batch_size=64,
    buffer_size=50_000,
    warm_up=5_000,
    target_interval=50,
    target_rate=1.0,
)
PAPER_PPO = PPOSettings(
    **_PAPER,
    steps=4_000_000,
    rollout=1024,
    batch_size=128,
    value_weight=0.25,
    target_kl=0.02,
    kl_ends="epoch",
    terminal_time_outs=True,
    head_layer=True,
)
# Their runs decay ε by 0.9997 to 0.9999.
PAPER_SARSA = SarsaSettings(**_PAPER_VALUES, epsilon_decay=0.9998, time_limit=5_000)
PAPER_VIEW = View(stride=1, agent_pixel=0.5)
PAPER_TRAINING: dict[str, Any] = {
    "view": PAPER_VIEW,
    "dqn": PAPER_DQN,
    "ppo": PAPER_PPO,
    "reward_noise": 0.1,
    "give_up_after": 2_000,
}
