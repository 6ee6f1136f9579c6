"""What a user gets: the built wheel, and the tutorials as they are written."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import symprobe

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(python|bash|text)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run(command, folder, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | {"PATH": path} | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_wheel_works_away_from_the_checkout(tmp_path):
    run([sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT], tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    assert (site / "symprobe" / "py.typed").exists()
    where = run(
        [sys.executable, "-c", "import symprobe; print(symprobe.__file__)"],
        tmp_path,
        PYTHONPATH=str(site),
    )
    assert where.startswith(str(site))
    run(
        ["symprobe", "train", "ppo", "2x2", "--budget", "0.01", "--out", "run"],
        tmp_path,
        PYTHONPATH=str(site),
    )
    assert "ppo in 2x2" in (tmp_path / "run" / "report.html").read_text()


@pytest.mark.parametrize(
    "tutorial", sorted((ROOT / "docs" / "tutorials").glob("*.md")), ids=lambda p: p.stem
)
def test_a_tutorial_runs_and_prints_what_it_shows(tutorial, tmp_path):
    """Each block runs by itself. In a text block, … stands for anything."""
    printed = ""
    for language, block in BLOCK.findall(tutorial.read_text()):
        if language != "text":
            printed = run(
                [sys.executable, "-c", block] if language == "python" else ["bash", "-ec", block],
                tmp_path,
            )
            continue
        for line in block.splitlines():
            assert re.search(".*".join(map(re.escape, line.split("…"))), printed), printed
    assert list(tmp_path.rglob("report.html"))


def test_every_public_name_exists_and_is_documented():
    manual = (ROOT / "docs" / "api.md").read_text()
    described = set(re.findall(r"`(\w+)[`(]", "".join(re.findall(r"^\|[^|]*\|", manual, re.M))))
    assert {getattr(symprobe, name).__name__ for name in symprobe.__all__} == described
