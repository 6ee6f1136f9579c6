"""Functions and torch modules, averaged."""

import copy
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from torch import Tensor, nn

from symprobe.sources.averaging.branches import Branches
from symprobe.sources.functions.model import FunctionModel
from symprobe.sources.functions.outputs import named_parts
from symprobe.sources.network import Network
from symprobe.sources.torch.module import BufferedModule
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError


class Memories(tuple[Any, ...]):
    """One for each branch. Any other memory that is passed in is given to all of them."""


class AveragedFunction:
    """Called as the original is. `acting` names the output that holds the actions."""

    def __init__(self, network: Network, model: FunctionModel, branches: Branches) -> None:
        self.branches, self.acting, self.call = branches, str(model.roles.actions), network.call
        self.remembers = model.remembers and not isinstance(model.runtime, BufferedModule)
        self.copies = [_copied(network.agent) for _ in range(len(branches))]

    def __call__(self, observations: Any, *others: Any, **named: Any) -> Any:
        if not isinstance(observations, np.ndarray | Tensor):
            observations = np.asarray(observations)
        results = []
        for element, own in enumerate(self.copies):
            arguments = self.branches.inward.image(element, observations), *others
            arguments = tuple(_share(given, element) for given in arguments)
            keywords = {name: _share(given, element) for name, given in named.items()}
            result = self.call(own, *arguments) if self.call else own(*arguments, **keywords)
            results.append(result)
        rows = prod(observations.shape) // prod(self.branches.inward.shape)
        if not self.remembers:
            return self._merged(results, rows)
        outputs = [own[0] if len(own) == 2 else own[:-1] for own in results]
        merged, memories = self._merged(outputs, rows), Memories(own[-1] for own in results)
        return (merged, memories) if len(results[0]) == 2 else (*merged, memories)

    def __getattr__(self, name: str) -> Any:
        """Such as `reset` or `reset_memory`, which must reach every branch."""
        if not name.startswith("reset"):
            raise AttributeError(name)
        resets = [getattr(getattr(own, "__self__", own), name) for own in self.copies]
        return lambda *arguments, **named: [own(*arguments, **named) for own in resets][0]  # noqa: RUF015

    def _merged(self, results: Sequence[Any], rows: int) -> Any:
        means = {}
        if self.acting not in dict(named_parts(results[0])):
            raise SymprobeError("A distribution cannot be averaged. Have the model give its mean.")
        for parts in zip(*map(named_parts, results), strict=True):
            name, first = parts[0]
            arrays = [own if isinstance(own, Tensor) else np.asarray(own) for _, own in parts]
            if "float" not in str(arrays[0].dtype):
                continue
            if back := self.branches.back(name, prod(arrays[0].shape) // rows, name == self.acting):
                means[id(first)] = sum(map(back.image, range(len(back)), arrays)) / len(back)
        return _with(results[0], means)


class AveragedModule(nn.Module):
    """Its `branches` are copies of the original, each with its own buffers."""

    def __init__(self, averaged: AveragedFunction) -> None:
        super().__init__()
        self.averaged, self.branches = averaged, nn.ModuleList(averaged.copies)
        self.training = self.branches[0].training

    def forward(self, observations: Any, *others: Any, **named: Any) -> Any:
        return self.averaged(observations, *others, **named)

    def __getattr__(self, name: str) -> Any:
        is_reset = name.startswith("reset")
        return getattr(self.averaged, name) if is_reset else super().__getattr__(name)


def averaged_callable(
    network: Network, model: FunctionModel, branches: Branches, examples: Array
) -> Callable[..., Any]:
    """It begins with the memory of a new episode, whatever the original held."""
    trial, averaged = (AveragedFunction(network, model, branches) for _ in "ab")
    start = model.runtime.start if isinstance(model.runtime, BufferedModule) else {}
    rows = examples[: 1 if start else 2]
    memory = [network.memory(len(rows)) if network.memory else None] * trial.remembers
    with model.guard():  # so that what cannot be averaged is refused now
        trial(model.convert(rows), *memory)
    for own in averaged.copies if start else ():
        for name, buffer in own.named_buffers():
            buffer.data = start.get(name, buffer).detach().clone()
    return AveragedModule(averaged) if isinstance(network.agent, nn.Module) else averaged


def _copied(agent: Any) -> Any:
    """A function is its own copy. So is an object that cannot be copied, such as a session."""
    with suppress(TypeError):
        return copy.deepcopy(agent)
    return agent


def _share(argument: Any, element: int) -> Any:
    return argument[element] if isinstance(argument, Memories) else argument


def _with(result: Any, new: Mapping[int, Any]) -> Any:
    """The same nest of tuples and dicts, with some of its parts replaced."""
    if id(result) in new:
        return new[id(result)]
    if isinstance(result, Mapping):
        return {key: _with(part, new) for key, part in result.items()}
    if isinstance(result, tuple | list):
        return getattr(result, "_make", type(result))(_with(part, new) for part in result)
    if hasattr(result, "__dataclass_fields__"):
        return replace(result, **_with(vars(result), new))
    return result
