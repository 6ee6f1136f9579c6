"""A function from observations to arrays, as a model."""

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from gymnasium import spaces

from symprobe.analysis.representation import INPUT_LAYER
from symprobe.sources.functions.forms import as_array, unflattened
from symprobe.sources.functions.layout import (
    LARGER,
    TOLERANCE,
    Layout,
    arranged,
    find_layout,
    spread,
)
from symprobe.sources.functions.outputs import (
    Output,
    Roles,
    deciding_layers,
    find_roles,
    named_parts,
)
from symprobe.sources.functions.stepping import respond_with
from symprobe.sources.network import Network
from symprobe.support.errors import SymprobeError
from symprobe.support.types import Array, Bools, Ints
from symprobe.tasks.examination import Interface
from symprobe.tasks.model import ALONE, Context, Model, Player, Responses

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

    def forms(self, examples: Array) -> Iterable[Form]:
        """The ways to hand it observations. The first that it accepts is used."""

    def run(self, inputs: Any, count: int, memory: Any, *, layers: bool = True) -> Pass: ...

    def guard(self) -> AbstractContextManager[Any]:
        """All calls are made inside it."""
        return nullcontext()

    def review(self, inputs: Any, count: int) -> Review:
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
        return Pass({}, {name: as_array(part) for name, part in named_parts(result)}, memory)

    def review(self, inputs: Any, count: int) -> Review:
        note = (
            "A function has no untrained copy to be compared with. Give it one with "
            "symprobe.Network(function, untrained=lambda seed: ...)."
        )
        return Review([] if self.network.untrained else [note])

    def untrained(self, seed: int) -> "PlainFunction | None":
        make = self.network.untrained
        return replace(self, function=make(seed)) if make else None


@dataclass(frozen=True, eq=False)
class FunctionModel(Model):
    """Made by `function_model`.

    Attributes:
        layouts: Those of the layers and of the outputs.
        extra: The outputs that count as layers too, because no other layer shows them.
        returned: The layers that the network returns.
    """

    callee: Callee
    form: Form
    layouts: tuple[Layout, Layout]
    roles: Roles
    extra: tuple[str, ...]
    returned: tuple[str, ...]
    notes: tuple[str, ...]
    numbered: spaces.Space[Any] | None

    @property
    def observation_space(self) -> spaces.Space[Any] | None:
        return self.numbered

    @property
    def acts(self) -> bool:
        return self.roles.actions is not None

    @property
    def remembers(self) -> bool:
        return self.callee.remembers

    def respond(self, observations: Array, context: Context = ALONE) -> Responses:
        with self.callee.guard():
            step = partial(self._step, observations)
            found = respond_with(step, len(observations), context, self.remembers)
        layers, space = found.layers, self.roles.action_space
        deciding = () if found.actions is None else deciding_layers(layers, found.actions, space)
        outputs = tuple(name for name in layers if name in (*self.returned, *deciding))
        return found._replace(outputs=outputs, deciding=deciding, notes=self.notes)

    def player(self) -> Player:
        memory = None

        def act(observation: Array, allowed: Bools | None = None) -> Any:
            nonlocal memory
            with self.callee.guard():
                # Two rows, since a network may squeeze a batch of one away.
                pair = self.form(np.array([observation, observation]))
                found = self.callee.run(pair, 2, memory, layers=False)
            memory = found.memory
            actions = self.roles.read_actions(arranged(found.outputs, self.layouts[1], 2), 2)
            return None if actions is None else actions[0]

        return act

    def untrained(self, seed: int = 0) -> "FunctionModel | None":
        fresh = self.callee.untrained(seed)
        return replace(self, callee=fresh) if fresh else None

    def _step(self, observations: Array, rows: Ints, memory: Any) -> tuple[Responses, Any]:
        count = max(len(rows), 2)
        found = self.callee.run(self.form(observations[np.resize(rows, count)]), count, memory)
        layers, outputs = (
            {name: array[: len(rows)] for name, array in arranged(own, layout, count).items()}
            for own, layout in zip(found[:2], self.layouts, strict=True)
        )
        layers |= {name: outputs[name] for name in self.extra}
        if INPUT_LAYER in layers:
            layers = {f"{n} layer" if n == INPUT_LAYER else n: a for n, a in layers.items()}
        actions = self.roles.read_actions(outputs, len(rows))
        return Responses(layers, actions, self.roles.read_values(outputs, len(rows))), found.memory


