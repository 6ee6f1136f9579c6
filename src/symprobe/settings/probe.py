"""Settings of `symprobe probe`."""

from dataclasses import dataclass

from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.base import setting


@dataclass(frozen=True)
class ProbeSettings(AnalysisSettings):
    layers: tuple[str, ...] = setting((), "Analyse only these layers.")
    control: tuple[str, ...] = setting((), "Columns of --states to control for instead of test.")
    replicates: bool = setting(False, "Pool the sources, as seeds or animals of one kind.")
    discount: float = setting(0.99, "The task's discount.", at_least=0, at_most=1)
