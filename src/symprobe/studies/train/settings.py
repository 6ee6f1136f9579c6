"""Settings of `symprobe train`."""

from dataclasses import dataclass

from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.task import TaskOptions
from symprobe.settings.training import AgentSettings


@dataclass(frozen=True)
class TrainSettings(AgentSettings, TaskOptions):
    analysis: AnalysisSettings = AnalysisSettings()
