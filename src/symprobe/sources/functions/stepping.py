"""Showing a network many observations: in batches, or step by step if it has a memory."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from symprobe.support.arrays import Array, Ints
from symprobe.support.errors import SymprobeError, listing
from symprobe.tasks.model import Context, Responses, episode_spans

BATCH = 512
Step: TypeAlias = Callable[[Ints, Any], tuple[Responses, Any]]
"""From the numbers of some observations, and a memory or None, to responses and the next memory."""


def respond_with(
    step: Step, count: int, context: Context, remembers: bool, batch: int = BATCH
) -> Responses:
    """The responses to those of `count` observations that the context reads."""
    read = context.rows(count)
    if remembers and context.ages is not None:
        return _along_episodes(step, context.ages, read)
    return _joined([step(rows, None)[0] for rows in _batches(read, batch)])


def _batches(rows: Ints, batch: int = BATCH) -> list[Ints]:
    # Evenly sized, so that no batch is a single row, whose axis a module might squeeze away.
    return np.array_split(rows, math.ceil(len(rows) / batch))


def _along_episodes(step: Step, ages: Ints, read: Ints) -> Responses:
    """Episodes run side by side. One that has ended repeats its last step, which is not read.

    The batch then never changes size, so that the memory can be anything.
    """
    wanted = np.zeros(len(ages), bool)
    wanted[read] = True
    spans = [span for span in episode_spans(ages) if wanted[span].any()]
    starts = np.array([span.start for span in spans])
    lengths = np.array([np.flatnonzero(wanted[span])[-1] + 1 for span in spans])
    parts, order = [], []
    for lanes in _batches(np.argsort(lengths, kind="stable")):
        memory = None
        for age in range(lengths[lanes].max()):
            rows = starts[lanes] + np.minimum(age, lengths[lanes] - 1)
            responses, memory = step(rows, memory)
            if len(kept := np.flatnonzero(wanted[rows] & (age < lengths[lanes]))):
                parts.append(_taken(responses, kept))
                order.append(rows[kept])
    position = np.zeros(len(ages), np.int64)
    position[np.concatenate(order)] = np.arange(wanted.sum())
    return _taken(_joined(parts), position[read])


def _taken(responses: Responses, rows: Ints) -> Responses:
    return responses._replace(
        layers={name: layer[rows] for name, layer in responses.layers.items()},
        actions=None if responses.actions is None else responses.actions[rows],
        values=None if responses.values is None else responses.values[rows],
    )


def _joined(parts: Sequence[Responses]) -> Responses:
    def joined(pieces: list[Array | None]) -> Array | None:
        present = [piece for piece in pieces if piece is not None]
        return np.concatenate(present) if present else None

    if len(parts) == 1:
        return parts[0]
    names = parts[0].layers.keys()
    if uneven := {name for part in parts for name in names ^ part.layers.keys()}:
        raise SymprobeError(
            f"The layers {listing(sorted(uneven))} are computed for some observations only. Pass "
            "a function that returns the layers which all of them share."
        )
    return parts[0]._replace(
        layers={name: np.concatenate([part.layers[name] for part in parts]) for name in names},
        actions=joined([part.actions for part in parts]),
        values=joined([part.values for part in parts]),
    )
