"""A tracker inside Stable-Baselines3's `learn`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback


class TrackerCallback(BaseCallback):
    """It measures between rollouts, where the weights have just been updated.

    `steps` are those at which the tracker has measured so far.
    """

    def __init__(
        self, track: Callable[[Any, int], Mapping[str, float]], steps: Sequence[int], every: int
    ) -> None:
        super().__init__()
        self._track, self._steps, self._every = track, steps, every

    def _on_rollout_start(self) -> None:
        self._measure(self._every)

    def _on_step(self) -> bool:
        return True

    def _on_training_end(self) -> None:
        self._measure(1)

    def _measure(self, gap: int) -> None:
        step = self.model.num_timesteps
        if self._steps and 0 <= step - self._steps[-1] < max(gap, 1):
            return
        for name, number in self._track(self.model, step).items():
            # The tables of text cut long names short, and raise when two then collide.
            self.logger.record(f"symprobe/{name}", number, exclude=("stdout", "log"))
        self.logger.dump(step)
