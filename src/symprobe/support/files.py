"""Atomic writes, and the two stored formats: JSON and safetensors."""

import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError

PARTIAL_SUFFIX = ".partial"
RETRY_SECONDS = (0.01, 0.05, 0.2, 1.0, 3.0)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only once it is completely written."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("r+b") as written:
                os.fsync(written.fileno())
            _replace(scratch, path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise SymprobeError(
            f"Could not write {path}: {error.strerror or error}. What was saved before is "
            "intact. Fix this and run the same command again."
        ) from error


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, default=_plain) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise SymprobeError(f"{path} is missing or damaged: {error}") from error


def write_arrays(path: Path, arrays: Mapping[str, Array], facts: Any = None) -> None:
    """Store numeric arrays, with anything JSON can hold beside them, as one safetensors file."""
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    metadata = {"facts": json.dumps(facts, default=_plain)}
    with atomic(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(contiguous, metadata))


def read_arrays(path: Path) -> tuple[dict[str, Array], Any]:
    """The arrays and facts that `write_arrays` stored."""
    try:
        with safetensors.safe_open(path, framework="np") as stored:
            arrays = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
            return arrays, json.loads(stored.metadata()["facts"])
    except (OSError, safetensors.SafetensorError) as error:
        raise SymprobeError(
            f"{path} is missing or damaged ({error}). Restore it, or delete the folder that "
            "holds it and run the command that made it again."
        ) from error


def _replace(scratch: Path, path: Path) -> None:
    """Windows refuses for as long as a reader, or a virus scanner, has either file open."""
    for pause in RETRY_SECONDS:
        with suppress(PermissionError):
            scratch.replace(path)
            return
        time.sleep(pause)
    scratch.replace(path)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else os.fspath(value)
