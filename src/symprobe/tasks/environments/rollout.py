"""The one loop that plays episodes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from symprobe.support.arrays import Array, Bools, Floats
from symprobe.support.errors import SymprobeError
from symprobe.tasks.environments.instances import Env, env_name
from symprobe.tasks.model import Policy

LONGEST = 5_000  # an episode that is still going by then is taken to have no end


class Transition(NamedTuple):
    """`episode` is the seed of the episode, and `allowed` the mask of actions, if there is one."""

    observation: Array
    action: Any
    successor: Array
    reward: float
    terminal: bool
    episode: int | None
    allowed: Bools | None = None

    @property
    def outcome(self) -> Floats:
        return np.append(self.successor, [self.reward, self.terminal])


def rollout(
    envs: Sequence[Env],
    policy: Policy,
    seeds: Sequence[int | None],
    longest: int = LONGEST,
    *,
    masked: bool = False,
    pack: Callable[[Any], Array] = np.array,
) -> Iterator[Transition]:
    """One episode in each environment, side by side, so that one call of `policy` serves them all.

    An episode that has ended repeats its last observation, and its action is ignored. The batch
    then never changes size, and a policy's memory can be anything.

    Args:
        masked: Whether the policy is told which actions are on offer.
        pack: From an environment's observation to an array of its own.
    """
    starts = [env.reset(seed=seed) for env, seed in zip(envs, seeds, strict=True)]
    seen = [pack(observation) for observation, _ in starts]
    masks = [_mask(env, own[1]) if masked else None for env, own in zip(envs, starts, strict=True)]
    running = list(range(len(envs)))
    for _ in range(longest):
        actions = policy(np.array(seen), np.array(masks) if masked else None)
        for lane in running.copy():
            before, action, allowed = seen[lane], actions[lane], masks[lane]
            observation, reward, terminal, timed_out, info = envs[lane].step(action)
            after = pack(observation)
            if terminal or timed_out:
                running.remove(lane)
            else:
                seen[lane], masks[lane] = after, _mask(envs[lane], info) if masked else None
            yield Transition(
                before, action, after, float(reward), bool(terminal), seeds[lane], allowed
            )
        if not running:
            return


def _mask(env: Env, info: dict[str, Any]) -> Bools:
    if env.has_wrapper_attr("action_masks"):
        return np.array(env.get_wrapper_attr("action_masks")(), bool)
    if "action_mask" in info:
        return np.array(info["action_mask"], bool)
    raise SymprobeError(
        f"The agent was trained with action masks, but {env_name(env)} gives none. In Python, pass "
        "the environment inside its ActionMasker. If every action is always allowed, pass "
        "--no-masks."
    )
