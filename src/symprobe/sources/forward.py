"""Showing a network many observations: in batches, or step by step if it has a memory."""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from typing import Any, Self

import numpy as np

from symprobe.sources.functions.arrays import count_of, flattened, rows_of
from symprobe.sources.preparation import Stage, through
from symprobe.sources.wide import WideLayer, is_wide
from symprobe.support.arrays import Array, Bools, Ints
from symprobe.support.errors import SymprobeError, listing
from symprobe.tasks.model import ALONE, Context, Model, Policy, Responses, episode_spans


class NetworkModel(Model):
    """A subclass says how one batch goes through its network.

    Attributes:
        recurrent: Whether the network itself has a memory.
        stages: What happens to the task's observations on their way to it. None: nothing.
        batch: The most rows that it is given at once.
        raw: Whether its actions are its outputs as they are averaged, such as a score for each.
        condenses: Whether a wide layer is given only as points with its geometry.
    """

    recurrent = False
    stages: Sequence[Stage] | None = None
    batch = 512
    raw = False
    condenses = False

    @abstractmethod
    def forward(
        self, observations: Any, allowed: Bools | None, memory: Any, *, layers: bool
    ) -> tuple[Responses, Any]:
        """The responses, and the next memory. Episodes begin with the memory None."""

    @abstractmethod
    def with_heads(self, responses: Responses) -> Responses:
        """With the names of the layers that are outputs, and of those that decide."""

    def guard(self) -> AbstractContextManager[Any]:
        """All calls of `forward` are made inside it."""
        return nullcontext()

    def check(self, observations: Any, allowed: Bools | None) -> None:
        """Refuse a network that would be misread on these."""

    def choose(self, observations: Any, allowed: Bools | None, memory: Any) -> tuple[Any, Any]:
        """Only the actions, and the next memory."""
        responses, memory = self.forward(observations, allowed, memory, layers=False)
        return responses.actions, memory

    def changed(self, **attributes: Any) -> Self:
        own = copy(self)
        vars(own).update(attributes)
        return own

    def behind(self, stages: Sequence[Stage]) -> Self:
        """The caller has checked that the stages lead to the network's shape."""
        remembers = self.recurrent or any(stage.remembers for stage in stages)
        return self.changed(stages=stages, observation_space=None, remembers=remembers)

    def respond(self, observations: Array, context: Context = ALONE) -> Responses:
        seen, read = (
            through(self.stages or (), observations, context.ages),
            context.rows(len(observations)),
        )
        # Each batch goes straight to its place, so that no layer is ever held twice.
        layers: dict[str, Any] = {}
        outputs: list[Any] = []
        with self.guard():
            self.check(seen, context.allowed)
            for places, rows, found in self._batches(seen, read, context):
                parts = found.actions, found.values
                if not outputs:
                    layers = {name: self._room(len(read), a) for name, a in found.layers.items()}
                    outputs = [None if part is None else _empty(len(read), part) for part in parts]
                if uneven := sorted(layers.keys() ^ found.layers.keys()):
                    raise SymprobeError(
                        f"The layers {listing(uneven)} are computed for some observations only. "
                        "Pass a function that returns the layers which all of them share."
                    )
                for name, layer in found.layers.items():
                    layers[name][places] = layer[rows]
                for whole, part in zip(outputs, parts, strict=True):
                    if part is not None:
                        whole[places] = part[rows]
        widths = {}
        for name in [name for name, own in layers.items() if isinstance(own, WideLayer)]:
            layers[name], widths[name] = layers[name].condensed()
        inputs = None if self.stages is None else flattened(rows_of(seen, read))
        return self.with_heads(Responses(layers, outputs[0], outputs[1], inputs, widths=widths))

    def actor(self) -> Policy:
        stages, memory, age = self.stages or (), None, 0
        recent: deque[Array] = deque(maxlen=1 + sum(stage.reach for stage in stages))

        def act(seen: Array, allowed: Bools | None) -> Any:
            nonlocal memory, age
            if stages:  # each episode's last few steps go through them, as one run of rows
                recent.append(seen)
                age, steps = age + 1, len(recent)
                ages = np.tile(np.arange(age - steps, age), len(seen))
                runs = np.stack(recent, axis=1).reshape(len(ages), *seen.shape[1:])
                seen = rows_of(through(stages, runs, ages), slice(steps - 1, None, steps))
            with self.guard():
                actions, memory = self.choose(seen, allowed, memory)
            return actions

        return act

    def _batches(
        self, seen: Any, read: Ints, context: Context
    ) -> Iterator[tuple[Ints, Ints | slice, Responses]]:
        """Places among the rows that are read, the rows of a batch that go there, and the batch."""

        def run(rows: Ints, memory: Any) -> tuple[Responses, Any]:
            allowed = None if context.allowed is None else context.allowed[rows]
            return self.forward(rows_of(seen, rows), allowed, memory, layers=context.layers)

        if not self.recurrent or context.ages is None:
            for places in self._split(np.arange(len(read))):
                yield places, slice(None), run(read[places], None)[0]
            return
        # Episodes run side by side. One that has ended repeats its last step, which is not read.
        # The batch then never changes size, so that the memory can be anything.
        place = np.full(count_of(seen), -1)
        place[read] = np.arange(len(read))
        spans = [span for span in episode_spans(context.ages) if place[span].max() >= 0]
        starts = np.array([span.start for span in spans])
        lengths = np.array([np.flatnonzero(place[span] >= 0)[-1] + 1 for span in spans])
        for lanes in self._split(np.argsort(lengths, kind="stable")):
            memory = None
            for age in range(lengths[lanes].max()):
                rows = starts[lanes] + np.minimum(age, lengths[lanes] - 1)
                responses, memory = run(rows, memory)
                if len(kept := np.flatnonzero((place[rows] >= 0) & (age < lengths[lanes]))):
                    yield place[rows[kept]], kept, responses

    def _room(self, rows: int, batch: Array) -> Array | WideLayer:
        condensed = self.condenses and is_wide(rows, batch)
        return WideLayer(rows, batch) if condensed else _empty(rows, batch)

    def _split(self, rows: Ints) -> list[Ints]:
        return np.array_split(rows, -(-len(rows) // self.batch))


def _empty(rows: int, batch: Array) -> Array:
    return np.empty((rows, *batch.shape[1:]), batch.dtype)
