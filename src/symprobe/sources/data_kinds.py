"""How recordings, tables and arrays are recognised."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from symprobe.analysis.representation import Representation
from symprobe.sources.recordings.data import Recording

ARRAY_FILES = (".npz", ".npy", ".mat", ".h5", ".hdf5", ".safetensors")


def _is_recording(source: Any) -> bool:
    if isinstance(source, Path):
        return source.is_dir() or source.suffix.lower() == ".nwb"
    return isinstance(source, Recording)


def _is_array_file(source: Any) -> bool:
    return isinstance(source, Path) and source.suffix.lower() in ARRAY_FILES


READERS: list[tuple[Callable[[Any], bool], str]] = [
    (_is_recording, "recordings.source:read_recording"),
    (_is_array_file, "tables.arrays:read_file"),
    (lambda source: isinstance(source, Path | pd.DataFrame), "tables.frames:read_frame"),
    (lambda source: isinstance(source, Representation), "tables.arrays:read_representation"),
    (lambda source: isinstance(source, Mapping), "tables.arrays:read_mapping"),
    (lambda source: hasattr(source, "shape"), "tables.arrays:read_array"),
]
