"""A Gymnasium environment: playing it, and stepping it from a chosen state."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import gymnasium as gym
import numpy as np

from symprobe.support.errors import SymprobeError
from symprobe.support.types import Array

Env: TypeAlias = gym.Env[Any, Any]
SetState: TypeAlias = Callable[[Env, Array], None]

STRIDE = 5  # steps of random play between sampled states


class Step(NamedTuple):
    observation: Array
    reward: float
    terminal: bool


def make_env(env: str | Env) -> Env:
    try:
        return gym.make(env) if isinstance(env, str) else env
    except (gym.error.Error, ImportError) as error:
        raise SymprobeError(f"Gymnasium could not make {env}: {error}") from error


@dataclass(frozen=True, eq=False)
class Simulator:
    env: Env
    set_state: SetState | None = None

    @property
    def name(self) -> str:
        return self.env.spec.id if self.env.spec else type(self.env.unwrapped).__name__

    @cached_property
    def settable(self) -> bool:
        seen, _ = self.env.reset(seed=0)
        state = np.asarray(getattr(self.env.unwrapped, "state", ()))
        return bool(self.set_state or (state.shape == np.shape(seen) and np.allclose(state, seen)))

    def step(self, observation: Array, action: Any, seed: int = 0) -> Step:
        """What an action does in the state behind an observation. Needs `settable`."""
        self.env.reset(seed=seed)
        if self.set_state:
            self.set_state(self.env, observation.copy())
        else:
            self.env.unwrapped.state = observation.astype(float)  # type: ignore[attr-defined]
        seen, reward, terminal, *_ = self.env.step(action)
        return Step(np.array(seen), float(reward), bool(terminal))

    def random_play(self, count: int) -> Array:
        """(count, ...) observations."""
        env, states = self.env, []
        env.action_space.seed(0)
        seen, _ = env.reset(seed=0)
        for step in range(1, count * STRIDE + 1):
            seen, _, terminal, timed_out, _ = env.step(env.action_space.sample())
            if terminal or timed_out:
                seen, _ = env.reset()
            if step % STRIDE == 0:
                states.append(np.array(seen))
        return np.array(states)
