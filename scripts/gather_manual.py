"""Gather the manual's pages in build/manual: docs/, the README, the changelog and the reference.

make docs
"""

import shutil
from pathlib import Path

import symprobe

ROOT = Path(__file__).parents[1]
OPAQUE = ("Environment", "TaskEnv")  # their methods are for symprobe and Gymnasium to call


def gather(pages: Path) -> None:
    shutil.rmtree(pages, ignore_errors=True)
    shutil.copytree(ROOT / "docs", pages)
    for name in ("README.md", "CHANGELOG.md"):
        text = (ROOT / name).read_text(encoding="utf-8").replace("](docs/", "](")
        (pages / name).write_text(text, encoding="utf-8")
    functions_first = sorted(symprobe.__all__, key=lambda name: (name[0].isupper(), name))
    entries = [
        f"::: symprobe.{name}\n    options: {{members: {'false' if name in OPAQUE else 'null'}}}"
        for name in functions_first
    ]
    (pages / "reference.md").write_text("\n\n".join(["# Reference", *entries]), encoding="utf-8")


if __name__ == "__main__":
    gather(ROOT / "build" / "manual")
