"""Stable-Baselines3's agents, averaged."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium import spaces

from symprobe.sources.averaging.branches import Branches
from symprobe.sources.preparation import Normalise, Prepared
from symprobe.sources.sb3.policy import PolicyModel
from symprobe.sources.torch.untouched import untouched
from symprobe.support.arrays import Array, Bools
from symprobe.support.errors import SymprobeError
from symprobe.tasks.model import Model, Player


@dataclass(frozen=True, eq=False)
class AveragedAgent:
    """An agent's `predict`, averaged over a group. It is always deterministic.

    Attributes:
        model: Gives the actions, or a score for each, for the task's own observations.
        statistics: Those that the observations have been normalised by when they arrive.
    """

    model: Model
    branches: Branches
    statistics: Normalise | None

    def predict(
        self,
        observation: Array,
        state: Any = None,
        episode_start: Bools | None = None,
        deterministic: bool = True,
    ) -> tuple[Array, Any]:
        """Pass the `state` that it returns to the next call, if the agent has a memory."""
        shape = self.branches.inward.shape
        rows = np.reshape(observation, (-1, *shape))
        if self.statistics:
            mean, variance = self.statistics.moments[None]
            rows = rows * np.sqrt(variance + self.statistics.epsilon) + mean
        starts = np.zeros(len(rows), bool) | (False if episode_start is None else episode_start)
        fresh = self.branches.player(self.model.player)
        players = [fresh() if not state or start else state[n] for n, start in enumerate(starts)]
        actions = np.array([act(row) for act, row in zip(players, rows, strict=True)])
        single = np.ndim(observation) == len(shape)
        return actions[0] if single else actions, players if self.model.remembers else None

    def __call__(self, observations: Array) -> dict[str, Array]:
        """So that it can be probed as a function."""
        return {"actions": self.predict(observations)[0]}


def averaged_agent(model: Model, branches: Branches, live: bool) -> AveragedAgent:
    """A `live` agent is called behind its wrappers, and a saved one on the task's observations."""
    stages = model.stages if isinstance(model, Prepared) else []
    inner = model.model if isinstance(model, Prepared) else model
    assert isinstance(inner, PolicyModel)
    if inner.takes_masks:
        raise SymprobeError("An agent that takes action masks cannot be averaged.")
    plain = [own for own in stages if isinstance(own, Normalise) and None in own.moments]
    if live and len(plain) < len(stages):
        raise SymprobeError(
            "This agent sees the task through more than VecNormalize. Save it and pass its .zip, "
            "whose repair takes the task's own observations."
        )
    if isinstance(inner.action_space, spaces.Discrete):
        inner = _Scores(inner.policy)
    model = replace(model, model=inner) if isinstance(model, Prepared) else inner
    return AveragedAgent(model, branches, plain[0] if live and plain else None)


class _Scores(PolicyModel):
    """Its player gives each discrete action's value or log-probability."""

    def player(self) -> Player:
        policy, memory = self.policy, None

        def scores(observation: Any, allowed: Bools | None = None) -> Any:
            nonlocal memory
            with untouched(policy):
                seen, _ = policy.obs_to_tensor(observation)
                if not hasattr(policy, "get_distribution"):
                    network = getattr(policy, "q_net", None) or policy.quantile_net
                    return network(seen).reshape(-1, policy.action_space.n).mean(0).cpu().numpy()
                if self.remembers:
                    empty = next(policy.parameters()).new_zeros(policy.lstm_hidden_state_shape)
                    found, memory = policy.get_distribution(
                        seen, memory or (empty, empty), empty[0, :, 0]
                    )
                else:
                    found = policy.get_distribution(seen)
                return found.distribution.logits[0].cpu().numpy()

        return scores
