"""A user's network or checkpoint, shown the states of a domain."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import nn

from symprobe.settings.probe import ProbeSettings
from symprobe.sources.examined import FRESH, examined_source
from symprobe.sources.source import Source
from symprobe.sources.torch.module import TorchModel
from symprobe.support.extras import require
from symprobe.tasks.domain import Domain
from symprobe.tasks.model import Model


def read_agent(agent: Any, name: str, domain: Domain, settings: ProbeSettings) -> Sequence[Source]:
    """`agent` is the path of a Stable-Baselines3 .zip, such an agent, or a torch module."""
    model = load_model(agent, name, domain, settings)
    reference = None
    if settings.reference:
        reference = load_model(Path(settings.reference), settings.reference, domain, settings)
    examination, untrained = domain.examine(model, reference), model.untrained()
    if untrained:
        examination = replace(examination, notes=[FRESH, *examination.notes])
    return [examined_source(examination, untrained, name)]


def load_model(agent: Any, name: str, domain: Domain, settings: ProbeSettings) -> Model:
    if isinstance(agent, nn.Module) and not hasattr(agent, "obs_to_tensor"):
        return TorchModel(agent, getattr(domain.action_space, "n", None))
    require("sb3")
    from symprobe.sources.sb3.checkpoint import Checkpoint
    from symprobe.sources.sb3.live import live_model

    if isinstance(agent, Path):
        return Checkpoint(agent).model(settings.normalisation, domain)
    return live_model(agent, name, settings.normalisation, domain)
