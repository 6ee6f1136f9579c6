"""What runs a user's network: NumPy or any other library, torch, or onnxruntime."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import dropwhile
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from symprobe.sources.functions.arrays import as_array
from symprobe.sources.functions.batch_axes import TOLERANCE
from symprobe.sources.functions.outputs import named_parts
from symprobe.sources.network import Network
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError
from symprobe.support.remarks import Remark

MEMORY_NAMES = ("memory", "state", "hidden", "carry", "h", "hx", "hxs", "h0", "hc")
NO_COPY = Remark(
    "A function has no untrained copy to be compared with. Give it one with "
    "symprobe.Network(function, untrained=lambda seed: ...)."
)
Converter: TypeAlias = Callable[[Array], Any]  # from observations to what a network takes


class ForwardPass(NamedTuple):
    """One call on a batch."""

    layers: dict[str, Array]
    outputs: dict[str, Array]
    memory: Any = None


class Review(NamedTuple):
    """`drawn` names the outputs that depend on a random draw, if the network makes any."""

    notes: Sequence[str] = ()
    drawn: Collection[str] | None = None


class Runtime(ABC):
    """
    Attributes:
        tolerance: The share of a layer's largest value by which rounding may change it.
    """

    remembers = False
    tolerance = TOLERANCE

    def output_names(self, count: int) -> Sequence[str]:
        """Of the coordinates of an output that has this many, where they are known."""
        return ()

    def guard(self) -> AbstractContextManager[Any]:
        """All calls are made inside it."""
        return nullcontext()

    def playing(self) -> AbstractContextManager[Any]:
        """As `Model.playing`: the part of the guard that can stay up while an environment steps."""
        return nullcontext()

    @abstractmethod
    def converters(self, examples: Array) -> Iterable[Converter]:
        """The ways to hand it observations. The first that it accepts is used."""

    @abstractmethod
    def run(self, inputs: Any, count: int, memory: Any, *, layers: bool = True) -> ForwardPass: ...

    @abstractmethod
    def review(self, inputs: Callable[[], Any], count: int) -> Review:
        """Check the reading further, and say what it leaves out."""

    @abstractmethod
    def untrained(self, seed: int) -> "Runtime | None": ...


class PlainFunction(Runtime):
    def __init__(self, function: Callable[..., Any], network: Network) -> None:
        self.function, self.network = function, network
        self.remembers = takes_memory(function, network)

    def converters(self, examples: Array) -> Iterator[Converter]:
        yield np.array
        if np.array_equal(examples, examples.round()):
            yield partial(np.array, dtype=np.int64)

    def run(self, inputs: Any, count: int, memory: Any, *, layers: bool = True) -> ForwardPass:
        result, memory = self._call(inputs, count, memory)
        arrays = {name: as_array(part) for name, part in named_parts(result)}
        return ForwardPass(
            {}, {name: a for name, a in arrays.items() if a.dtype.kind in "biuf"}, memory
        )

    def review(self, inputs: Callable[[], Any], count: int) -> Review:
        return Review([] if self.network.untrained else [NO_COPY])

    def untrained(self, seed: int) -> "PlainFunction | None":
        make = self.network.untrained
        return PlainFunction(make(seed), self.network) if make else None

    def _call(self, inputs: Any, count: int, memory: Any) -> tuple[Any, Any]:
        """What the function returns, and its new memory, which comes last."""
        if not self.remembers:
            return self.function(inputs), None
        if memory is None and self.network.memory:
            memory = self.network.memory(count)
        result = self.function(inputs, memory)
        if not isinstance(result, tuple) or len(result) < 2:
            raise SymprobeError(
                "A network that takes a memory must return a tuple that ends with it."
            )
        return result[0] if len(result) == 2 else result[:-1], result[-1]


def takes_memory(function: Callable[..., Any], network: Network) -> bool:
    """Whether it was given one, or its argument after the observations is named like one."""
    if network.memory:
        return True
    try:
        names = list(inspect.signature(getattr(function, "forward", function)).parameters)
    except ValueError:  # compiled code need not have a signature
        return False
    return len(names) > 1 and any(word in MEMORY_NAMES for word in names[1].split("_"))


def one_by_one(run: Callable[[Any, Any], ForwardPass], inputs: Any, memories: Any) -> ForwardPass:
    """For a network that takes a batch of one. Each row has a memory of its own."""
    memories = memories or [None] * len(inputs)
    passes = [run(inputs[row : row + 1], memory) for row, memory in enumerate(memories)]

    def stacked(parts: Sequence[dict[str, Array]]) -> dict[str, Array]:
        arrays = {name: np.array([part[name] for part in parts]) for name in parts[0]}
        return {
            name: array.reshape(len(array), *dropwhile(lambda size: size == 1, array.shape[1:]))
            for name, array in arrays.items()
        }

    layers, outputs, later = zip(*passes, strict=True)
    return ForwardPass(stacked(layers), stacked(outputs), later)
