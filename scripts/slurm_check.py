"""Run a sweep through Slurm, kill one of its jobs, and finish it with the same command.

make slurm-check
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

TIMEOUT = 600


def kill_a_running_job(sweep):
    while sweep.poll() is None:
        command = ["squeue", "--me", "--noheader", "--states=RUNNING", "--format=%i %j"]
        if running := subprocess.check_output(command, text=True).split():
            subprocess.run(["scancel", "--signal=KILL", "--full", running[0]], check=True)
            return running[1]
        time.sleep(0.2)
    raise AssertionError("the sweep ended before any job ran")


def finished(run):
    return {path: path.stat().st_mtime_ns for path in run.glob("jobs/*/done.json")}


def main(run):
    command = [sys.executable, "-m", "symprobe", "study", "labyrinth", "--task", "labyrinth-small"]
    command += ["--seeds", "2", "--budget", "0.05", "--out", str(run)]
    command += ["--slurm", "--partition", "main", "--minutes", "10"]

    sweep = subprocess.Popen(command)
    print("Killed", kill_a_running_job(sweep))
    assert sweep.wait(TIMEOUT) == 2, "the sweep should report its failed job"
    kept = finished(run)
    assert len(kept) == 3, kept

    subprocess.run([sys.executable, "-m", "symprobe", "report", str(run)], check=True)
    assert "Partial results" in (run / "report.html").read_text()

    subprocess.run(command, check=True, timeout=TIMEOUT)
    assert len(finished(run)) == 4 and kept.items() <= finished(run).items()
    assert len(pd.read_csv(run / "findings.csv").groupby(["source", "replicate"])) == 4
    print("The rerun did only the missing job, and the sweep is complete.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder, "run"))
