"""Which reader a SOURCE needs. Readers that need torch are imported only when they are used."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from symprobe.analysis.representation import Representation
from symprobe.runs.folder import MANIFEST
from symprobe.sources.arrays import read_activation_table, read_mapping, read_npz
from symprobe.sources.recordings.data import Recording
from symprobe.sources.recordings.files import read_folder, read_nwb
from symprobe.sources.recordings.source import read_recording
from symprobe.sources.source import Request, Source
from symprobe.support.errors import SymprobeError

PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".joblib", ".ckpt")


def read_source(source: Any, request: Request) -> list[Source]:
    """One, unless it is a run folder with agents in several tasks."""
    if isinstance(source, str | Path):
        source = Path(source)
        if (source / MANIFEST).is_file():
            from symprobe.sources.run import read_run

            return read_run(source, request)
        return [_read_path(source, request)]
    return [_read_object(source, request)]


def _read_object(source: Any, request: Request) -> Source:
    if isinstance(source, Representation):
        return Source([replace(source, source=request.name)])
    if isinstance(source, Recording):
        return read_recording(source, request)
    if isinstance(source, pd.DataFrame):
        return read_activation_table(source, request)
    if isinstance(source, Mapping):
        return read_mapping(source, request)
    if hasattr(source, "named_modules") or hasattr(source, "get_vec_normalize_env"):
        return _read_agent(source, request)
    if hasattr(source, "shape"):
        return read_mapping({request.name: source}, request)
    raise SymprobeError(
        f"Cannot probe a {type(source).__name__}. Pass a path, an array, a DataFrame, a dict of "
        "layers, a torch module or a recording."
    )


def _read_path(path: Path, request: Request) -> Source:
    suffix = path.suffix.lower()
    if not path.exists():
        raise SymprobeError(f"There is no file or folder {path}.")
    if path.is_dir():
        return read_recording(read_folder(path), request)
    if suffix == ".nwb":
        return read_recording(read_nwb(path, request.settings.recording.position), request)
    if suffix == ".zip":
        return _read_agent(path, request)
    if suffix == ".npz":
        return read_npz(path, request)
    if suffix == ".npy":
        raise SymprobeError(
            f"{path} cannot hold state ids. Use np.savez(file, state=ids, layer=array)."
        )
    if suffix in PICKLES:
        raise SymprobeError(
            f"{path} is a pickle, which could run code, so it is never opened. Load it yourself "
            "and pass the module or its activations to symprobe.probe."
        )
    return read_activation_table(path, request)


def _read_agent(agent: Any, request: Request) -> Source:
    from symprobe.sources.agent import read_agent

    return read_agent(agent, request)
