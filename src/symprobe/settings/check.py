"""Settings of `symprobe check`."""

from dataclasses import dataclass

from symprobe.settings.analysis import DesignOptions
from symprobe.settings.base import setting
from symprobe.settings.task import DomainOptions

REFERENCE_EFFECT = 0.2  # the power table says how often this one is found


@dataclass(frozen=True)
class CheckSettings(DesignOptions, DomainOptions):
    units: int = setting(100, "Units that you will have.", at_least=2, at_most=10_000)
    replicates: int = setting(1, "Seeds or animals that you will pool.", at_least=1, at_most=100)
    draws: int = setting(10, "Simulated codes of each kind.", at_least=1, at_most=10_000)
    seed: int = setting(0, "Seed of the simulations.", at_least=0)
