"""A function from observations to arrays, as a model."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from symprobe.analysis.representation import INPUT_LAYER
from symprobe.sources.functions.callee import Callee, Form, Pass
from symprobe.sources.functions.forms import coarse, unflattened
from symprobe.sources.functions.layout import LARGER, Layout, arranged, find_layout, spread
from symprobe.sources.functions.outputs import OUTPUT, Output, Roles, deciding_layers, find_roles
from symprobe.sources.functions.stepping import BATCH, respond_with
from symprobe.sources.network import Network
from symprobe.support.arrays import Array, Bools, Ints
from symprobe.support.errors import SymprobeError
from symprobe.tasks.examination import ANY_OUTPUTS, Interface
from symprobe.tasks.model import ALONE, Context, Model, Player, Responses

BATCH_NUMBERS = 30_000_000  # in all layers of one batch
AVERAGED = "Its widest layers were averaged over a grid of cells, which keeps any equivariance."


@dataclass(frozen=True, eq=False)
class FunctionModel(Model):
    """Made by `function_model`.

    Attributes:
        layouts: Those of the layers and of the outputs.
        extra: The outputs that count as layers too, because no other layer shows them.
        returned: The layers that the network returns as its actions and as its values, or ''.
        pictures: Whether it sees pictures, so that its widest layers are made `coarse`.
    """

    callee: Callee
    form: Form
    layouts: tuple[Layout, Layout]
    roles: Roles
    extra: tuple[str, ...]
    returned: tuple[str, str]
    notes: tuple[str, ...]
    numbered: spaces.Space[Any] | None
    names: Sequence[str]
    pictures: bool
    batch: int

    @property
    def observation_space(self) -> spaces.Space[Any] | None:
        return self.numbered

    @property
    def acts(self) -> bool:
        return self.roles.actions is not None

    @property
    def remembers(self) -> bool:
        return self.callee.remembers

    @property
    def output_names(self) -> Sequence[str]:
        return self.names

    @property
    def classifies(self) -> bool:
        return any(word in (self.roles.actions or "").lower() for word in ("logits", "probs"))

    def respond(self, observations: Array, context: Context = ALONE) -> Responses:
        with self.callee.guard():
            step = partial(self._step, observations, context.layers)
            found = respond_with(step, len(observations), context, self.remembers, self.batch)
        layers, space = found.layers, self.roles.action_space
        deciding = () if found.actions is None else deciding_layers(layers, found.actions, space)
        heads = self._heads(found, deciding)
        outputs = tuple(name for name in layers if name in heads)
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

    def playing(self) -> AbstractContextManager[Any]:
        return self.callee.playing()

    def untrained(self, seed: int = 0) -> "FunctionModel | None":
        fresh = self.callee.untrained(seed)
        return replace(self, callee=fresh) if fresh else None

    def _heads(self, found: Responses, deciding: tuple[str, ...]) -> tuple[str, ...]:
        """Each counts once, though logits and their softmax decide alike, as do A and V + A."""
        acting, valuing = self.returned
        for name in reversed(deciding):
            largest = found.layers[name].reshape(len(found.layers[name]), -1).max(axis=1)
            if found.values is not None and np.array_equal(largest, found.values):
                return (name,)  # action values, which hold the state's value too
        return deciding[0] if deciding else acting, valuing

    def _step(
        self, observations: Array, traced: bool, rows: Ints, memory: Any
    ) -> tuple[Responses, Any]:
        count = max(len(rows), 2)
        inputs = self.form(observations[np.resize(rows, count)])
        found = self.callee.run(inputs, count, memory, layers=traced)
        layers, outputs = (
            {name: array[: len(rows)] for name, array in arranged(own, layout, count).items()}
            for own, layout in zip(found[:2], self.layouts, strict=True)
        )
        layers |= {name: outputs[name] for name in self.extra if traced}
        if self.pictures:
            layers = {name: coarse(layer) for name, layer in layers.items()}
        if INPUT_LAYER in layers:
            layers = {f"{n} layer" if n == INPUT_LAYER else n: a for n, a in layers.items()}
        actions = self.roles.read_actions(outputs, len(rows))
        return Responses(layers, actions, self.roles.read_values(outputs, len(rows))), found.memory


def function_model(
    callee: Callee,
    network: Network,
    interface: Interface,
    numbered: "spaces.Discrete[Any] | None" = None,
) -> FunctionModel:
    """Try it on a few of the domain's observations, to learn how it is called and read."""
    seen = np.arange(numbered.n) if numbered else interface.examples
    examples = seen[spread(len(seen))]
    with callee.guard():
        form = _accepted_form(callee, examples, interface)

        sizes = []

        def run(rows: Ints) -> Pass:
            """With a memory, the second step of episodes that differ in both."""
            memory = None
            if callee.remembers:
                memory = callee.run(form(examples[::-1][rows]), len(rows), None).memory
            found = callee.run(form(examples[rows]), len(rows), memory)
            sizes.append(sum(layer.size for layer in found.layers.values()) // len(rows))
            if interface.pictures:
                return found._replace(layers={n: coarse(a) for n, a in found.layers.items()})
            return found

        layouts = (
            find_layout(lambda rows: run(rows).layers, callee.tolerance),
            find_layout(lambda rows: run(rows).outputs, callee.tolerance),
        )
        found, (notes, drawn) = run(LARGER), callee.review(partial(form, examples), len(examples))
    layers = arranged(found.layers, layouts[0], len(examples))
    arrays = arranged(found.outputs, layouts[1], len(examples))
    # A function has no other way to give its hidden layers than to return them, by name.
    outputs = [
        Output(name, array, _same_as(array, layers), not layers and not name.startswith(OUTPUT))
        for name, array in arrays.items()
    ]
    roles = find_roles(outputs, interface.action_space, network.actions, network.values, drawn)
    # What a network returns beside a drawn action, such as its entropy, is no layer.
    extra = _further_layers(outputs) if drawn is None else {}
    if not layers and not extra and roles.actions and interface.action_space is ANY_OUTPUTS:
        extra = {roles.actions: arrays[roles.actions]}  # labels are all that it gives
    if not layers and not extra:
        raise SymprobeError("The network gives no array of real numbers with a row per state.")
    acting, valuing = (
        _same_as(arrays[name], layers | extra) if name else ""
        for name in (roles.actions, roles.values)
    )
    count = arrays[roles.actions][0].size if roles.actions else 0
    returned = sum(array[0].size for array in arrays.values())
    averaged = sizes[-1] > sum(layer.size for layer in found.layers.values()) // len(examples)
    return FunctionModel(
        callee,
        form,
        layouts,
        roles,
        tuple(extra),
        (acting, valuing),
        (*notes, *roles.notes, *[AVERAGED] * averaged),
        numbered,
        network.output_names or callee.output_names(count),
        interface.pictures,
        int(np.clip(BATCH_NUMBERS // (sizes[-1] + examples[0].size + returned), 2, BATCH)),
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
    if interface.action_space is ANY_OUTPUTS:
        raise SymprobeError(
            f"The network cannot take inputs of shape {examples.shape[1:]}: {errors[0]}. Give them "
            "as it takes them, or say how a torch module is called with "
            "symprobe.Network(module, call=lambda module, x: ...)."
        ) from errors[0]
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
    alike = (name for name in list(layers)[::-1] if layers[name].size == array.size)
    same = (name for name in alike if np.array_equal(layers[name].ravel(), array.ravel()))
    return next(same, "")
