"""A function from observations to arrays, as a model."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from symprobe.analysis.representation import INPUT_LAYER
from symprobe.sources.forward import NetworkModel
from symprobe.sources.functions.arrays import coarse, each, unflattened
from symprobe.sources.functions.batch_axes import TRIALS, arranged, far_apart, find_batch_axes
from symprobe.sources.functions.outputs import (
    OUTPUT,
    Output,
    deciding_layers,
    find_roles,
    read_output,
)
from symprobe.sources.functions.runtime import Converter, ForwardPass, Runtime
from symprobe.sources.network import Network
from symprobe.support.arrays import Array, Bools, Ints
from symprobe.support.errors import SymprobeError
from symprobe.support.remarks import Remark
from symprobe.tasks.examination import ANY_OUTPUTS, Interface
from symprobe.tasks.model import Responses

BATCH_NUMBERS, MOST_ROWS = 4_000_000, 2_048  # in all layers of one batch
AVERAGED = Remark(
    "Its widest layers were averaged over a grid of cells, which keeps any equivariance."
)


class FunctionModel(NetworkModel):
    """It is tried on a few of the domain's observations, to learn how it is called and read.

    Args:
        numbered: The states' numbers, if it takes those in place of observations.
    """

    def __init__(
        self,
        runtime: Runtime,
        network: Network,
        interface: Interface,
        numbered: "spaces.Discrete[Any] | None" = None,
    ) -> None:
        self.runtime, self.observation_space, self._pictures = runtime, numbered, interface.pictures
        self.remembers = self.recurrent = runtime.remembers
        seen = np.arange(numbered.n) if numbered else interface.examples
        examples = seen[far_apart(len(seen))]
        with runtime.guard():
            self.convert = _accepted_converter(runtime, examples, interface)
            trials = [self._trial(examples, rows) for rows in TRIALS]
            traced = [self._coarse(own.layers) for own in trials]
            self._layer_axes = find_batch_axes(traced, runtime.tolerance)
            self._output_axes = find_batch_axes([own.outputs for own in trials], runtime.tolerance)
            notes, drawn = runtime.review(partial(self.convert, examples), len(examples))
        layers = arranged(traced[0], self._layer_axes, len(examples))
        arrays = arranged(trials[0].outputs, self._output_axes, len(examples))
        # A function has no other way to give its hidden layers than to return them, by name.
        outputs = [
            Output(name, array, _same_as(array, layers), not layers and not name.startswith(OUTPUT))
            for name, array in arrays.items()
        ]
        self._space = space = interface.action_space
        self.roles = roles = find_roles(outputs, space, network.actions, network.values, drawn)
        # What a network returns beside a drawn action, such as its entropy, is no layer.
        further = _further_layers(outputs) if drawn is None else {}
        if not layers and not further and roles.actions and space is ANY_OUTPUTS:
            further = {roles.actions: arrays[roles.actions]}  # labels are all that it gives
        if not layers and not further:
            raise SymprobeError("The network gives no array of real numbers with a row per state.")
        self._further = tuple(further)
        self._returned = [
            _same_as(arrays[name], layers | further) if name else ""
            for name in (roles.actions, roles.values)
        ]
        self.acts = roles.actions is not None
        self.classifies = any(word in (roles.actions or "").lower() for word in ("logits", "probs"))
        width = arrays[roles.actions][0].size if roles.actions else 0
        self.output_names = network.output_names or runtime.output_names(width)
        is_averaged = _size(traced[0]) < _size(trials[0].layers)
        self.notes = [*notes, *roles.notes, *([AVERAGED] if is_averaged else [])]
        numbers = _size(trials[0].layers) + _size(arrays) + examples.size
        self.batch = int(np.clip(BATCH_NUMBERS * len(examples) // numbers, 2, MOST_ROWS))

    def guard(self) -> AbstractContextManager[Any]:
        return self.runtime.guard()

    def playing(self) -> AbstractContextManager[Any]:
        return self.runtime.playing()

    def untrained(self, seed: int = 0) -> "FunctionModel | None":
        runtime = self.runtime.untrained(seed)
        return self.changed(runtime=runtime) if runtime else None

    def forward(
        self, observations: Any, allowed: Bools | None, memory: Any, *, layers: bool
    ) -> tuple[Responses, Any]:
        rows = len(observations)
        count = max(rows, 2)  # a network may squeeze a batch of one away
        inputs = self.convert(observations if rows > 1 else observations[[0, 0]])
        found = self.runtime.run(inputs, count, memory, layers=layers)
        traced, outputs = (
            {name: array[:rows] for name, array in arranged(own, axes, count).items()}
            for own, axes in ((found.layers, self._layer_axes), (found.outputs, self._output_axes))
        )
        traced = self._coarse(traced | {name: outputs[name] for name in self._further if layers})
        traced = {f"{n} layer" if n == INPUT_LAYER else n: array for n, array in traced.items()}
        space = ANY_OUTPUTS if self.raw else self._space
        actions, values = (
            read_output(role, outputs[name], space) if name else None
            for role, name in (("actions", self.roles.actions), ("values", self.roles.values))
        )
        return Responses(traced, actions, values), found.memory

    def with_heads(self, responses: Responses) -> Responses:
        """Each counts once, though logits and their softmax decide alike, as do A and V + A."""
        layers, actions, values, *_ = responses
        deciding = deciding_layers(layers, actions, self._space) if self.acts else ()
        heads = [deciding[0], self._returned[1]] if deciding else self._returned
        for name in deciding:
            largest = layers[name].reshape(len(layers[name]), -1).max(axis=1)
            if values is not None and np.array_equal(largest, values):
                heads = [name]  # action values, which hold the state's value too
        outputs = tuple(name for name in layers if name in heads)
        return responses._replace(outputs=outputs, deciding=deciding)

    def _trial(self, examples: Array, rows: Ints) -> ForwardPass:
        """With a memory, the second step of episodes that differ in both."""
        memory = None
        if self.recurrent:
            memory = self.runtime.run(self.convert(examples[::-1][rows]), len(rows), None).memory
        return self.runtime.run(self.convert(examples[rows]), len(rows), memory)

    def _coarse(self, layers: dict[str, Array]) -> dict[str, Array]:
        return {name: coarse(layer) for name, layer in layers.items()} if self._pictures else layers


def _size(arrays: Mapping[str, Array]) -> int:
    return sum(array.size for array in arrays.values())


def _further_layers(outputs: Iterable[Output]) -> dict[str, Array]:
    """The outputs that no layer shows. `actions` and `values` may only point to another."""
    unseen = {o.name: o.array for o in outputs if not o.layer and o.array.dtype.kind == "f"}
    named = {name: array for name, array in unseen.items() if name not in ("actions", "values")}
    return {n: array for n, array in unseen.items() if n in named or not _same_as(array, named)}


def _accepted_converter(runtime: Runtime, examples: Array, interface: Interface) -> Converter:
    converters, errors = list(runtime.converters(examples)), []
    if (structure := interface.structure) is not None:
        converters += [
            lambda rows, own=own: each(own, unflattened(structure, rows)) for own in converters
        ]
    for convert in converters:
        try:
            runtime.run(convert(examples), len(examples), None, layers=False)
        except SymprobeError:
            raise
        except Exception as error:  # a user's code may raise anything
            errors.append(error)
        else:
            return convert
    given, remedy = f"inputs of shape {examples.shape[1:]}", "Give them as it takes them"
    if interface.action_space is not ANY_OUTPUTS:
        given = f"the task's observations, of shape {interface.examples.shape}"
        remedy = "Supply others with load_task(task, observations=...)"
    raise SymprobeError(
        f"The network cannot take {given}: {errors[0]}. {remedy}, or say how a torch module is "
        "called with symprobe.Network(module, call=lambda module, x: ...)."
    ) from errors[0]


def _same_as(array: Array, layers: Mapping[str, Array]) -> str:
    """The name of the last layer that holds these numbers, or ''."""
    alike = (name for name in list(layers)[::-1] if layers[name].size == array.size)
    same = (name for name in alike if np.array_equal(layers[name].ravel(), array.ravel()))
    return next(same, "")
