"""Move a policy's and an optimiser's numbers to plain arrays and back."""

from collections import defaultdict
from collections.abc import Mapping

import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from symprobe.atari.settings import Greys
from symprobe.support.arrays import Array


def to_arrays(module: nn.Module) -> dict[str, Array]:
    return {name: value.cpu().numpy().copy() for name, value in module.state_dict().items()}


def load_arrays(module: nn.Module, arrays: Mapping[str, Array]) -> None:
    module.load_state_dict({name: torch.tensor(value) for name, value in arrays.items()})


def under(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The arrays whose names start with `prefix`, named by the rest."""
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def optimiser_arrays(optimiser: torch.optim.Optimizer) -> dict[str, Array]:
    return {
        f"{parameter}/{name}": value.cpu().numpy()
        for parameter, state in optimiser.state_dict()["state"].items()
        for name, value in state.items()
    }


def load_optimiser(optimiser: torch.optim.Optimizer, arrays: Mapping[str, Array]) -> None:
    """Moments are stored by rows. The fused Adam needs them laid out as their weights are."""
    state: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
    for key, value in arrays.items():
        number, name = key.split("/")
        weight, stored = optimiser.param_groups[0]["params"][int(number)], torch.tensor(value)
        state[int(number)][name] = torch.empty_like(weight).copy_(stored) if value.ndim else stored
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})


def carry_encoder(source: Mapping[str, Array], policy: nn.Module) -> None:
    """Copy the source policy's convolutions and hidden layer. The heads stay as they are.

    A target network gets the source's online encoder too, so that it starts as a true copy.
    """
    online = min(name for name in source if "features_extractor." in name and "target" not in name)
    owner, extractor, _ = online.partition("features_extractor.")
    for module in policy.modules():
        if isinstance(module, BaseFeaturesExtractor):
            load_arrays(module, under(owner + extractor, source))


def regreyed(policy: Mapping[str, Array], old: Greys, new: Greys) -> dict[str, Array]:
    """The weights that give the same outputs when pixels are shown as `new` and not as `old`."""
    changed = dict(policy)
    for name in (name for name in policy if old != new and name.endswith(".cnn.0.weight")):
        per_grey, bias = policy[name] / old.scale, name.removesuffix("weight") + "bias"
        changed[name] = per_grey * new.scale
        changed[bias] = policy[bias] + (new.centre - old.centre) * per_grey.sum(axis=(1, 2, 3))
    return changed
