"""A MkDocs hook that adds the pages which do not lie under docs/."""

from pathlib import Path

from mkdocs.structure.files import File

import symprobe

ROOT = Path(__file__).parents[1]


def on_files(files, config):
    for name in ("README.md", "CHANGELOG.md"):
        text = (ROOT / name).read_text(encoding="utf-8").replace("](docs/", "](")
        files.append(File.generated(config, name, content=text))
    functions_first = sorted(symprobe.__all__, key=lambda name: (name[0].isupper(), name))
    entries = [f"::: symprobe.{name}" for name in functions_first]
    reference = "\n\n".join(["# Reference", *entries])
    files.append(File.generated(config, "reference.md", content=reference))
    return files
