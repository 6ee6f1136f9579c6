"""The input of a network as a control: what it makes alike is no achievement of the network's."""

from dataclasses import replace

import numpy as np

from symprobe.analysis.space import StateSpace
from symprobe.support.types import Array


def with_input(space: StateSpace, received: Array) -> StateSpace:
    """`received` is (states, ...), on the scale that the network has it."""
    if received.ndim < 2:  # numbered states, which are all equally unlike
        return space
    flat = received.reshape(len(received), -1).astype(np.float32)
    features = (flat - flat.mean(axis=0)).astype(float)
    if flat.shape[1] > len(flat):  # the same distances and inner products, in fewer columns
        spectrum, basis = np.linalg.eigh(features @ features.T)
        features = basis * np.sqrt(spectrum.clip(0))
    return replace(space, controls={**space.controls, "input": features}, has_input=True)
