"""Compare forms of the prediction from outputs, on DQN and PPO in the small maze only.

python benchmarks/prediction.py RUN, where RUN is a folder of `symprobe study geometry`
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from symprobe.analysis.geometry.gram import Geometry
from symprobe.analysis.relation import Pairs
from symprobe.sources.run import SavedAgent

POWERS = (1, 0.75, 0.5, 0.25)


def similarities(vectors, space):
    pairs = Pairs(len(space.states))
    cosines = pairs.of(Geometry(vectors).cosine)
    return np.array([cosines[pairs.related(space.relations[r])].mean() for r in ("mdp", "policy")])


def with_gram_raised(outputs, power):
    left, sizes, _ = np.linalg.svd(outputs - outputs.mean(axis=0), full_matrices=False)
    return left * sizes**power


def outputs_of(saved, trained):
    if saved.agent.algorithm == "ppo":
        return np.hstack([trained.layers[name] for name in trained.outputs]).astype(float)
    task, values = saved.task, saved.task.solution.values[:, None]
    q = task.mdp.by_action(task.mdp.backup(task.solution.values), missing=0.0)
    return (values - (values - q) / (1 - saved.agent.dqn.advantage_learning))[task.live]


rows = []
for folder in sorted(Path(sys.argv[1]).glob("jobs/*-labyrinth-small-*")):
    saved = SavedAgent(folder)
    if saved.agent.algorithm not in ("dqn", "ppo"):
        continue
    (trained,) = saved.representations(saved.checkpoints[-1:])
    measured = similarities(trained.layers["fc2"], saved.task.space)
    for power in POWERS:
        vectors = with_gram_raised(outputs_of(saved, trained), power)
        error = np.abs(similarities(vectors, saved.task.space) - measured).mean()
        rows.append(
            {"agent": f"{trained.source} {saved.condition}", "power": power, "error": error}
        )
table = pd.DataFrame(rows).pivot_table("error", "agent", "power", margins=True)
print("Mean absolute error, by the power of the outputs' Gram matrix")
print(table.drop(columns="All").round(3))
