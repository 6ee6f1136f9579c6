"""Run folders. One holds one command's work, and is never given to another."""

import json
import platform
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from symprobe.support.errors import SymprobeError
from symprobe.support.files import PARTIAL_SUFFIX, read_json, write_json

FORMAT_VERSION = 2
MANIFEST = "run.json"
LOCK = ".lock"
LIBRARIES = (
    *("symprobe", "numpy", "scipy", "pandas", "torch", "gymnasium"),
    *("stable-baselines3", "ale-py", "transformers"),
)


def read_manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        raise SymprobeError(f"{folder} is not a run folder: it has no {MANIFEST}.")
    manifest = read_json(folder / MANIFEST)
    if not isinstance(manifest, dict) or not isinstance(manifest.get("format"), int):
        raise SymprobeError(f"{folder / MANIFEST} was not written by symprobe.")
    if manifest["format"] > FORMAT_VERSION:
        raise SymprobeError(
            f"{folder} has format version {manifest['format']}, and this symprobe reads up to "
            f"{FORMAT_VERSION}. Upgrade symprobe to open it."
        )
    return manifest


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other commands out. The lock ends with the process, however that ends."""
    lock = FileLock(folder / LOCK)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise SymprobeError(
            f"Another symprobe command is working in {folder}. Wait for it, or use another --out."
        ) from None
    except OSError as error:
        raise SymprobeError(f"Cannot write to {folder}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


@contextmanager
def claim(
    folder: Path, kind: str, settings: Mapping[str, Any], inputs: Mapping[str, str]
) -> Iterator[None]:
    """Work in `folder`, which must be new, empty, or left by the same command.

    `inputs` holds a digest of everything besides `settings` that the results depend on.
    """
    ours = json.loads(json.dumps({"kind": kind, "settings": settings, "inputs": inputs}))
    _check_free(folder, ours)  # before the lock file is put into what may be someone's folder
    with locked(folder):
        _check_free(folder, ours)
        # What is written from here on has today's format, also where an earlier release began.
        if not (folder / MANIFEST).exists() or read_manifest(folder)["format"] < FORMAT_VERSION:
            manifest = {"format": FORMAT_VERSION, **ours, "versions": _versions()}
            write_json(folder / MANIFEST, manifest)
        yield


def release_if_empty(folder: Path) -> None:
    """Give up a claim under which nothing was made, so that corrected settings may use it."""
    files = [
        path
        for path in folder.rglob("*")
        if path.is_file() and path.name not in (LOCK, "done.json")
    ]
    if files == [folder / MANIFEST]:
        shutil.rmtree(folder / "jobs", ignore_errors=True)
        (folder / MANIFEST).unlink()


def _check_free(folder: Path, ours: Mapping[str, Any]) -> None:
    advice = "Nothing was changed. Choose another folder with --out."
    if not (folder / MANIFEST).exists():
        if any(p.name != LOCK and p.suffix != PARTIAL_SUFFIX for p in folder.glob("*")):
            raise SymprobeError(f"{folder} already holds other files. {advice}")
        return
    theirs = read_manifest(folder)
    if theirs["kind"] != ours["kind"]:
        raise SymprobeError(f"{folder} holds the results of {theirs['kind']!r}. {advice}")
    if changed := [
        f"{name} was {value!r}, now {ours['settings'].get(name)!r}"
        for name, value in theirs["settings"].items()
        if value != ours["settings"].get(name)
    ]:
        raise SymprobeError(f"{folder} has other settings: {'; '.join(changed[:5])}. {advice}")
    if theirs["inputs"] != ours["inputs"]:
        raise SymprobeError(f"{folder} holds results from other inputs. {advice}")


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions
