"""How recordings, tables and arrays are recognised."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from symprobe.analysis.representation import Representation
from symprobe.sources.recordings.data import Recording


def _is_recording(source: Any) -> bool:
    if isinstance(source, Path):
        return source.is_dir() or source.suffix.lower() == ".nwb"
    return isinstance(source, Recording)


def _is_array_file(source: Any) -> bool:
    return isinstance(source, Path) and source.suffix.lower() in (".npz", ".npy")


READERS: list[tuple[Callable[[Any], bool], str]] = [
    (_is_recording, "recordings.source:read_recording"),
    (_is_array_file, "tables.activations:read_npz"),
    (lambda source: isinstance(source, Path | pd.DataFrame), "tables.activations:read_table_file"),
    (lambda source: isinstance(source, Representation), "tables.activations:read_representation"),
    (lambda source: isinstance(source, Mapping), "tables.activations:read_mapping"),
    (lambda source: hasattr(source, "shape"), "tables.activations:read_array"),
]
