"""Run folders. One holds one command's work, and is never given to another."""

import errno
import json
import os
import platform
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

from symprobe.runs.migrations import IMPLIED_BY_FORMAT_1, migrated_settings
from symprobe.support.errors import SymprobeError
from symprobe.support.files import PARTIAL_SUFFIX, read_json, write_json

FORMAT_VERSION = 3
MANIFEST = "run.json"
LOCK, LEASE = ".lock", ".lease"
# Longer than the minute for which NFS may show a file as it was.
LEASE_SECONDS = 90.0
NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
# What file browsers, notebooks and git leave in a folder that is empty to its owner.
CLUTTER = (LOCK, LEASE, ".DS_Store", "Thumbs.db", "desktop.ini", ".ipynb_checkpoints", ".gitkeep")
COMMAND_OF = {"body": "discover"}  # every other kind of outcome is named after its command
ADVICE = "Nothing was changed. Choose another folder with --out."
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
    if manifest["format"] == 1:
        manifest["settings"] = IMPLIED_BY_FORMAT_1.get(manifest["kind"], {}) | manifest["settings"]
    return manifest


@contextmanager
def holding(folder: Path, *, wait: bool) -> Iterator[None]:
    """A lock that ends with its holder, however that ends, and on whichever host.

    Unless told to `wait`, it raises filelock's Timeout if another process holds the folder. Some
    clusters' file systems have no `flock`. The holder then keeps renewing a file, which another
    takes over once it has stood still for LEASE_SECONDS.
    """
    lock: BaseFileLock = FileLock(folder / LOCK, fallback_to_soft=False)
    try:
        lock.acquire(blocking=wait)
    except OSError as error:
        if error.errno not in NO_FLOCK:
            raise
        lock = SoftFileLease(
            folder / LEASE, lease_duration=LEASE_SECONDS, heartbeat_interval=LEASE_SECONDS / 9
        )
        lock.acquire(timeout=-1 if wait else 1.5 * LEASE_SECONDS, poll_interval=LEASE_SECONDS / 90)
    try:
        yield
    finally:
        lock.release()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other commands out."""
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(holding(folder, wait=False))
        except Timeout:
            raise SymprobeError(
                f"Another symprobe command is working in {folder}. Wait for it, or use another "
                "--out."
            ) from None
        except OSError as error:
            raise SymprobeError(f"Cannot write to {folder}: {error.strerror}.") from error
        yield


@contextmanager
def claim(
    folder: Path,
    kind: str,
    settings: Mapping[str, Any],
    inputs: Mapping[str, str],
    on_more_seeds: Callable[[int], None] | None = None,
) -> Iterator[None]:
    """Work in `folder`, which must be new, empty, or left by the same command.

    Args:
        inputs: A digest of everything besides `settings` that the results depend on.
        on_more_seeds: Lets the folder have been left with fewer seeds, and is told how many.
    """
    ours = {"kind": kind, "settings": dict(settings), "inputs": dict(inputs)}
    # First before the lock file is put into what may be someone's folder.
    check_free(folder, ours, may_grow=on_more_seeds is not None)
    with locked(folder):
        fewer = check_free(folder, ours, may_grow=on_more_seeds is not None)
        if fewer and on_more_seeds:
            on_more_seeds(fewer)
        is_new = fewer or not (folder / MANIFEST).exists()
        # What is written from here on has today's format, also where an earlier release began.
        if is_new or read_manifest(folder)["format"] < FORMAT_VERSION:
            manifest = {"format": FORMAT_VERSION, **ours, "versions": _versions()}
            write_json(folder / MANIFEST, manifest)
        yield


def release_if_empty(folder: Path) -> None:
    """Give up a claim under which nothing was made, so that corrected settings may use it."""
    files = (path for path in folder.rglob("*") if path.is_file())
    if [path for path in files if path.name not in (*CLUTTER, "done.json")] == [folder / MANIFEST]:
        shutil.rmtree(folder / "jobs", ignore_errors=True)
        (folder / MANIFEST).unlink()


def check_free(folder: Path, ours: Mapping[str, Any], *, may_grow: bool = False) -> int | None:
    """Returns the seeds that the folder was left with, if they are fewer than ours."""
    theirs = _manifest_of(folder, ours["kind"])
    if theirs is None:
        return None
    stored = migrated_settings(theirs["settings"])
    settings = json.loads(json.dumps(ours["settings"]))
    grows = may_grow and "seeds" in stored and stored["seeds"] < settings["seeds"]
    fewer: int | None = stored.pop("seeds") if grows else None
    if changed := [
        f"{name} was {value!r}, now {settings.get(name)!r}"
        for name, value in stored.items()
        if value != settings.get(name)
    ]:
        raise SymprobeError(f"{folder} has other settings: {'; '.join(changed[:5])}. {ADVICE}")
    if theirs["inputs"] != ours["inputs"]:
        raise SymprobeError(f"{folder} holds results from other inputs. {ADVICE}")
    return fewer


def check_command(folder: Path, kind: str, digest: str) -> None:
    """What can be told before there are results. `digest` stands for the command and its files."""
    theirs = _manifest_of(folder, kind)
    if theirs is not None and theirs.get("command", digest) != digest:
        raise SymprobeError(f"{folder} holds results from other inputs or settings. {ADVICE}")
    check_writable(folder)


def record_command(folder: Path, digest: str) -> None:
    write_json(folder / MANIFEST, read_manifest(folder) | {"command": digest})


def check_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        problem = "is read-only" if nearest.is_dir() else "is a file"
        raise SymprobeError(f"Cannot write to {folder}: {nearest} {problem}. {ADVICE}")


def _manifest_of(folder: Path, kind: str) -> dict[str, Any] | None:
    """None if the folder is new or empty."""
    if not (folder / MANIFEST).exists():
        if any(not _is_clutter(path) for path in folder.glob("*")):
            raise SymprobeError(f"{folder} already holds other files. {ADVICE}")
        return None
    theirs = read_manifest(folder)
    our_command, command = (COMMAND_OF.get(own, own) for own in (kind, theirs["kind"]))
    if command != our_command:
        raise SymprobeError(f"{folder} holds the results of {command!r}. {ADVICE}")
    return theirs


def _is_clutter(path: Path) -> bool:
    return path.name in CLUTTER or path.name.startswith("._") or path.suffix == PARTIAL_SUFFIX


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions
