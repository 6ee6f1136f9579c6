"""Training on finite tasks. Name parts to run only those: dqn, ppo, study, maze.

dqn, ppo: an update in the labyrinth, against Stable-Baselines3, and against plain PyTorch on the
    distinct states. That is the fairer baseline: it is symprobe's learner on the path that a GPU
    takes, with autograd and torch's AdamW. All have the same environment, network and settings,
    and one thread. Times are CPU time after a warm-up, and include acting and stepping the
    environments. They take turns, so all meet the same load.
study: `symprobe study labyrinth`, with nothing compiled beforehand.
maze: `symprobe train dqn` in a new 200×200 maze, with its analysis and report.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import torch
from scipy import ndimage
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv
from threadpoolctl import threadpool_limits

from symprobe import TaskEnv, load_task
from symprobe.agents.network import AgentNetwork
from symprobe.agents.training import learner_class
from symprobe.settings.training import SOLVED, WIDTH, AgentSettings

TASK = load_task("labyrinth")
OUR_UPDATES, PLAIN_UPDATES = 1_500, 40
MAZE_SIDE = 200


class Encoder(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, WIDTH)
        self.network = AgentNetwork(space.shape, {})

    def forward(self, observations):
        return self.network(observations)["fc2"]


def stock(agent):
    own = agent.learning
    envs = DummyVecEnv([lambda: TaskEnv(TASK)] * own.environments)
    policy = {"features_extractor_class": Encoder, "net_arch": []}
    policy["optimizer_class"] = torch.optim.AdamW
    shared = {"learning_rate": own.learning_rate, "batch_size": own.batch_size}
    shared |= {"policy_kwargs": policy, "seed": 0, "device": "cpu"}
    if agent.algorithm == "dqn":
        return DQN(
            "MlpPolicy",
            envs,
            buffer_size=own.buffer_size,
            learning_starts=0,
            train_freq=1,
            tau=own.target_rate,
            target_update_interval=own.target_interval * own.environments,
            exploration_initial_eps=own.epsilon,
            exploration_final_eps=own.epsilon,
            **shared,
        )
    # No early stop on the KL, so that the number of updates is known.
    weights = {"ent_coef": own.entropy_weight, "vf_coef": own.value_weight}
    return PPO("MlpPolicy", envs, n_steps=own.rollout, n_epochs=own.epochs, **weights, **shared)


def learn(learner, updates):
    """At least so many updates, in whole rounds. Returns how many there were."""
    before = learner.updates
    while learner.updates < before + updates:
        learner.learn(learner.agent.learning.learning_rate)
    return learner.updates - before


def updates(algorithm):
    agent = AgentSettings(algorithm=algorithm)
    own, theirs = agent.learning, stock(agent)
    # Any name but `cpu` takes the GPU's path.
    plain, ours = (learner_class(agent)(TASK, agent, device) for device in ("cpu:0", "cpu"))
    if algorithm == "dqn":
        theirs.learn(4 * own.environments)
        turns, steps, their_updates = 5, 4 * own.environments, 4
    else:
        theirs.predict(theirs.env.reset())
        turns, steps = 2, own.rollout * own.environments
        their_updates = own.epochs * steps // own.batch_size
    for learner in plain, ours:
        learn(learner, 1)

    def their_turn():
        theirs.learn(steps, reset_num_timesteps=False)
        return their_updates

    sides = {
        "SB3": their_turn,
        "plain PyTorch": partial(learn, plain, PLAIN_UPDATES / turns),
        "symprobe": partial(learn, ours, OUR_UPDATES / turns),
    }
    totals = pd.DataFrame(0.0, list(sides), ["seconds", "updates"])
    for _ in range(turns):
        for name, turn in sides.items():
            start, made = time.process_time(), turn()
            totals.loc[name] += np.array([time.process_time() - start, made])
    each = 1e3 * totals.seconds / totals.updates
    for name, milliseconds in each.items():
        print(f"{algorithm}: {name:14}{milliseconds:8.2f} ms{milliseconds / each.symprobe:7.0f}×")


def command(folder, *words):
    """Run it as a user would, and print its time and the memory of all its processes together."""
    line = [sys.executable, "-m", "symprobe", *words, "--out", folder / "run"]
    cold = os.environ | {"NUMBA_CACHE_DIR": str(folder / "compiled")}
    start, before, peak = time.monotonic(), os.times(), 0
    with psutil.Popen(line, env=cold, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.1)
    assert process.returncode == 0
    after = os.times()
    cpu = after.children_user + after.children_system
    cpu -= before.children_user + before.children_system
    print(f"{words[0]}: {time.monotonic() - start:.0f} s, {cpu:.0f} s of CPU, {peak / 1e9:.2f} GB")


def study():
    with tempfile.TemporaryDirectory() as scratch:
        command(Path(scratch), "study", "labyrinth")
        curves = pd.read_csv(Path(scratch, "run", "training.csv"))
        summary = pd.read_csv(Path(scratch, "run", "summary.csv"))
    shares = curves.groupby(["source", "replicate"]).optimal_share.last()
    print(f"{(shares >= SOLVED).sum()} of {len(shares)} agents solve the maze")
    last = summary.query("layer == 'fc2' and relation in ('mdp', 'policy')")
    print(last[["source", "relation", "similarity", "effect", "verdict"]].round(2).to_string())


def random_map(side):
    """A fifth of the cells are walls, and so are any that those cut off."""
    regions, _ = ndimage.label(np.random.default_rng(0).random((side, side)) > 0.2)
    cells = np.where(regions == np.bincount(regions[regions > 0]).argmax(), ".", "#")
    cells[tuple(np.argwhere(cells == ".")[0])] = "G"
    return "".join("".join(row) + "\n" for row in cells)


def maze():
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "maze.txt")
        path.write_text(random_map(MAZE_SIDE))
        command(Path(scratch), "train", "dqn", path)


PARTS = {
    "dqn": partial(updates, "dqn"),
    "ppo": partial(updates, "ppo"),
    "study": study,
    "maze": maze,
}

if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    threadpool_limits(1)
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
