"""How an agent learns a game. Defaults are those of Stable-Baselines3 and sb3-contrib."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from symprobe.settings.analysis import MOST_TABULATED_STATES
from symprobe.settings.base import BaseSettings, setting
from symprobe.support.errors import SymprobeError

Algorithm: TypeAlias = Literal["dqn", "ppo", "qrdqn"]
ATARI_GAMES = ("Breakout", "SpaceInvaders", "Pong")
MINATAR = "MinAtar/"  # how the ids of its games begin
# What training leaves.
INITIAL, FINAL = "initial.safetensors", "final.safetensors"
SNAPSHOT, RETURNS = "snapshot.safetensors", "returns.safetensors"


@dataclass(frozen=True)
class QLearning(BaseSettings):
    """DQN and QR-DQN. Steps are counted over all environments."""

    learning_rate: float = setting(1e-4, "Adam's step size.", at_least=0)
    buffer_size: int = setting(
        1_000_000, "Transitions kept for replay; 7 kB each in Atari.", at_least=1
    )
    learning_starts: int = setting(100, "Random steps before the first update.", at_least=1)
    batch_size: int = setting(32, "Transitions per update.", at_least=1)
    steps_per_update: int = setting(4, "Steps between updates.", at_least=1)
    target_update_interval: int = setting(10_000, "Steps between target copies.", at_least=1)
    n_steps: int = setting(1, "Rewards summed before the target bootstraps.", at_least=1)
    exploration_fraction: float = setting(
        0.1, "Share of the budget over which ε falls from 1.", at_least=1e-6, at_most=1
    )
    exploration_final_eps: float = setting(0.05, "ε after that.", at_least=0, at_most=1)
    gamma: float = setting(0.99, "The discount.", at_least=0, at_most=1)
    environments: int = setting(8, "Games played side by side.", at_least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.environments % self.steps_per_update and self.steps_per_update % self.environments:
            raise SymprobeError("Of environments and steps_per_update, one must divide the other.")
        least = self.environments * (self.n_steps + 4)
        if min(self.learning_starts, self.buffer_size) < least:
            raise SymprobeError(
                f"learning_starts and buffer_size must be at least {least}, so that each "
                "environment has a stack of frames and n_steps more to replay."
            )

    @property
    def idle_steps(self) -> int:
        """After so many steps, it has yet to make an update."""
        return self.learning_starts


@dataclass(frozen=True)
class QuantileLearning(QLearning):
    """QR-DQN."""

    quantiles: int = setting(200, "Quantiles of each action's return.", at_least=1)


@dataclass(frozen=True)
class PolicyGradient(BaseSettings):
    """PPO. Steps are counted over all environments."""

    learning_rate: float = setting(3e-4, "Adam's step size.", at_least=0)
    anneal: bool = setting(False, "Lower the step size linearly to 0 over the budget.")
    rollout: int = setting(2048, "Steps between rounds of updates.", at_least=2)
    batch_size: int = setting(64, "Steps per update.", at_least=2)
    n_epochs: int = setting(10, "Passes over each rollout.", at_least=1)
    gae_lambda: float = setting(0.95, "λ of the advantage estimate.", at_least=0, at_most=1)
    clip_range: float = setting(0.2, "How far the probability ratio may move.", at_least=0)
    ent_coef: float = setting(0.0, "Weight of the entropy bonus.", at_least=0)
    gamma: float = setting(0.99, "The discount.", at_least=0, at_most=1)
    environments: int = setting(8, "Games played side by side.", at_least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rollout % self.environments:
            raise SymprobeError("PPO's rollout must be a multiple of its environments.")

    @property
    def idle_steps(self) -> int:
        return self.rollout - 1


QRDQN_DEFAULTS = QuantileLearning(
    learning_rate=5e-5, exploration_fraction=0.005, exploration_final_eps=0.01
)


@dataclass(frozen=True)
class Play(BaseSettings):
    """How a trained agent is scored, and the states that it is probed on."""

    games: int = setting(10, "Whole games that each agent plays.", at_least=1, at_most=100)
    states: int = setting(
        300,
        "States sampled from them, each with its mirror.",
        at_least=20,
        at_most=MOST_TABULATED_STATES // 2,
    )


class Greys(NamedTuple):
    """An Atari encoder is trained on (pixel − centre) / scale."""

    centre: int = 0
    scale: int = 255


STOCK_GREYS = Greys()
