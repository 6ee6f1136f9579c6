"""How often a network that was never trained is called encoded, invariant or learned.

python benchmarks/battery_untrained.py [DRAWS]
"""

import sys

import numpy as np
import pandas as pd
import torch
from torch import nn

import symprobe

WIDTH, STATES = 64, 100


def mlp(inputs, activation):
    return nn.Sequential(
        nn.Flatten(), nn.Linear(inputs, WIDTH), activation(), nn.Linear(WIDTH, WIDTH), activation()
    )


def orthogonal(inputs, activation):
    """Another initialisation than the one that `reset_parameters` gives."""
    network = mlp(inputs, activation)
    for layer in network[1::2]:
        nn.init.orthogonal_(layer.weight, np.sqrt(2))
        nn.init.zeros_(layer.bias)
    return network


def convolutional():
    layers = nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 11 * 11, WIDTH)
    return nn.Sequential(*layers, nn.ReLU())


def cases():
    pendulum = symprobe.Mirror("Pendulum-v1", lambda s: s * [1, -1, -1], np.negative, STATES)
    pole = symprobe.Mirror("CartPole-v1", np.negative, [1, 0], STATES)
    for name, task, inputs in ("Pendulum", pendulum, 3), ("CartPole", pole, 4):
        yield f"{name}, ReLU", task, lambda inputs=inputs: mlp(inputs, nn.ReLU)
        yield f"{name}, orthogonal ReLU", task, lambda inputs=inputs: orthogonal(inputs, nn.ReLU)
        yield f"{name}, orthogonal tanh", task, lambda inputs=inputs: orthogonal(inputs, nn.Tanh)
    yield "four-rooms, convolutional", symprobe.load_task("four-rooms"), convolutional


def main(draws=100):
    for name, task, make in cases():
        found = []
        for seed in range(int(draws)):
            torch.manual_seed(1_000 + seed)
            summary = symprobe.probe(make(), task=task, layers=["4"]).summary
            found.append(summary[summary.stage == "trained"].iloc[0])
        rows = pd.DataFrame(found)
        shares = {
            "encoded": rows.verdict == "encoded",
            "invariant": rows.form == "invariant",
            "learned": rows.learned == "yes",
        }
        print(f"{name:28}", *(f"{word} {hit.mean():4.0%} " for word, hit in shares.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
