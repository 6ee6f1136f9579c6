"""What an agent has kept of its training, and what that says about its observations."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from symprobe.sources.functions.arrays import flattened
from symprobe.support.errors import SymprobeError
from symprobe.tasks.examination import Examiner, Interface
from symprobe.tasks.model import Model

RECENT_EPISODES = 10
NO_BOUND = 1e30
STRAYING = 3  # times the range of random play, beyond which an observation is not the task's
LEAST_SEEN = 0.5  # of an agent's steps, that its statistics have counted
MAX_SCORE = 10  # standard deviations, which no normalised observation exceeds


class TrainingRecord(NamedTuple):
    """
    Attributes:
        last: (environments, ...). The last observations that reached the network.
        original: For an agent that `replays`: under VecNormalize the same before it, and otherwise
            those of the step before. Other agents keep some only under VecNormalize.
        score: The mean return of its last episodes.
        environments: How many it learned in. Each may have had statistics of its own.
    """

    steps: int = 0
    last: Any = None
    original: Any = None
    replays: bool = False
    score: float | None = None
    environments: int = 1

    def may_be_normalised(self, examiner: Examiner, seen: spaces.Space[Any], raw: Model) -> bool:
        """Whether it cannot be shown to have seen the task's own observations.

        Args:
            seen: The space that the agent was made for.
            raw: The agent without any statistics.
        """
        parts = seen.values() if isinstance(seen, spaces.Dict) else [seen]
        if not self.steps or not any(np.issubdtype(own.dtype, np.floating) for own in parts):
            return False
        if self.original is not None and not self.replays:
            return True
        interface = examiner.interface
        if "NormalizeObservation" in (interface.wrappers or ()):
            return False
        if _is_rescaled(seen, self.last, interface):
            return True
        if self.last is None:  # loading an agent into an environment forgets them
            return self.replays
        before = flattened(self.original) if self.original is not None else None
        shown = examiner.could_show(flattened(self.last), before, raw)
        if shown is None and before is not None:
            # A raw frame stack keeps numbers of the step before, and normalising keeps none.
            return not np.intersect1d(flattened(self.last), before).any()
        return self.replays if shown is None else not shown

    def check_normaliser(
        self, name: str, seen: Any, interface: Interface, own: Sequence[Any] | None = None
    ) -> None:
        """A task's `NormalizeObservation` must be the agent's `own`, or be able to pass for it."""
        if (running := interface.statistics) is None or not self.steps:
            return
        # That wrapper takes the bounds away.
        bounded = isinstance(seen, spaces.Box) and seen.bounded_above.any()
        if own == [] or (own is None and bounded and seen == interface.observation_space):
            raise SymprobeError(
                f"{name} does not seem to have been trained behind NormalizeObservation. Pass the "
                "task without it, or normalisation='none' to take the task as it is."
            )
        is_own = own and np.array_equal(own[0].mean, running.mean)
        if not is_own and self.cannot_have_had(running):
            raise other_statistics(name, "the task's NormalizeObservation")

    def cannot_have_had(self, running: Any) -> bool:
        """Whether a running mean and variance are too new to be those that it was trained with."""
        if not self.steps:
            return False
        if running.count < 1:  # a user may have set the moments, and not their count
            return not np.any(running.mean) and bool(np.all(running.var == 1))
        return bool(running.count < LEAST_SEEN * self.steps / self.environments)


def _is_rescaled(seen: spaces.Space[Any], last: Any, interface: Interface) -> bool:
    """Whether there are signs of a wrapper such as Gymnasium's NormalizeObservation."""
    own = interface.observation_space
    if not (isinstance(seen, spaces.Box) and isinstance(own, spaces.Box)):
        return False
    if not own.shape == seen.shape == interface.examples.shape[1:]:
        return False
    # Versions of Gymnasium differ in whether no bound is infinity or the largest float.
    ours, theirs = (np.clip([box.low, box.high], -NO_BOUND, NO_BOUND) for box in (seen, own))
    # VecFrameStack lists the bounds in another order than the frames.
    if not np.allclose(np.sort(ours, None), np.sort(theirs, None), rtol=1e-3):
        return True
    if (abs(ours) < NO_BOUND).any():
        return last is not None and not np.allclose(last, np.clip(last, *theirs), 0.5, 0.1)
    if seen.dtype != np.float32 or own.dtype != np.float32 or last is None:
        return bool(seen.dtype != own.dtype)
    # The spaces cannot differ, so what remains is whether its last observations are the task's.
    low, high = interface.examples.min(axis=0), interface.examples.max(axis=0)
    is_outside = np.maximum(low - last, last - high) > STRAYING * (high - low) + 1e-6
    return bool(is_outside.any() and abs(last).max() < MAX_SCORE)


def recent_return(returns: Sequence[float]) -> float | None:
    return float(np.mean(returns[-RECENT_EPISODES:])) if returns else None


def other_statistics(
    agent: str, wrapper: str, remedy: str = "pass normalisation='none' to add no others"
) -> SymprobeError:
    return SymprobeError(
        f"{agent} was trained for far longer than {wrapper} has run, so that does not seem to have "
        f"its statistics. Restore those of its training. If these are right, {remedy}."
    )


def statistics_missing(agent: str, remedy: str) -> SymprobeError:
    return SymprobeError(
        f"{agent} may have been trained on observations that this task does not seem to show, as "
        "under VecNormalize or NormalizeObservation, whose statistics an agent does not keep. "
        f"{remedy} --normalisation FILE: a .pkl, or JSON with obs_rms's mean and var. If it saw "
        "the task's own observations, pass --normalisation none."
    )