def function_model(
    callee: Callee,
    network: Network,
    interface: Interface,
    numbered: spaces.Discrete[Any] | None = None,
) -> FunctionModel:
    """Try it on a few of the domain's observations, to learn how it is called and read."""
    seen = np.arange(numbered.n) if numbered else interface.examples
    examples = seen[spread(len(seen))]
    with callee.guard():
        form = _accepted_form(callee, examples, interface)

        def run(rows: Ints) -> Pass:
            """With a memory, the second step of episodes that differ in both."""
            memory = None
            if callee.remembers:
                memory = callee.run(form(examples[::-1][rows]), len(rows), None).memory
            return callee.run(form(examples[rows]), len(rows), memory)

        layouts = (
            find_layout(lambda rows: run(rows).layers, callee.tolerance),
            find_layout(lambda rows: run(rows).outputs, callee.tolerance),
        )
        found, (notes, drawn) = run(LARGER), callee.review(form(examples), len(examples))
    layers = arranged(found.layers, layouts[0], len(examples))
    arrays = arranged(found.outputs, layouts[1], len(examples))
    outputs = [Output(name, array, _same_as(array, layers)) for name, array in arrays.items()]
    roles = find_roles(outputs, interface.action_space, network.actions, network.values, drawn)
    # What a network returns beside a drawn action, such as its entropy, is no layer.
    extra = _further_layers(outputs) if drawn is None else {}
    if not layers and not extra:
        raise SymprobeError("The network gives no array of real numbers with a row per state.")
    heads = (arrays[name] for name in (roles.actions, roles.values) if name)
    returned = tuple(_same_as(head, layers | extra) for head in heads)
    return FunctionModel(
        callee, form, layouts, roles, tuple(extra), returned, (*notes, *roles.notes), numbered
    )


def _further_layers(outputs: Iterable[Output]) -> dict[str, Array]:
    """The outputs that no layer shows. `actions` and `values` may only point to another."""
    unseen = {o.name: o.array for o in outputs if not o.layer and o.array.dtype.kind == "f"}
    named = {name: array for name, array in unseen.items() if name not in ("actions", "values")}
    return {n: array for n, array in unseen.items() if n in named or not _same_as(array, named)}


def _accepted_form(callee: Callee, examples: Array, interface: Interface) -> Form:
    forms, errors = list(callee.forms(examples)), []
    if (structure := interface.structure) is not None:
        forms += [partial(_structured, structure, form) for form in forms]
    for form in forms:
        try:
            callee.run(form(examples), len(examples), None)
        except SymprobeError:
            raise
        except Exception as error:  # a user's code may raise anything
            errors.append(error)
        else:
            return form
    raise SymprobeError(
        f"The network cannot take the task's observations, of shape {interface.examples.shape}: "
        f"{errors[0]}. Supply others with load_task(task, observations=...), or say how a torch "
        "module is called with symprobe.Network(module, call=lambda module, x: ...)."
    ) from errors[0]


def _structured(space: spaces.Space[Any], form: Form, rows: Array) -> Any:
    parts = unflattened(space, rows)
    return (
        {key: form(part) for key, part in parts.items()} if isinstance(parts, dict) else form(parts)
    )


def _same_as(array: Array, layers: Mapping[str, Array]) -> str:
    """The name of the last layer that holds these numbers, or ''."""
    same = (
        name for name in list(layers)[::-1] if np.array_equal(layers[name].ravel(), array.ravel())
    )
    return next(same, "")
