"""A torch module, entered through any of its methods, as a model."""

import copy
import inspect
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.distributions import Distribution

from symprobe.agents.draws import own_draws
from symprobe.sources.functions.callee import (
    Callee,
    Form,
    Pass,
    Review,
    called,
    one_by_one,
    takes_memory,
)
from symprobe.sources.functions.forms import as_array
from symprobe.sources.functions.layout import HALF_TOLERANCE, TOLERANCE, close
from symprobe.sources.functions.model import FunctionModel, function_model
from symprobe.sources.functions.outputs import named_parts
from symprobe.sources.network import Network
from symprobe.sources.torch.fresh import fresh_copy
from symprobe.sources.torch.tracing import Greedy, Trace, submodules, tracing
from symprobe.sources.torch.untouched import TURN, at_rest, device_of, generators_kept, untouched
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError, listing
from symprobe.tasks.examination import Interface

RESETS = ("reset_memory", "reset")


def module_model(network: Network, interface: Interface) -> FunctionModel:
    """`network.agent` is a module, or a method of one."""
    module: Any = network.agent
    method = "__call__"
    if not isinstance(module, nn.Module):
        module, method = module.__self__, module.__name__
    module = getattr(module, "_orig_mod", module)
    if method == "__call__" and not network.call and _forward(module) is None:
        own = [n for n, _ in inspect.getmembers(type(module), inspect.isfunction)]
        own = [name for name in own if not hasattr(nn.Module, name) and name[0] != "_"]
        raise SymprobeError(
            f"{type(module).__name__} has no forward. Pass the method that takes observations, as "
            f"in symprobe.probe(agent.{own[0] if own else 'act'}, ...). It has {listing(own, 12)}."
        )
    plain = method == "__call__" and not (network.call or network.memory)
    if plain and (start := memory_buffers(module, interface.examples[-1])):
        with torch.no_grad():  # on a copy, so that the user's own keeps its memory
            callee = Buffered(copy.deepcopy(module), method, network, start)
        return function_model(callee, network, interface)
    tables = [part.num_embeddings for part in module.modules() if isinstance(part, nn.Embedding)]
    numbered = spaces.Discrete(interface.numbered) if interface.numbered in tables else None
    return function_model(Module(module, method, network), network, interface, numbered)


@dataclass(frozen=True, eq=False)
class Module(Callee):
    module: nn.Module
    method: str
    network: Network

    @property
    def remembers(self) -> bool:
        return self._takes_memory

    @cached_property
    def _takes_memory(self) -> bool:
        if self.network.memory:
            return True
        if self.network.call:
            return takes_memory(self.network.call, position=2)
        entry = _forward(self.module) if self.method == "__call__" else self._entry
        return takes_memory(entry)

    @property
    def tolerance(self) -> float:
        return HALF_TOLERANCE if self._precision.itemsize < 4 else TOLERANCE

    def forms(self, examples: Array) -> Iterator[Form]:
        """Whole numbers stay whole if it looks them up, or if its precision would merge them."""
        types = [torch.promote_types(self._precision, torch.float32), self._precision]
        if np.array_equal(examples, examples.round()):
            looks_up = any(isinstance(part, nn.Embedding) for part in self.module.modules())
            types.insert(0 if looks_up else 1, torch.int64)
        for dtype in dict.fromkeys(types):
            yield partial(torch.tensor, dtype=dtype, device=device_of(self.module))

    def guard(self) -> AbstractContextManager[Any]:
        return untouched(self.module)

    def playing(self) -> AbstractContextManager[Any]:
        return at_rest(self.module)

    def run(self, inputs: Any, count: int, memory: Any, *, layers: bool = True) -> Pass:
        if not layers:
            with Greedy():
                return Pass({}, *self._call(inputs, count, memory))
        with tracing(self.module) as trace:
            outputs, memory = self._call(inputs, count, memory)
        found = {name: layer.values for name, layer in trace.named().items()}
        return Pass(found, outputs, memory)

    def review(self, inputs: Callable[[], Any], count: int) -> Review:
        with tracing(self.module) as trace:
            traced = self._call(inputs(), count, None)[0]
        with Greedy() if trace.sampled else nullcontext():
            plain = self._call(inputs(), count, None)[0]
        for name, output in plain.items():
            if not close(output, traced[name], self.tolerance):
                raise SymprobeError(
                    f"The module's {name} changes when its layers are recorded, so they cannot be "
                    "trusted. Pass a function that returns the layers itself."
                )
        if not self.remembers and (forgetful := self._single_steps(trace, count)):
            raise SymprobeError(
                f"{forgetful[0]!r} is recurrent, and would be read without its memory. Say how it "
                "gets that, as in\n  symprobe.Network(module, call=lambda module, x, memory: "
                "module(x, memory))\nwhere the call returns the new memory last."
            )
        notes = list(self._missing(trace.ran))
        if not trace.sampled:
            return Review(notes)
        with Greedy(contrary=True):
            other = self._call(inputs(), count, None)[0]
        drawn = [name for name in plain if not np.array_equal(plain[name], other[name])]
        return Review(
            [*notes, "The network's random draws were replaced by the likeliest values."], drawn
        )

    def untrained(self, seed: int) -> "Module":
        if not self.network.untrained:
            return replace(self, module=fresh_copy(self.module, seed))
        with generators_kept(seed), TURN, own_draws(seed):
            made = self.network.untrained(seed)
        return replace(self, module=getattr(made, "__self__", made).to(device_of(self.module)))

    @property
    def _entry(self) -> Callable[..., Any]:
        call = self.network.call
        return partial(call, self.module) if call else getattr(self.module, self.method)

    @property
    def _precision(self) -> torch.dtype:
        real = (p.dtype for p in self.module.parameters() if p.is_floating_point())
        return next(real, torch.float32)

    def _call(self, inputs: Any, count: int, memory: Any) -> tuple[dict[str, Array], Any]:
        if self.remembers:
            result, memory = called(self._entry, inputs, count, memory, self.network)
        else:
            result = self._entry(inputs)
        return self._arrays(result), memory

    def _arrays(self, result: Any) -> dict[str, Array]:
        outputs = {}
        for name, part in named_parts(result):
            if isinstance(part, Distribution):
                outputs["actions"] = as_array(_likeliest(part))
            elif isinstance(part, Tensor | np.ndarray):
                outputs[name] = as_array(part)
        return outputs

    def _single_steps(self, trace: Trace, count: int) -> list[str]:
        """The RNNs that took one step, and so made no pass over a sequence in the observation."""
        parts, outputs = dict(submodules(self.module)), Counter[str]()
        for layer in trace.layers:
            if layer.kind == "rnn":
                outputs[layer.path] += layer.values.size
        widths = {path: getattr(parts[path], "hidden_size", 0) for path in outputs}
        return [path for path, size in outputs.items() if size == count * widths[path]]

    def _missing(self, ran: set[str]) -> Iterator[str]:
        """The outermost submodules with parameters that gave no layer."""
        scripted: list[str] = []
        idle: list[str] = []
        covered: list[str] = []
        for path, part in submodules(self.module):
            if any(_within(path, outer) for outer in covered):
                continue
            if isinstance(part, torch.jit.ScriptModule):
                scripted.append(path)
            elif list(part.parameters()) and not any(_within(name, path) for name in ran | {""}):
                idle.append(path)
            elif not isinstance(part, nn.MultiheadAttention):  # it applies its child's weights
                continue
            covered.append(path)
        if scripted:
            yield (
                f"The layers inside {listing(path or 'the module' for path in scripted)} are "
                "missing, as TorchScript hides them. Pass it as it was before scripting or tracing."
            )
        if idle and not isinstance(self.module, torch.fx.GraphModule):  # which may inline them
            yield (
                f"The submodules {listing(idle)} were never called, and so are missing. To read "
                "them, use symprobe.Network(module, call=lambda module, x: ...)."
            )


