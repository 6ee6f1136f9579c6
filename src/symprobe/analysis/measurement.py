"""What is known of one relation in one layer, before it is judged."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from symprobe.analysis.estimate import Estimate
from symprobe.analysis.form import Form
from symprobe.analysis.reliability import Reliability

Key: TypeAlias = tuple[str, str]
"""A layer and a relation."""
Scores: TypeAlias = dict[str, float]


@dataclass(frozen=True, eq=False)
class Measurement:
    """
    Attributes:
        measures: (similarity, baseline) by the measure's name.
        controlled: Whether enough is known about the states for an effect to count.
        circular: Whether the relation's labels were read from this very layer.
        loud_share: The share of the variance that a few outlying states or units hold.
        quiet_estimate: Where only units drown the rest, the estimate without them.
        learned: None where there are no untrained copies to compare with.
        details: Further columns for the findings.
    """

    layer: str
    relation: str
    measures: Mapping[str, tuple[float, float]]
    form: Form
    controlled: bool
    circular: bool
    loud_share: float
    reliability: Reliability | None
    learned: bool | None
    details: Mapping[str, float]
    controls: tuple[str, ...] = ()
    estimate: Estimate | None = None
    quiet_estimate: Estimate | None = None
