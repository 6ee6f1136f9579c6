"""From a user's model of any kind to its average."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from symprobe.sources.agent_kinds import is_onnx
from symprobe.sources.averaging.branches import Branches
from symprobe.sources.forward import NetworkModel
from symprobe.sources.functions.model import FunctionModel
from symprobe.sources.network import Network
from symprobe.sources.preparation import Normalise
from symprobe.support.arrays import Array, Bools
from symprobe.support.errors import SymprobeError

CHOICES = "Choices cannot be averaged. Have the model give a score for each action."


def repair(
    network: Network, model: NetworkModel, branches: Branches, examples: Array
) -> tuple[Any, list[str]]:
    """The average of a `network` that was loaded as `model`, and the outputs that it leaves out."""
    agent: Any = network.agent
    if not isinstance(model, FunctionModel):
        return _averaged_agent(model, branches, live=not isinstance(agent, str | Path)), []
    if model.stages:
        raise SymprobeError(
            "A mirror acts on observations before they are normalised. Put the normalisation "
            "inside the model, and leave out --normalisation."
        )
    acting, count = str(model.roles.actions), spaces.flatdim(branches.action_space)
    with model.guard():
        found = model.runtime.run(model.convert(examples), len(examples), None, layers=False)
    if (given := found.outputs[acting]).dtype.kind != "f" or given.size != count * len(examples):
        raise SymprobeError(CHOICES)
    kept = [
        name
        for name, own in found.outputs.items()
        if own.dtype.kind != "f" or not branches.back(name, own[0].size, name == acting)
    ]
    if is_onnx(agent):
        from symprobe.sources.averaging.graphs import averaged_onnx
        from symprobe.sources.onnx_model import read_onnx

        return averaged_onnx(read_onnx(agent), branches, acting, examples), kept
    from symprobe.sources.averaging.callables import averaged_callable

    return averaged_callable(network, model, branches, examples), kept


@dataclass(frozen=True, eq=False)
class AveragedAgent:
    """A Stable-Baselines3 agent's `predict`, averaged over a group. It is always deterministic.

    Attributes:
        model: Gives the actions, or a score for each, for the task's own observations.
        statistics: Those that the observations have been normalised by when they arrive.
    """

    model: NetworkModel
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
        rows = np.reshape(observation, (-1, 1, *shape))
        if self.statistics:
            mean, variance = self.statistics.moments[None]
            rows = rows * np.sqrt(variance + self.statistics.epsilon) + mean
        starts = np.zeros(len(rows), bool) | (False if episode_start is None else episode_start)
        actors = [
            self.branches.actor(self.model) if not state or start else state[number]
            for number, start in enumerate(starts)
        ]
        actions = np.concatenate([act(row, None) for act, row in zip(actors, rows, strict=True)])
        single = np.ndim(observation) == len(shape)
        return actions[0] if single else actions, actors if self.model.remembers else None

    def __call__(self, observations: Array) -> dict[str, Array]:
        """So that it can be probed as a function."""
        return {"actions": self.predict(observations)[0]}


def _averaged_agent(model: NetworkModel, branches: Branches, live: bool) -> AveragedAgent:
    """A `live` agent is called behind its wrappers, and a saved one on the task's observations."""
    if model.takes_masks:
        raise SymprobeError("An agent that takes action masks cannot be averaged.")
    stages = model.stages if live and model.stages else []
    plain = [own for own in stages if isinstance(own, Normalise) and None in own.moments]
    if len(plain) < len(stages):
        raise SymprobeError(
            "This agent sees the task through more than VecNormalize. Save it and pass its .zip, "
            "whose repair takes the task's own observations."
        )
    return AveragedAgent(model.changed(raw=True), branches, plain[0] if plain else None)
