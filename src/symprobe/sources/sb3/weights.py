"""Move a policy's and an optimiser's numbers to plain arrays and back."""

from collections import defaultdict
from collections.abc import Mapping

import torch
from torch import nn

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
    state: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
    for key, value in arrays.items():
        parameter, name = key.split("/")
        state[int(parameter)][name] = torch.tensor(value)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
