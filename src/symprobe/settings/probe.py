"""Settings of `symprobe probe`."""

from dataclasses import dataclass

from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.base import PATH, BaseSettings, setting
from symprobe.settings.data import DataOptions, LanguageOptions
from symprobe.settings.task import DomainOptions, SampleOptions


@dataclass(frozen=True)
class AgentOptions(BaseSettings):
    """How a user's agent is read."""

    normalisation: str | None = setting(
        None,
        "VecNormalize's statistics (.pkl or .json), or none. By source: a=a.pkl,b=none. "
        "Default: those beside the agent.",
        in_python=PATH,
    )
    reference: str | None = setting(
        None, "A checkpoint whose actions give the policy labels.", in_python=PATH
    )
    episodes: int = setting(10, "How many an agent is scored on in an environment.", at_least=1)
    masks: bool | None = setting(
        None, "Give MaskablePPO masks: if a finite task has none, against moves that go nowhere."
    )


@dataclass(frozen=True)
class ProbeSettings(
    LanguageOptions, DataOptions, AgentOptions, SampleOptions, DomainOptions, AnalysisSettings
):
    device: str = setting(
        "cpu", "Where networks run: cpu, mps, cuda:N, or cuda, which for --model is all GPUs."
    )
    layers: tuple[str, ...] = setting((), "Analyse only these layers.")
    replicates: bool = setting(False, "Pool the sources, as seeds or animals of one kind.")
