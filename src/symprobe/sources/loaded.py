"""A user's agent as a model, with what was learned in reading it."""

from collections.abc import Sequence
from typing import NamedTuple

from symprobe.tasks.model import Model


class Loaded(NamedTuple):
    """`recorded_score` is its mean return at the end of training, where it has kept that."""

    model: Model
    notes: Sequence[str] = ()
    recorded_score: float | None = None
