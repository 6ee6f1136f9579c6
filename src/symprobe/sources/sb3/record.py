"""What an agent has kept of its training, and what that says about its observations."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from symprobe.sources.functions.forms import flattened
from symprobe.tasks.examination import Examiner
from symprobe.tasks.model import Model

RECENT_EPISODES = 10


class TrainingRecord(NamedTuple):
    """
    Attributes:
        last: (environments, ...). The last observations that reached the network.
        original: For an agent that `replays`: under VecNormalize the same before it, and otherwise
            those of the step before. Other agents keep some only under VecNormalize.
        score: The mean return of its last episodes.
    """

    steps: int
    last: Any
    original: Any
    replays: bool
    score: float | None

    def suggests_normalisation(self, examiner: Examiner, raw: Model) -> bool:
        """Whether it may have seen normalised observations. `raw` is the agent without any."""
        shown = None
        if self.last is not None:  # loading an agent into an environment forgets them
            last = flattened(self.last)
            if last.dtype.kind != "f":
                return False
            before = (
                flattened(self.original) if self.replays and self.original is not None else None
            )
            shown = examiner.could_show(last, before, raw)
        if shown is None:
            return self.original is not None and not self.replays
        return not shown


def mean_return(returns: Sequence[float]) -> float | None:
    return float(np.mean(returns[-RECENT_EPISODES:])) if returns else None
