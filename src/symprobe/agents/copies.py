"""Plain networks of a learner's architecture on a task's states: saved ones, and untrained ones."""

from collections.abc import Mapping
from dataclasses import replace
from weakref import WeakValueDictionary

import numpy as np
import torch

from symprobe.agents.network import Network
from symprobe.agents.training import learner_class, load_tensors
from symprobe.settings.training import AgentSettings
from symprobe.support.types import Array
from symprobe.tasks.finite.pixels import observe
from symprobe.tasks.finite.task import Task

MAX_KEPT_BYTES = 32 * 2**20  # of one untrained copy's layers


class Copies:
    """Every layer has one row per non-terminal state.

    Attributes:
        seen: The input.
        outputs: The names of the layers that are heads.
    """

    def __init__(self, task: Task, agent: AgentSettings) -> None:
        self._task, self._agent = task, agent
        self._untrained: dict[int, dict[str, Array]] = {}
        self.seen = observe(task, agent.view)[task.live]
        layout = learner_class(agent).architecture(agent, task.mdp.n_states, len(task.mdp.actions))
        self.outputs = tuple(prefix + head for prefix, heads in layout.items() for head in heads)

    def with_weights(self, weights: Mapping[str, Array]) -> dict[str, Array]:
        networks = self._networks(self._agent.seed)
        for prefix, network in networks.items():
            load_tensors({prefix + name: w for name, w in network.named_parameters()}, weights)
        return self._layers(networks)

    def untrained(self, seed: int) -> dict[str, Array]:
        """The layers that an agent with this seed starts with."""
        layers = self._untrained.get(seed) or self._layers(self._networks(seed))
        if sum(layer.nbytes for layer in layers.values()) <= MAX_KEPT_BYTES:
            self._untrained[seed] = layers
        return layers

    def _networks(self, seed: int) -> dict[str, Network]:
        agent = replace(self._agent, seed=seed)
        return learner_class(agent).networks(self._task, agent, self.seen.shape[1:])

    def _layers(self, networks: Mapping[str, Network]) -> dict[str, Array]:
        with torch.no_grad():
            return {
                prefix + name: np.asarray(layer)
                for prefix, network in networks.items()
                for name, layer in network(torch.from_numpy(self.seen)).items()
            }


_IN_USE: WeakValueDictionary[tuple[object, ...], Copies] = WeakValueDictionary()


def shared_copies(task: Task, agent: AgentSettings) -> Copies:
    """One object for all agents of this task, view and architecture, while any holds it."""
    layout = learner_class(agent).architecture(agent, task.mdp.n_states, len(task.mdp.actions))
    key = task, agent.view, repr(layout)
    if (copies := _IN_USE.get(key)) is None:
        copies = _IN_USE[key] = Copies(task, agent)
    return copies
