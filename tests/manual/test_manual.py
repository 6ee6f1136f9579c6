"""The manual is true to the code. `make docs` checks its links."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import symprobe

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
GALLERY = sorted(page for page in (DOCS / "tutorials").glob("*.md") if page.stem != "README")
BLOCK = re.compile(r"^```(python|bash|text)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("example", GALLERY, ids=lambda page: page.stem)
def test_an_example_runs_and_prints_what_it_shows(example, command, capsys, tmp_path, monkeypatch):
    """Each block runs by itself. In a text block, … stands for anything, and spaces may vary."""
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    (tmp_path / "scripts").symlink_to(ROOT / "scripts")
    printed = ""
    for language, block in BLOCK.findall(example.read_text(encoding="utf-8")):
        if language == "python":
            exec(block, {"__name__": "__main__"})
            printed = capsys.readouterr().out
        elif language == "bash":  # any other commands come before the one call of symprobe
            before, arguments = re.split(r"^symprobe ", block, flags=re.MULTILINE)
            subprocess.run(["bash", "-ec", before], check=True)
            printed = command(*shlex.split(arguments.replace("\\\n", "")))
        else:
            for line in block.splitlines():
                pieces = " ".join(line.split()).split("…")
                pattern = ".*".join(map(re.escape, pieces))
                assert re.search(pattern, re.sub(" +", " ", printed)), printed
    assert list(tmp_path.rglob("report.html"))


def test_every_public_name_exists_and_is_documented():
    manual = (DOCS / "api.md").read_text(encoding="utf-8")
    described = set(re.findall(r"`(\w+)[`(]", "".join(re.findall(r"^\|[^|]*\|", manual, re.M))))
    assert {name for name in symprobe.__all__ if getattr(symprobe, name)} == described


def test_the_site_lists_every_page_and_the_gallery_every_example(tmp_path):
    runpy.run_path(ROOT / "scripts" / "gather_manual.py")["gather"](tmp_path)
    pages = {page.relative_to(tmp_path).as_posix() for page in tmp_path.rglob("*.md")}
    assert set(re.findall(r"[\w/-]+\.md", (ROOT / "mkdocs.yml").read_text())) == pages
    gallery = (DOCS / "tutorials" / "README.md").read_text(encoding="utf-8")
    assert set(re.findall(r"\]\(([\w-]+\.md)\)", gallery)) == {page.name for page in GALLERY}


def test_the_glossary_is_current():
    script = runpy.run_path(ROOT / "scripts" / "write_glossary.py")
    assert script["PAGE"].read_text(encoding="utf-8") == script["glossary"](), "run `make options`"
