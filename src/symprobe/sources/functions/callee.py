"""How a user's function or module is called."""

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import dropwhile
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from symprobe.sources.functions.forms import as_array
from symprobe.sources.functions.layout import TOLERANCE
from symprobe.sources.functions.outputs import named_parts
from symprobe.sources.network import Network
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError

MEMORY_NAMES = ("memory", "state", "hidden", "carry", "h", "hx", "hxs", "h0", "hc")
Form: TypeAlias = Callable[[Array], Any]


class Pass(NamedTuple):
    """One call on a batch."""

    layers: dict[str, Array]
    outputs: dict[str, Array]
    memory: Any = None


class Review(NamedTuple):
    """`drawn` names the outputs that depend on a random draw, if the network makes any."""

    notes: Sequence[str] = ()
    drawn: Collection[str] | None = None


class Callee(Protocol):
    """What differs between a plain function and a torch module."""

    @property
    def remembers(self) -> bool: ...

    @property
    def tolerance(self) -> float:
        return TOLERANCE

    def output_names(self, count: int) -> Sequence[str]:
        """Of the coordinates of an output that has this many, where they are known."""
        return ()

    def forms(self, examples: Array) -> Iterable[Form]:
        """The ways to hand it observations. The first that it accepts is used."""

    def run(self, inputs: Any, count: int, memory: Any, *, layers: bool = True) -> Pass: ...

    def guard(self) -> AbstractContextManager[Any]:
        """All calls are made inside it."""
        return nullcontext()

    def playing(self) -> AbstractContextManager[Any]:
        """As `Model.playing`: the part of the guard that can stay up while an environment steps."""
        return nullcontext()

    def review(self, inputs: Callable[[], Any], count: int) -> Review:
        """Check the reading further, and say what it leaves out."""

    def untrained(self, seed: int) -> "Callee | None": ...


def takes_memory(function: Callable[..., Any], position: int = 1) -> bool:
    """Whether its argument after the observations is named like a recurrent state."""
    try:
        names = list(inspect.signature(function).parameters)
    except ValueError:  # compiled code need not have a signature
        return False
    return len(names) > position and any(w in MEMORY_NAMES for w in names[position].split("_"))


def called(
    function: Callable[..., Any], inputs: Any, count: int, memory: Any, network: Network
) -> tuple[Any, Any]:
    """What a function with a memory returns, and its new memory, which comes last."""
    if memory is None and network.memory:
        memory = network.memory(count)
    result = function(inputs, memory)
    if not isinstance(result, tuple) or len(result) < 2:
        raise SymprobeError("A network that takes a memory must return a tuple that ends with it.")
    return result[0] if len(result) == 2 else result[:-1], result[-1]


def one_by_one(run: Callable[[Any, Any], Pass], inputs: Any, memories: Any) -> Pass:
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
    return Pass(stacked(layers), stacked(outputs), later)


@dataclass(frozen=True, eq=False)
class PlainFunction(Callee):
    function: Callable[..., Any]
    network: Network

    @property
    def remembers(self) -> bool:
        return self.network.memory is not None or takes_memory(self.function)

    def forms(self, examples: Array) -> Iterator[Form]:
        yield np.array
        if np.array_equal(examples, examples.round()):
            yield partial(np.array, dtype=np.int64)

    def run(self, inputs: Any, count: int, memory: Any, *, layers: bool = True) -> Pass:
        if self.remembers:
            result, memory = called(self.function, inputs, count, memory, self.network)
        else:
            result = self.function(inputs)
        arrays = {name: as_array(part) for name, part in named_parts(result)}
        return Pass({}, {name: a for name, a in arrays.items() if a.dtype.kind in "biuf"}, memory)

    def review(self, inputs: Callable[[], Any], count: int) -> Review:
        note = (
            "A function has no untrained copy to be compared with. Give it one with "
            "symprobe.Network(function, untrained=lambda seed: ...)."
        )
        return Review([] if self.network.untrained else [note])

    def untrained(self, seed: int) -> "PlainFunction | None":
        make = self.network.untrained
        return replace(self, function=make(seed)) if make else None
