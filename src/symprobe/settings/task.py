"""Options of a finite task, and the settings of `symprobe reduce`."""

from dataclasses import dataclass
from typing import Literal

from symprobe.settings.base import BaseSettings, setting


@dataclass(frozen=True)
class TaskOptions(BaseSettings):
    discount: float | None = setting(None, "The task's discount. Default: 0.99.", at_least=0)
    slip: float = setting(0.0, "Chance that a move in a maze goes sideways.", at_least=0, at_most=1)
    starts: tuple[str, ...] = setting((), "States that episodes start in. Default: all.")
    observations: str | None = setting(
        None, "A table of what agents see in each state.", in_python="Observations | None"
    )


@dataclass(frozen=True)
class DomainOptions(TaskOptions):
    control: tuple[str, ...] = setting((), "Columns of --states to control for instead of test.")


@dataclass(frozen=True)
class ReduceSettings(TaskOptions):
    notion: Literal["homomorphism", "bisimulation", "orbits"] = setting(
        "homomorphism", "bisimulation keeps action names; orbits needs --generators."
    )
    tolerance: float = setting(0.0, "Merge states that differ by at most this.", at_least=0)
