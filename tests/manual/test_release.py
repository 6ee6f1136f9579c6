"""What a user gets: the built wheel and its version."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import symprobe

ROOT = Path(__file__).parents[2]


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


def test_the_citation_and_the_changelog_have_this_version():
    assert f"\nversion: {symprobe.__version__}\n" in (ROOT / "CITATION.cff").read_text()
    assert f"\n## {symprobe.__version__}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
