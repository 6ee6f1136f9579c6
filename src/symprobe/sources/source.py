"""What a reader is told, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.settings.probe import ProbeSettings
from symprobe.support.types import Array
from symprobe.tasks.mirror import Mirror
from symprobe.tasks.task import Task


@dataclass(frozen=True, eq=False)
class Source:
    """One SOURCE, read.

    Attributes:
        representations: The untrained network too, at step 0, where there is one.
        space: The states to analyse them on, if the source has its own or adds to the given ones.
        tables: Saved with the findings, for the report. Those of one name are concatenated.
        arrays: Likewise. Their names must be unique to the source.
    """

    representations: list[Representation]
    space: StateSpace | None = None
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    arrays: Mapping[str, Array] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Request:
    """
    Attributes:
        name: What to call the source in the findings.
        task: What was given as TASK, if it is finite.
        mirror: The same, if it is continuous.
        states: The states table, for a source that brings a task to add it to.
        space: The states of the task or the states table, if either describes any.
    """

    name: str
    task: Task | None
    space: StateSpace | None
    settings: ProbeSettings
    mirror: Mirror | None = None
    states: str | Path | pd.DataFrame | None = None


def merged_tables(sources: Sequence[Source]) -> dict[str, pd.DataFrame]:
    names = dict.fromkeys(name for source in sources for name in source.tables)
    return {
        name: pd.concat([s.tables[name] for s in sources if name in s.tables], ignore_index=True)
        for name in names
    }


def stem(path: Path) -> str:
    """The name of a file or folder without its endings."""
    return path.resolve().name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
