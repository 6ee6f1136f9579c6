"""Run a sweep through Slurm, and do to its jobs what a real cluster does.

    make slurm-check

They wait in a hidden partition. One is told that its time is up, on a cluster with JobRequeue=0,
and one is killed. The same command then finishes the sweep.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from symprobe.runs.slurm import GRACE_SECONDS, QUEUE_SECONDS

TIMEOUT, JOBS = 900, 4
NOBODY = 65534


def slurm(*command):
    return subprocess.check_output(command, text=True)


def queue(states):
    """From each job's id to its name in the sweep."""
    lines = slurm("squeue", "--all", "--noheader", f"--states={states}", "--format=%i %j")
    return dict(re.findall(r"(\d+) symprobe-\w+-(.*)", lines))


def wait_for(find, sweep):
    deadline = time.monotonic() + TIMEOUT
    while not (found := find()):
        assert sweep.poll() is None, "the sweep ended too soon"
        assert time.monotonic() < deadline, "nothing happened"
        time.sleep(0.5)
    return found


def finished(run):
    return {path: path.stat().st_mtime_ns for path in run.glob("jobs/*/done.json")}


def with_a_users_view(folder):
    """Variables under which squeue runs as `nobody`, since Slurm hides nothing from its owner."""
    if os.getuid() != 0:
        print("This cluster is yours, so you see all its partitions. Run as root to hide one.")
        return os.environ
    stand_in = folder / "squeue"
    demoted = f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups"
    stand_in.write_text(f'#!/bin/sh\nexec {demoted} {shutil.which("squeue")} "$@"\n')
    stand_in.chmod(0o755)
    held = slurm("sbatch", "--parsable", "--hold", "--partition=hidden", "--wrap=true").strip()
    assert not slurm(stand_in, "--noheader") and slurm(stand_in, "--noheader", "--all")
    slurm("scancel", held)
    return os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


def disturb(sweep, run):
    wait_for(lambda: len(queue("PENDING")) == JOBS, sweep)
    time.sleep(GRACE_SECONDS + 2 * QUEUE_SECONDS)
    assert sweep.poll() is None, "jobs that wait in a hidden partition were given up"
    print("The sweep waited for its jobs in a hidden partition.")
    slurm("scontrol", "update", "PartitionName=hidden", "State=UP")

    def at_work(but=None):
        running = queue("RUNNING").items()
        return [i for i, name in running if i != but and (run / "jobs" / name / ".lock").exists()]

    requeued = wait_for(at_work, sweep)[0]
    slurm("scancel", "--signal=USR2", requeued)  # as Slurm does shortly before the time limit
    killed = wait_for(lambda: at_work(but=requeued), sweep)[0]
    slurm("scancel", "--signal=KILL", "--full", killed)

    assert sweep.wait(TIMEOUT) == 2, "the sweep should report its failed job"
    record = slurm("scontrol", "show", "job", requeued).split()
    assert {"Requeue=1", "Restarts=1", "Account=lab", "MinMemoryNode=2G"} <= set(record), record
    assert (run / "jobs" / queue("all")[requeued] / "done.json").exists()
    print("The job whose time was up was requeued under JobRequeue=0, and finished.")


def main(folder):
    run, variables = folder / "run", with_a_users_view(folder)
    symprobe = [sys.executable, "-m", "symprobe"]
    command = [*symprobe, "study", "labyrinth", "--task", "room-small", "--seeds", "2"]
    command += ["--budget", "0.05", "--out", str(run), "--slurm", "--partition", "hidden"]
    command += ["--account", "lab", "--memory-gb", "2", "--minutes", "15"]

    assert "JobRequeue=0" in slurm("scontrol", "show", "config").replace(" ", "")
    slurm("scontrol", "update", "PartitionName=hidden", "State=DOWN")
    sweep = subprocess.Popen(command, env=variables)
    try:
        disturb(sweep, run)
    finally:
        sweep.kill()
    kept = finished(run)
    assert len(kept) == JOBS - 1, kept

    subprocess.run([*symprobe, "report", str(run)], check=True)
    assert "Partial results" in (run / "report.html").read_text()

    subprocess.run(command, check=True, timeout=TIMEOUT)
    assert len(finished(run)) == JOBS and kept.items() <= finished(run).items()
    assert len(pd.read_csv(run / "findings.csv").groupby(["source", "replicate"])) == JOBS
    print("The rerun did only the killed job, and the sweep is complete.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
