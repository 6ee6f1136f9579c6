"""Options of a finite task, and the settings of the commands that take nothing but a task."""

from dataclasses import dataclass
from typing import Any, Literal

from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.base import BaseSettings, setting
from symprobe.settings.training import Agent


@dataclass(frozen=True)
class TaskOptions(BaseSettings):
    discount: float | None = setting(None, "The task's discount. Default: 0.99.", at_least=0)
    slip: float = setting(0.0, "Chance that a move in a maze goes sideways.", at_least=0, at_most=1)
    starts: tuple[str, ...] = setting((), "States that episodes start in. Default: all.")
    observations: str | None = setting(None, "A table of what agents see in each state.")

    def task_options(self) -> dict[str, Any]:
        """As arguments of `load_task`."""
        options = {"discount": self.discount, "slip": self.slip, "observations": self.observations}
        return {**options, "starts": self.starts or None}


@dataclass(frozen=True)
class ReduceSettings(TaskOptions):
    notion: Literal["homomorphism", "bisimulation", "orbits"] = setting(
        "homomorphism", "bisimulation keeps action names; orbits needs --generators."
    )
    tolerance: float = setting(0.0, "Merge states that differ by at most this.", at_least=0)


@dataclass(frozen=True)
class CheckSettings(TaskOptions):
    control: tuple[str, ...] = setting((), "Columns of --states to control for instead of test.")
    units: int = setting(100, "Units that you will have.", at_least=2, at_most=10_000)
    replicates: int = setting(1, "Seeds or animals that you will pool.", at_least=1, at_most=100)
    draws: int = setting(10, "Simulated codes of each kind.", at_least=1, at_most=10_000)
    seed: int = setting(0, "Seed of the simulations.", at_least=0)


@dataclass(frozen=True)
class TrainSettings(Agent, TaskOptions):
    analysis: AnalysisSettings = AnalysisSettings()
