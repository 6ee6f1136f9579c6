"""Agents of RL Baselines3 Zoo, each from one command to findings.

python benchmarks/zoo.py FOLDER OUT      FOLDER holds agents such as ppo-Walker2d-v3
"""

import resource
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import pandas as pd


def newest(task):
    name = task.rpartition("-v")[0]
    return max(
        (spec.version, spec.id)
        for spec in gym.registry.values()
        if spec.name == name and not spec.namespace
    )[1]


def cpu_seconds():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def last_hidden_layers(summary):
    """A row for the last hidden layer of the Q-network, or of the actor and of the first critic."""
    rows = summary[summary.stage == "trained"]
    rows = rows[rows.layer.str.fullmatch(r"((actor|critic)\.)?fc2")]
    words = rows[["verdict", "confound", "form", "learned"]].fillna("–").agg(" | ".join, axis=1)
    numbers = rows[["similarity", "untrained_similarity", "effect", "rigidity"]].round(2)
    return pd.concat([rows[["layer", "relation"]], numbers, words.rename("verdict")], axis=1)


def main(folder, out):
    for agent in sorted(path for path in Path(folder).iterdir() if path.is_dir()):
        task, before = newest(agent.name.partition("-")[2]), cpu_seconds()
        command = ["probe", agent, "--task", task, "--out", Path(out, agent.name)]
        subprocess.run(
            [sys.executable, "-m", "symprobe", *command], check=True, capture_output=True
        )
        summary = pd.read_csv(Path(out, agent.name, "summary.csv"))
        seconds = cpu_seconds() - before
        print(f"\n{agent.name} in {task}: {seconds:.0f} s, score {summary.score.max():.0f}")
        print(last_hidden_layers(summary).to_string(index=False), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
