"""A torch module, entered through any of its methods, as a model."""

import copy
import inspect
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.distributions import Distribution

from symprobe.agents.draws import own_draws
from symprobe.sources.functions.arrays import as_array
from symprobe.sources.functions.batch_axes import HALF_TOLERANCE, TOLERANCE, close
from symprobe.sources.functions.model import FunctionModel
from symprobe.sources.functions.outputs import named_parts
from symprobe.sources.functions.runtime import (
    Converter,
    ForwardPass,
    PlainFunction,
    Review,
    one_by_one,
)
from symprobe.sources.network import Network
from symprobe.sources.torch.copies import copy_on, on_device, untrained_copy
from symprobe.sources.torch.isolation import TURN, at_rest, device_of, isolated
from symprobe.sources.torch.tracing import Greedy, Trace, is_within, submodules, tracing
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.remarks import Remark
from symprobe.tasks.examination import Interface

RESETS = ("reset_memory", "reset")
GREEDY = Remark("The network's random draws were replaced by the likeliest values.")


def module_model(network: Network, interface: Interface, device: str) -> FunctionModel:
    """`network.agent` is a module, or a method of one."""
    module: Any = network.agent
    method = ""
    if not isinstance(module, nn.Module):
        module, method = module.__self__, module.__name__
    module = on_device(getattr(module, "_orig_mod", module), device)
    is_called = not (method or network.call)
    if is_called and getattr(module.forward, "__func__", None) is nn.Module.forward:
        own = [n for n, _ in inspect.getmembers(type(module), inspect.isfunction)]
        own = [name for name in own if not hasattr(nn.Module, name) and name[0] != "_"]
        raise SymprobeError(
            f"{type(module).__name__} has no forward. Pass the method that takes observations, as "
            f"in symprobe.probe(agent.{own[0] if own else 'act'}, ...). It has {listing(own, 12)}."
        )
    if is_called and not network.memory and (start := _memory(module, interface.examples[-1])):
        copied = copy_on(module, str(device_of(module)))  # so that the user's own keeps its memory
        return FunctionModel(BufferedModule(copied, network, start), network, interface)
    tables = [part.num_embeddings for part in module.modules() if isinstance(part, nn.Embedding)]
    numbered = spaces.Discrete(interface.numbered) if interface.numbered in tables else None
    return FunctionModel(TorchModule(module, network, method), network, interface, numbered)


class TorchModule(PlainFunction):
    """A function whose layers can be traced. It is the module's `method`, if that is named."""

    def __init__(self, module: nn.Module, network: Network, method: str = "") -> None:
        self.module, self.method = module, method
        entry = getattr(module, method) if method else module
        super().__init__(partial(network.call, module) if network.call else entry, network)
        real = (own.dtype for own in module.parameters() if own.is_floating_point())
        self._precision = next(real, torch.float32)
        self.tolerance = HALF_TOLERANCE if self._precision.itemsize < 4 else TOLERANCE

    def converters(self, examples: Array) -> Iterator[Converter]:
        """Whole numbers stay whole if it looks them up, or if its precision would merge them."""
        types = [torch.promote_types(self._precision, torch.float32), self._precision]
        if np.array_equal(examples, examples.round()):
            looks_up = any(isinstance(part, nn.Embedding) for part in self.module.modules())
            types.insert(0 if looks_up else 1, torch.int64)
        for dtype in dict.fromkeys(types):
            yield partial(torch.tensor, dtype=dtype, device=device_of(self.module))

    def guard(self) -> AbstractContextManager[Any]:
        return isolated(self.module)

    def playing(self) -> AbstractContextManager[Any]:
        return at_rest(self.module)

    def run(self, inputs: Any, count: int, memory: Any, *, layers: bool = True) -> ForwardPass:
        if not layers:
            with Greedy():
                return ForwardPass({}, *self._outputs(inputs, count, memory))
        with tracing(self.module) as trace:
            outputs, memory = self._outputs(inputs, count, memory)
        found = {name: layer.values for name, layer in trace.named().items()}
        return ForwardPass(found, outputs, memory)

    def review(self, inputs: Callable[[], Any], count: int) -> Review:
        with tracing(self.module) as trace:
            traced = self._outputs(inputs(), count, None)[0]
        with Greedy() if trace.sampled else nullcontext():
            plain = self._outputs(inputs(), count, None)[0]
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
            other = self._outputs(inputs(), count, None)[0]
        drawn = [name for name in plain if not np.array_equal(plain[name], other[name])]
        return Review([*notes, GREEDY], drawn)

    def untrained(self, seed: int) -> "TorchModule":
        if not self.network.untrained:
            return self._around(untrained_copy(self.module, seed))
        with TURN, own_draws(seed):
            made = self.network.untrained(seed)
        return self._around(getattr(made, "__self__", made).to(device_of(self.module)))

    def _around(self, module: nn.Module) -> "TorchModule":
        return TorchModule(module, self.network, self.method)

    def _outputs(self, inputs: Any, count: int, memory: Any) -> tuple[dict[str, Array], Any]:
        result, memory = self._call(inputs, count, memory)
        return _arrays(result), memory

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
            if is_within(path, *covered):
                continue
            if isinstance(part, torch.jit.ScriptModule):
                scripted.append(path)
            elif list(part.parameters()) and not any(is_within(name, path) for name in ran | {""}):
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


class BufferedModule(TorchModule):
    """A TorchScript module that keeps its memory in buffers, as exported walking policies do.

    Each episode has buffers of its own, which are put into the module for its step.
    """

    def __init__(self, module: nn.Module, network: Network, start: Mapping[str, Tensor]) -> None:
        super().__init__(module, network)
        self.start, self.remembers = start, True

    def run(self, inputs: Any, count: int, memory: Any, *, layers: bool = True) -> ForwardPass:
        return one_by_one(partial(self._row, layers=layers), inputs, memory)

    def review(self, inputs: Callable[[], Any], count: int) -> Review:
        read = f"Its buffers {listing(self.start)} were read as its memory, and as its layers."
        return Review([f"{read} TorchScript hides the others; an ONNX export shows them."])

    def _around(self, module: nn.Module) -> TorchModule:
        return BufferedModule(module, self.network, self.start)

    def _row(self, row: Tensor, memory: Mapping[str, Tensor] | None, layers: bool) -> ForwardPass:
        for name, value in (memory or self.start).items():
            attrgetter(name)(self.module).copy_(value)
        outputs = _arrays(self.module(row))
        after = {name: attrgetter(name)(self.module).clone() for name in self.start}
        found = {n: as_array(b) for n, b in after.items() if layers and b.is_floating_point()}
        return ForwardPass(found, outputs, after)


def _memory(module: nn.Module, example: Array) -> dict[str, Tensor]:
    """The buffers that a step changes, as an episode begins: after the module's reset, or at 0."""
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


def _arrays(result: Any) -> dict[str, Array]:
    outputs = {}
    for name, part in named_parts(result):
        if isinstance(part, Distribution):
            outputs["actions"] = as_array(_likeliest(part))
        elif isinstance(part, Tensor | np.ndarray):
            outputs[name] = as_array(part)
    return outputs


def _likeliest(distribution: Distribution) -> Tensor:
    if isinstance(distribution, torch.distributions.TransformedDistribution):
        value = _likeliest(distribution.base_dist)
        for transform in distribution.transforms:
            value = transform(value)
        return value
    return distribution.mode
