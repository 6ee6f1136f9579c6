"""A network evaluated on a task's states, with its optimiser.

Acting, targets and losses then only look up rows. This plain version runs on any device.
"""

import copy
from typing import Self

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from symprobe.agents.network import Network
from symprobe.support.arrays import Floats, Ints
from symprobe.tasks.finite.pixels import Scenes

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
        self, network: Network, scenes: Scenes, weight_decay: float, device: str = "cpu"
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
