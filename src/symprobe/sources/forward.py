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
        seen = through(self.stages or (), observations, context.ages)
        read = context.rows(len(observations))
        layers, outputs = _Rows(len(read), self.condenses), _Rows(len(read), condenses=False)
        with self.guard():
            self.check(seen, context.allowed)
            for places, rows, found in self._batches(seen, read, context):
                layers.add(places, {name: layer[rows] for name, layer in found.layers.items()})
                parts = ("actions", found.actions), ("values", found.values)
                outputs.add(places, {name: own[rows] for name, own in parts if own is not None})
        widths = layers.condense()
        inputs = None if self.stages is None else flattened(rows_of(seen, read))
        whole = Responses(layers.arrays, inputs=inputs, widths=widths, **outputs.arrays)
        return self.with_heads(whole)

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

    def _split(self, rows: Ints) -> list[Ints]:
        return np.array_split(rows, -(-len(rows) // self.batch))


class _Rows:
    """Arrays by name. Each batch goes straight to its place, so that none is ever held twice."""

    def __init__(self, count: int, condenses: bool) -> None:
        self._count, self._condenses = count, condenses
        self.arrays: dict[str, Any] = {}

    def add(self, places: Ints, batch: dict[str, Array]) -> None:
        arrays = self.arrays = self.arrays or {name: self._room(own) for name, own in batch.items()}
        ours, theirs = ({(n, a.shape[1:]) for n, a in own.items()} for own in (arrays, batch))
        if uneven := sorted({name for name, _ in ours ^ theirs}):
            raise SymprobeError(
                f"The layers {listing(uneven)} are missing or of another size for some "
                "observations. Pass a function that returns the layers which all of them share."
            )
        for name, own in batch.items():
            if isinstance(whole := arrays[name], np.ndarray):  # whole numbers may not stay so
                arrays[name] = whole.astype(np.result_type(whole, own), copy=False)
            arrays[name][places] = own

    def condense(self) -> dict[str, int]:
        """Turns each wide layer into points, and says how many of its units vary."""
        widths = {}
        for name in [name for name, own in self.arrays.items() if isinstance(own, WideLayer)]:
            self.arrays[name], widths[name] = self.arrays[name].condensed()
        return widths

    def _room(self, batch: Array) -> Array | WideLayer:
        if self._condenses and is_wide(self._count, batch):
            return WideLayer(self._count, batch)
        return np.zeros((self._count, *batch.shape[1:]), batch.dtype)
