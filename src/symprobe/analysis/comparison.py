"""The controlled test on any number of states: one design for each panel, and their sum."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from symprobe.analysis.design import Design
from symprobe.analysis.estimate import Estimate
from symprobe.analysis.geometry import Geometry
from symprobe.analysis.join import Join
from symprobe.analysis.pairs import Pairs
from symprobe.analysis.panels import deal
from symprobe.analysis.space import StateSpace
from symprobe.analysis.terrain import Terrain
from symprobe.analysis.uncertainty import Tally
from symprobe.settings.analysis import AnalysisSettings
from symprobe.support.types import Array, Floats, Ints

KEPT_BYTES = 250e6  # of designs. Further ones are made anew for each representation.
LEADING_PANELS = 5  # those that stand for all in what is a word, such as the form
LAYERS_AT_ONCE = 12

Name = TypeVar("Name", bound=Hashable)


class Layer:
    """A layer's geometry in each panel. With several, that of the whole is not held on to."""

    def __init__(self, joins: Sequence[Join], activations: Array, whole: Geometry) -> None:
        self._joins, self._activations, self.scale = joins, activations, whole.scale
        self._only = whole if len(joins) == 1 else None
        self.varies, self.unit_shares = whole.varies, whole.unit_shares

    def in_panel(self, panel: int) -> Geometry:
        return self._only or self._joins[panel].geometry(self._activations, self.scale)


@dataclass
class Outline:
    """What a relation's designs have in common.

    Attributes:
        spread, left: Over all panels, the indicator's sum of squares, and what the controls leave.
        information: What they leave in the panels where the relation is identifiable.
        weights: By panel, (pairs,): those of the effect, times the panel's information.
    """

    controls: dict[str, None] = field(default_factory=dict)
    spread: float = 0.0
    left: float = 0.0
    information: float = 0.0
    weights: dict[int, Floats] = field(default_factory=dict)

    @property
    def identifiable(self) -> bool:
        return bool(self.weights)

    @property
    def leftover(self) -> float:
        """The share of the indicator's variance that the controls leave."""
        return self.left / self.spread if self.spread else 0.0


class Comparison:
    """Each panel counts by what the controls leave of the relation there, as in one regression.

    Attributes:
        panels: The rows of the space in each.
    """

    def __init__(self, space: StateSpace, settings: AnalysisSettings) -> None:
        self.terrain, self.relations = Terrain(space), [*(settings.relations or space.relations)]
        self.panels = deal(space, self.terrain.strata, settings.panel_size, settings.seed)
        self._kept: dict[int, Design] = {}
        self._outlines = {name: Outline() for name in self.relations}
        self._outlined: set[int] = set()

    @property
    def outlines(self) -> dict[str, Outline]:
        for panel in range(len(self.panels)):
            if panel not in self._outlined:
                self.design(panel)
        return self._outlines

    @property
    def leading(self) -> range:
        return range(min(len(self.panels), LEADING_PANELS))

    def design(self, panel: int) -> Design:
        if panel in self._kept:
            return self._kept[panel]
        design = Design(self.terrain, self.panels[panel], self.relations)
        if panel in self.leading or sum(kept.nbytes for kept in self._kept.values()) < KEPT_BYTES:
            self._kept[panel] = design
        if panel not in self._outlined:
            self._outline(panel, design)
        return design

    def effects(self, layer: Layer) -> dict[str, float]:
        """The effects alone, which cost far less than their uncertainty."""
        outlines = {name: own for name, own in self.outlines.items() if own.identifiable}
        effects = dict.fromkeys(outlines, 0.0)
        for panel in range(len(self.panels)):
            outcome = Pairs.of(layer.in_panel(panel).gram)
            for name, outline in outlines.items():
                if panel in outline.weights:
                    effects[name] += float(outline.weights[panel] @ outcome) / outline.information
        return effects

    def estimates(
        self, layers: Mapping[Name, Layer], relations: Sequence[str]
    ) -> dict[tuple[Name, str], Estimate]:
        """For each layer and each of the relations that is identifiable."""
        space = self.terrain.space
        tallies: dict[tuple[Name, str], Tally] = defaultdict(lambda: Tally(len(space.states)))
        for panel, rows in enumerate(self.panels if layers else []):
            design = self.design(panel)
            for names in _batches(list(layers)):
                geometries = [layers[name].in_panel(panel) for name in names]
                for reading in design.read(geometries, relations):
                    test = design.tests[reading.relation]
                    tally = tallies[names[reading.layer], reading.relation]
                    tally.add(reading, rows, test.information, test.leverage)
        return {
            (name, relation): tally.estimate(
                space.states, self.terrain.slices, layers[name].varies, layers[name].unit_shares
            )
            for (name, relation), tally in tallies.items()
        }

    def positions(self, panel: int, states: Ints) -> Ints:
        """Where those of the `states` that are in a panel lie in it."""
        return np.flatnonzero(np.isin(self.panels[panel], states))

    def _outline(self, panel: int, design: Design) -> None:
        self._outlined.add(panel)
        for name, test in design.tests.items():
            outline = self._outlines[name]
            outline.controls |= dict.fromkeys(test.controls)
            outline.spread += test.spread
            outline.left += test.information
            if test.weights is not None:
                outline.information += test.information
                outline.weights[panel] = (test.weights * test.information).astype(np.float32)


def _batches(names: list[Name]) -> Iterator[list[Name]]:
    for start in range(0, len(names), LAYERS_AT_ONCE):
        yield names[start : start + LAYERS_AT_ONCE]
