"""Settings of `symprobe probe`."""

from dataclasses import dataclass

from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.base import setting
from symprobe.settings.recording import RecordingSettings
from symprobe.settings.task import TaskOptions


@dataclass(frozen=True)
class ProbeSettings(TaskOptions, AnalysisSettings):
    layers: tuple[str, ...] = setting((), "Analyse only these layers.")
    control: tuple[str, ...] = setting((), "Columns of --states to control for instead of test.")
    replicates: bool = setting(False, "Pool the sources, as seeds or animals of one kind.")
    normalisation: str | None = setting(None, "A checkpoint's VecNormalize statistics, as JSON.")
    reference: str | None = setting(None, "A checkpoint whose actions give the policy labels.")
    recording: RecordingSettings = RecordingSettings()