@dataclass(frozen=True, eq=False)
class Buffered(Module):
    """A TorchScript module that keeps its memory in buffers, as exported walking policies do.

    Each episode has buffers of its own, which are put into the module for its step.
    """

    start: Mapping[str, Tensor]

    @property
    def remembers(self) -> bool:
        return True

    def run(self, inputs: Any, count: int, memory: Any, *, layers: bool = True) -> Pass:
        return one_by_one(partial(self._row, layers=layers), inputs, memory)

    def review(self, inputs: Callable[[], Any], count: int) -> Review:
        note = (
            f"Its buffers {listing(self.start)} were read as its memory, and as its layers. "
            "TorchScript hides the others; an ONNX export shows them."
        )
        return Review([note])

    def _row(self, row: Tensor, memory: Mapping[str, Tensor] | None, layers: bool) -> Pass:
        for name, value in (memory or self.start).items():
            self._buffer(name).copy_(value)
        outputs = self._arrays(self.module(row))
        after = {name: self._buffer(name).clone() for name in self.start}
        found = {n: as_array(b) for n, b in after.items() if layers and b.is_floating_point()}
        return Pass(found, outputs, after)

    def _buffer(self, name: str) -> Any:
        owner: Any = self.module
        for part in name.split("."):
            owner = getattr(owner, part)
        return owner


def memory_buffers(module: nn.Module, example: Array) -> dict[str, Tensor]:
    """Those that a step changes, each as an episode begins: after the module's reset, or at 0."""
    if not isinstance(module, torch.jit.ScriptModule) or not list(module.buffers()):
        return {}
    with torch.no_grad():
        own, changed = copy.deepcopy(module), set[str]()
        own.train(False)
        for step in example, example + 1:  # the memory may have settled for one of them
            before = {name: buffer.clone() for name, buffer in own.named_buffers()}
            like = next((p for p in own.parameters() if p.is_floating_point()), torch.zeros(0))
            with suppress(RuntimeError, torch.jit.Error):  # which a later call explains
                own(like.new_tensor(step[None]))
            changed |= {name for name, now in own.named_buffers() if not now.equal(before[name])}
        start = {name: buffer.zero_() for name, buffer in own.named_buffers() if name in changed}
        for reset in (getattr(own, name) for name in RESETS if hasattr(own, name)):
            with suppress(RuntimeError):  # it takes arguments
                reset()
        return {name: now.clone() for name, now in own.named_buffers() if name in start}


def _within(path: str, outer: str) -> bool:
    return not outer or f"{path}.".startswith(f"{outer}.")


def _forward(module: nn.Module) -> Any:
    missing = getattr(module.forward, "__func__", None) is nn.Module.forward
    return None if missing else module.forward


def _likeliest(distribution: Distribution) -> Tensor:
    if isinstance(distribution, torch.distributions.TransformedDistribution):
        value = _likeliest(distribution.base_dist)
        for transform in distribution.transforms:
            value = transform(value)
        return value
    return distribution.mode
