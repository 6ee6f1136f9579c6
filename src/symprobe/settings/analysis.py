"""What to measure in a representation."""

from dataclasses import dataclass
from typing import Literal

from symprobe.settings.base import BaseSettings, setting

Measure = Literal["cosine", "correlation", "euclidean", "cka", "information", "equivariance"]
MAX_STATES = 4096


@dataclass(frozen=True)
class DesignOptions(BaseSettings):
    conditions: bool = setting(
        False, "The states are fixed experimental conditions, with no layout."
    )


@dataclass(frozen=True)
class AnalysisSettings(DesignOptions):
    measures: tuple[Measure, ...] = setting(("cosine",), "What `similarity` holds; a row for each.")
    relations: tuple[str, ...] = setting((), "Test only these. The others remain controls.")
    max_states: int = setting(
        MAX_STATES, "Larger sets of states are sampled.", at_least=10, at_most=MAX_STATES
    )
    seed: int = setting(0, "Seed of that sample, and of folds and shuffles.", at_least=0)
