"""Agents of RL Baselines3 Zoo, each from one command to its findings and its report.

    python benchmarks/zoo.py FOLDER [--against SRC] [--only NAME...]

FOLDER holds agents such as ppo-Walker2d-v3. SRC is the src folder of another checkout, which then
probes each agent too. The target is 3 times as fast as release 0.2.0.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import pandas as pd

SOURCE = Path(__file__).resolve().parents[1] / "src"


def newest(task):
    name = task.rpartition("-v")[0]
    specs = (spec for spec in gym.registry.values() if spec.name == name and not spec.namespace)
    return max(specs, key=lambda spec: spec.version).id


def probed(source, agent, task):
    """The seconds that the whole command takes, and its summary."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "symprobe", "probe", agent, "--task", task, "--out", out]
        before, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(source)}
        subprocess.run(command, check=True, capture_output=True, env=environment)
        return time.perf_counter() - before, pd.read_csv(Path(out, "summary.csv"))


def last_hidden_layers(summary):
    """A row for the last hidden layer of the Q-network, or of the actor and of the first critic."""
    rows = summary[summary.stage == "trained"]
    rows = rows[rows.layer.str.fullmatch(r"((actor|critic)\.)?fc2")]
    columns = ["layer", "relation", "score", "similarity", "effect", "verdict", "form", "learned"]
    return rows[columns].round(2).to_string(index=False, na_rep="–")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--only", nargs="+")
    given = parser.parse_args()
    for agent in sorted(path for path in given.folder.iterdir() if path.is_dir()):
        if given.only and agent.name not in given.only:
            continue
        task = newest(agent.name.partition("-")[2])
        ours, summary = probed(SOURCE, agent, task)
        print(f"\n{agent.name} in {task}: {ours:.1f} s\n{last_hidden_layers(summary)}", flush=True)
        if given.against:
            theirs, summary = probed(given.against, agent, task)
            print(f"The other checkout: {theirs:.1f} s, {theirs / ours:.1f} × as long")
            print(last_hidden_layers(summary), flush=True)


if __name__ == "__main__":
    main()
