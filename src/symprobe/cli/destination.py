"""The folder for a command's results, checked before the work that would be lost."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

RESULTS = Path("results")
# These claim their folders themselves before they start, or have nothing to lose.
UNGUARDED = ("study", "train", "report")


def free_folder(kind: str) -> Path:
    """results/KIND, or results/KIND-2 and so on if that is taken."""
    candidates = (RESULTS / (kind if n == 1 else f"{kind}-{n}") for n in count(1))
    return next(folder for folder in candidates if not folder.exists())


@contextmanager
def guarded(command: str, arguments: Mapping[str, Any]) -> Iterator[None]:
    """Refuse an `--out` that holds anything but the results of this very command."""
    from symprobe.runs.folder import check_command, check_writable, record_command

    out = arguments.get("out")
    if command in UNGUARDED:
        yield
    elif out is None:
        check_writable(RESULTS)
        yield
    else:
        digest = _digest(
            {name: arguments[name] for name in sorted(arguments) if name != "out"}, out
        )
        check_command(out, command, digest)
        yield
        record_command(out, digest)


def _digest(arguments: Mapping[str, Any], out: Path) -> str:
    """Of the arguments, and of the contents of every file that they name."""
    digest = hashlib.sha256(repr(arguments).encode())
    for value in arguments.values():
        for item in value if isinstance(value, tuple) else [value]:
            for path in _files(item, out) if isinstance(item, str | Path) else ():
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _files(name: str | Path, out: Path) -> list[Path]:
    """A folder counts only where it was given as a path, not where a word happens to name one."""
    path = Path(name)
    if isinstance(name, Path) and path.is_dir():
        inside = (own for own in sorted(path.rglob("[!.]*")) if own.is_file())
        return [own for own in inside if out.resolve() not in own.resolve().parents]
    return [path] if os.path.isfile(path) else []  # noqa: PTH113 (a text map is too long a name)
