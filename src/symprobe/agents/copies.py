"""Networks of a learner's architecture on a task's states: saved ones, and untrained ones."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from weakref import WeakValueDictionary

import torch

from symprobe.agents.fast.network import FastNetwork
from symprobe.agents.network import AgentNetwork
from symprobe.agents.training import learner_class, load_tensors
from symprobe.settings.training import AgentSettings, layer_sizes
from symprobe.support.arrays import Array
from symprobe.tasks.finite.observations import scenes
from symprobe.tasks.finite.task import Task

MAX_EARLY_NUMBERS = 50_000_000  # in the input and the convolutions, over all states


class Copies:
    """Every layer has one row per non-terminal state.

    Attributes:
        seen: The input. If it and the convolutions are too large to hold, it is None, and the
            layers begin with fc1.
        outputs: The names of the layers that are heads.
    """

    def __init__(self, task: Task, agent: AgentSettings) -> None:
        self._task, self._agent = task, agent
        self._scenes = scenes(task, agent.view)
        early = len(task.live) * sum(layer_sizes(self._scenes.shape, agent.view.stride))
        self.seen = self._scenes.dense(task.live) if early <= MAX_EARLY_NUMBERS else None
        layout = learner_class(agent).architecture(agent, task.mdp.n_states, len(task.mdp.actions))
        self.outputs = tuple(prefix + head for prefix, heads in layout.items() for head in heads)

    def with_weights(self, weights: Mapping[str, Array]) -> dict[str, Array]:
        for prefix, network in self._loaded.items():
            load_tensors({prefix + name: w for name, w in network.named_parameters()}, weights)
        return self._layers(self._loaded)

    def untrained(self, seed: int) -> dict[str, Array]:
        """The layers that an agent with this seed starts with."""
        return self._layers(self._networks(seed))

    @cached_property
    def _loaded(self) -> dict[str, AgentNetwork]:
        return self._networks(self._agent.seed)

    def _networks(self, seed: int) -> dict[str, AgentNetwork]:
        agent = replace(self._agent, seed=seed)
        return learner_class(agent).networks(self._task, agent, self._scenes.shape)

    def _layers(self, networks: Mapping[str, AgentNetwork]) -> dict[str, Array]:
        return {
            prefix + name: layer
            for prefix, network in networks.items()
            for name, layer in self._run(network).items()
        }

    def _run(self, network: AgentNetwork) -> dict[str, Array]:
        if self.seen is None:
            layers = FastNetwork(network, self._scenes, weight_decay=0)(self._task.live)
            return {name: layers.array(name) for name in layers.arrays}
        with torch.no_grad():
            return {name: t.numpy() for name, t in network(torch.from_numpy(self.seen)).items()}


_IN_USE: WeakValueDictionary[tuple[object, ...], Copies] = WeakValueDictionary()


def shared_copies(task: Task, agent: AgentSettings) -> Copies:
    """One object for all agents of this task, view and architecture, while any holds it.

    The analysis then measures their untrained copies only once.
    """
    layout = learner_class(agent).architecture(agent, task.mdp.n_states, len(task.mdp.actions))
    key = task, agent.view, repr(layout)
    if (copies := _IN_USE.get(key)) is None:
        copies = _IN_USE[key] = Copies(task, agent)
    return copies
