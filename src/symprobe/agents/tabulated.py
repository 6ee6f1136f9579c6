"""A network evaluated on a task's states, with its optimiser.

Acting, targets and losses then only look up rows. This plain version runs on any device.
"""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw

from symprobe.agents.network import AgentNetwork
from symprobe.support.arrays import Floats, Ints
from symprobe.tasks.finite.observations import Scenes

# PyTorch's defaults for AdamW.
BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


class Pass:
    """A network's layers, each with one row for each of some states."""

    def __init__(self, tensors: dict[str, Tensor]) -> None:
        self._tensors = tensors

    def __getitem__(self, name: str) -> Tensor:
        """For a loss that autograd differentiates."""
        return self._tensors[name]

    def array(self, name: str) -> Floats:
        return self[name].numpy(force=True)

    def send_back(self, name: str, slope: Floats) -> None:
        """Take the gradient of a loss by one of the heads."""
        gradient = torch.from_numpy(slope).to(self[name].device)
        torch.autograd.backward(self[name], gradient, retain_graph=True)


class TabulatedNetwork:
    def __init__(
        self, network: AgentNetwork, scenes: Scenes, weight_decay: float, device: str = "cpu"
    ) -> None:
        self.network, self.weight_decay = network.to(device), weight_decay
        self._scenes, self._device = scenes, device
        self._all: Tensor | None = None
        self.weights = dict(network.named_parameters())
        self._means = [torch.zeros_like(weight) for weight in self.weights.values()]
        self._squares = [torch.zeros_like(weight) for weight in self.weights.values()]

    def __call__(self, states: Ints | None = None) -> Pass:
        """fc1, fc2 and the heads, in some distinct states or in all."""
        if states is not None:
            return Pass(self.network(self._observations(states)))
        if self._all is None:
            self._all = self._observations(None)
        return Pass(self.network(self._all))

    def _observations(self, states: Ints | None) -> Tensor:
        return torch.from_numpy(self._scenes.dense(states)).to(self._device)

    def forget(self) -> None:
        """Drop what was computed from the weights, after they were changed from outside."""

    def step(self, number: int, rate: float, max_norm: float | None = None) -> None:
        """Take AdamW's step `number`, counted from 1, and clear the gradients."""
        weights: list[Tensor] = list(self.weights.values())
        if max_norm is not None:
            torch.nn.utils.clip_grad_norm_(weights, max_norm)
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        taken = [torch.tensor(number - 1.0) for _ in weights]
        with torch.no_grad():
            adamw(
                *(weights, gradients, self._means, self._squares, [], taken),
                amsgrad=False,
                beta1=BETA1,
                beta2=BETA2,
                lr=rate,
                weight_decay=self.weight_decay,
                eps=EPSILON,
                maximize=False,
            )
        self.network.zero_grad()

    def optimiser_state(self) -> list[Tensor]:
        return [*self._means, *self._squares]

    def frozen_copy(self) -> Self:
        """A target network. It shares everything but the weights, and never steps."""
        twin = copy.copy(self)
        twin.network = copy.deepcopy(self.network).requires_grad_(False)
        twin.weights = dict(twin.network.named_parameters())
        return twin

    def follow(self, leader: Self, rate: float) -> None:
        """Move this share of the way to the leader's weights."""
        for name, weight in self.weights.items():
            weight.lerp_(leader.weights[name].detach(), rate)


@dataclass(frozen=True)
class Rows:
    """The layers of a learner's networks in some states, which may repeat.

    A layer is a table with a row for each distinct state. A network runs when it is first read.

    Attributes:
        states: The state of each row of the tables.
        index: The row of each state that was asked for.
        passes: Those made so far, by the prefix of their network.
    """

    networks: Mapping[str, TabulatedNetwork]
    states: Ints
    index: Ints
    passes: dict[str, Pass]
    everywhere: bool

    def table(self, name: str) -> Floats:
        layers, layer = self._find(name)
        return layers.array(layer)

    def output(self, name: str) -> Floats:
        """One row for each state that was asked for."""
        return self.table(name).take(self.index, axis=0)

    def tensor(self, name: str) -> Tensor:
        """The table, for a loss that autograd differentiates."""
        layers, layer = self._find(name)
        return layers[layer]

    def taken(self, name: str, actions: Ints, n_actions: int) -> Tensor:
        """For such a loss: the part of each state's row that belongs to its action, as a row."""
        table = self.tensor(name)
        choices = torch.from_numpy(self.index * n_actions + actions).to(table.device)
        return table.view(len(table) * n_actions, -1).index_select(0, choices)

    def send_back(self, name: str, slope: Floats) -> None:
        """Take a loss as its gradient by a head's table. Autograd costs more than most losses."""
        layers, layer = self._find(name)
        layers.send_back(layer, slope.astype(np.float32, order="C"))

    def regress(self, name: str, columns: Ints | int, targets: Floats, weight: float = 1) -> None:
        """Send back the mean of (a head's entry − target)² over the states that were asked for."""
        table = self.table(name)
        entries = self.index * table.shape[1] + columns
        errors = np.bincount(entries, table.take(entries) - targets, table.size)
        self.send_back(name, (2 * weight / len(targets) * errors).reshape(table.shape))

    def _find(self, name: str) -> tuple[Pass, str]:
        network, dot, layer = name.rpartition(".")
        if (prefix := network + dot) not in self.passes:
            self.passes[prefix] = self.networks[prefix](None if self.everywhere else self.states)
        return self.passes[prefix], layer


class Lookup:
    """Evaluates all states at once, and keeps them, unless it is asked for few.

    `uses` is how many such requests the same weights will serve.
    """

    def __init__(
        self, networks: Mapping[str, TabulatedNetwork], n_states: int, uses: float = 1
    ) -> None:
        self._networks, self._all = networks, np.arange(n_states)
        self._few = n_states / 2 / uses
        self._kept: dict[str, Pass] = {}

    def __call__(self, states: Ints | None = None) -> Rows:
        """In all states, by default. A loss may read only the latest answer."""
        if states is not None and not self._kept and len(states) < self._few:
            distinct = np.unique(states)
            return Rows(self._networks, distinct, distinct.searchsorted(states), {}, False)
        index = self._all if states is None else states
        return Rows(self._networks, self._all, index, self._kept, True)

    def forget(self) -> None:
        """Call after the weights have changed."""
        self._kept = {}
        for network in self._networks.values():
            network.forget()
