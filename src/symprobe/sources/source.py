"""What every reader returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.support.arrays import Array


@dataclass(frozen=True, eq=False)
class Source:
    """One SOURCE, read.

    Attributes:
        representations: The untrained network too, at step 0, where there is one.
        space: The states to analyse them on: the domain's, with whatever the source adds.
        tables: Saved with the findings, for the report. Those of one name are concatenated.
        arrays: Likewise. Their names must be unique to the source.
        parts: The modules of `report.parts` that draw these tables and arrays.
        recorded: Whether it comes from a brain, with which the other sources are then compared.
        has_units: Whether it holds units that were measured elsewhere, and so can be pooled.
    """

    representations: Sequence[Representation]
    space: StateSpace
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    arrays: Mapping[str, Array] = field(default_factory=dict)
    parts: Sequence[str] = ()
    recorded: bool = False
    has_units: bool = False


def stem(path: Path) -> str:
    """The name of a file or folder without its endings."""
    return path.resolve().name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
