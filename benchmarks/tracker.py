"""The time of a tracker's call on the labyrinth, after the first, which makes the design.

python benchmarks/tracker.py
"""

import time
import warnings

import numpy as np
import torch
from torch import nn

import symprobe


def networks(task):
    shape = symprobe.observe(task).shape[1:]

    def head(inputs, width):
        hidden = nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        return [nn.Flatten(), *hidden, nn.Linear(width, 4)]

    for width in 128, 512:
        yield f"MLP, {width} units", nn.Sequential(*head(np.prod(shape), width))
    convolutions = nn.Sequential(nn.Conv2d(1, 16, 3), nn.ReLU(), nn.Conv2d(16, 32, 3), nn.ReLU())
    features = convolutions(torch.zeros(shape)).numel()
    yield "The paper's CNN", nn.Sequential(*convolutions, *head(features, 128))


def main():
    warnings.simplefilter("ignore")
    task = symprobe.load_task("labyrinth")
    for name, network in networks(task):
        tracker, seconds = symprobe.Tracker(task), []
        for _ in range(6):
            start = time.perf_counter()
            numbers = tracker(network)
            seconds.append(time.perf_counter() - start)
        layers = sum(key.endswith("/mdp/effect") for key in numbers)
        each = 1000 * np.median(seconds[1:]) / layers
        print(
            f"{name}: {layers} layers, {each:.0f} ms each. The first call took {seconds[0]:.1f} s."
        )


if __name__ == "__main__":
    main()
