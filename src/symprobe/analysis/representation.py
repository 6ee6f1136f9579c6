"""Activations by state: what every source produces and every analysis takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from symprobe.support.arrays import Array, Floats, Ints
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables.ids import rows_for

UNTRAINED_STEP = 0
INPUT_LAYER = "input"


Layers: TypeAlias = Mapping[str, Array]
Key: TypeAlias = tuple[str, str]
"""The names of a layer and of a relation."""


@dataclass(frozen=True, eq=False)
class TimeCourse:
    """The layers in each bin of time. They are made when wanted, as all at once can be large.

    Attributes:
        times: (bins,). When each begins, in rising order.
        layers_at: From a bin's number.
    """

    times: Floats
    layers_at: Callable[[int], Layers]

    def through(self, change: Callable[[Layers], Layers]) -> "TimeCourse":
        return TimeCourse(self.times, lambda number: change(self.layers_at(number)))


@dataclass(frozen=True, eq=False)
class Representation:
    """One replicate at one moment. Row `i` of every layer was measured in `states[i]`.

    Attributes:
        states: Ids, which repeat if a state was measured more than once.
        layers: Arrays with one row per entry of `states`, in the order of the network.
        step: Training steps so far, where known. Step 0 is the untrained network, to which
            the other steps of the same source, condition and replicate are compared.
        trials: The trial or pass of each row. Rows of one trial may share noise, so they are
            never compared with each other.
        details: Further columns for this representation's findings, such as its competence.
        notes: What the reader of a report must know about it.
        surrogates: Null versions of `layers` with the same rows, such as time-shifted spikes.
            An effect has to exceed theirs.
        fresh: For a network: from a seed to the `layers` of an untrained copy, on the same rows.
        outputs: The names of the layers that are the network's outputs.
        session: Set where `replicate` names an animal. Its sessions are pooled into one replicate.
        regions: Whether the layers are brain regions, which are contrasted with each other.
        course: The same rows over time. `layers` is then their mean.
        widths: For a layer that is given only as points with its geometry, how many units vary.
    """

    states: Sequence[str]
    layers: Mapping[str, Array]
    source: str = "activations"
    condition: str = ""
    replicate: str = "0"
    step: int | None = None
    trials: Sequence[str] | None = None
    details: Mapping[str, float] = field(default_factory=dict)
    notes: Sequence[str] = ()
    surrogates: Sequence[Mapping[str, Floats]] = ()
    fresh: Callable[[int], Mapping[str, Array]] | None = None
    outputs: Sequence[str] = ()
    session: str = ""
    regions: bool = False
    course: TimeCourse | None = None
    widths: Mapping[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "states", [str(state) for state in self.states])
        layers = {
            str(n): rows_for(own, self.states, f"layer {n!r}") for n, own in self.layers.items()
        }
        object.__setattr__(self, "layers", layers)
        object.__setattr__(self, "replicate", str(self.replicate))
        if not self.layers:
            raise SymprobeError(f"{self.source} holds no activations.")
        for name, layer in self.layers.items():
            where = f"Layer {name!r} of {self.source}"
            if layer.dtype.kind not in "biuf" or layer.size == 0:
                raise SymprobeError(f"{where} holds no real numbers.")
            if layer.ndim == 0 or len(layer) != len(self.states):
                raise SymprobeError(
                    f"{where} has shape {layer.shape}, but needs one row for each of "
                    f"{len(self.states)} states."
                )
            finite = np.isfinite(layer).reshape(len(layer), -1).all(axis=1)
            if not finite.all():
                states = listing(self.states[row] for row in np.flatnonzero(~finite).tolist())
                raise SymprobeError(f"{where} is NaN or infinite in the states {states}.")

    @property
    def time(self) -> float:
        """Its step, to sort by. One without a step comes last."""
        return np.inf if self.step is None else self.step

    def take(self, rows: Ints) -> "Representation":
        def taken(layers: Layers) -> Layers:
            return {name: layer[rows] for name, layer in layers.items()}

        fresh = self.fresh
        return replace(
            self,
            states=[self.states[row] for row in rows],
            layers=taken(self.layers),
            trials=None if self.trials is None else [self.trials[row] for row in rows],
            surrogates=list(map(taken, self.surrogates)),
            fresh=None if fresh is None else lambda seed: taken(fresh(seed)),
            course=self.course and self.course.through(taken),
        )

    def select(self, layers: Sequence[str]) -> "Representation":
        if unknown := [name for name in layers if name not in self.layers]:
            raise SymprobeError(
                f"{self.source} has no layer {listing(unknown)}. "
                f"Its layers are {listing(self.layers, most=200)}."
            )
        return replace(self, layers={name: self.layers[name] for name in layers})
