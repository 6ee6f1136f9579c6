"""How a user's tables and recordings are read."""

from dataclasses import dataclass

from symprobe.settings.base import BaseSettings
from symprobe.settings.recording import RecordingSettings


@dataclass(frozen=True)
class DataOptions(BaseSettings):
    recording: RecordingSettings = RecordingSettings()
