"""Settings of `symprobe probe`."""

from dataclasses import dataclass

from symprobe.settings.agents import AgentOptions
from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.base import setting
from symprobe.settings.data import DataOptions, LanguageOptions
from symprobe.settings.task import DomainOptions, SampleOptions


@dataclass(frozen=True)
class ProbeSettings(
    LanguageOptions, DataOptions, AgentOptions, SampleOptions, DomainOptions, AnalysisSettings
):
    device: str = setting(
        "cpu", "Where networks run: cpu, mps, cuda:N, or cuda, which for --model is all GPUs."
    )
    layers: tuple[str, ...] = setting((), "Analyse only these layers.")
    replicates: bool = setting(False, "Pool the sources, as seeds or animals of one kind.")
