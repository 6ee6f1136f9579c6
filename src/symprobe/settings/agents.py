"""How a user's agent is read."""

from dataclasses import dataclass

from symprobe.settings.base import PATH, BaseSettings, setting


@dataclass(frozen=True)
class AgentOptions(BaseSettings):
    normalisation: str | None = setting(
        None, "A checkpoint's VecNormalize statistics, as JSON.", in_python=PATH
    )
    reference: str | None = setting(
        None, "A checkpoint whose actions give the policy labels.", in_python=PATH
    )
