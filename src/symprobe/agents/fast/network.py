"""The exact fast path: the same function of the same weights, without the repeated work.

Observations of a finite task differ little from each other. So each convolution is computed once
per distinct receptive field, and fc1 as the background's response plus a correction from the few
places where a state differs from it. Units of fc1 that are off go no further.

PyTorch at most differentiates the loss by the layers that it reads. The rest is done here.
"""

import copy
from typing import Self

import numpy as np
import torch
from torch import Tensor

from symprobe.agents.fast.adam import Parameters
from symprobe.agents.fast.corrections import Corrections
from symprobe.agents.fast.dense import rectify, through_relu
from symprobe.agents.fast.dormancy import Dormancy
from symprobe.agents.fast.features import Features
from symprobe.agents.network import AgentNetwork
from symprobe.agents.tabulated import Pass, TabulatedNetwork
from symprobe.settings.training import WIDTH
from symprobe.support.arrays import Floats, Ints
from symprobe.tasks.finite.observations import Scenes

UNITS: Ints = np.arange(WIDTH)


class FastPass(Pass):
    """In `arrays`, fc1 has only the `active` units."""

    def __init__(self, corrections: Corrections, active: Ints, arrays: dict[str, Floats]) -> None:
        super().__init__({})
        self.corrections, self.active, self.arrays = corrections, active, arrays
        self._slopes: dict[str, Floats] = {}

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._tensors:
            self._tensors[name] = torch.from_numpy(self.array(name)).requires_grad_()
        return self._tensors[name]

    def array(self, name: str) -> Floats:
        if name != "fc1":
            return self.arrays[name]
        whole = np.zeros((len(self.arrays[name]), WIDTH), np.float32)
        whole[:, self.active] = self.arrays[name]
        return whole

    def send_back(self, name: str, slope: Floats) -> None:
        self._slopes[name] = slope

    def slopes(self) -> dict[str, Floats]:
        """The loss's gradient by each layer that it has read directly."""
        read = self._tensors.items()
        found = {name: t.grad.contiguous().numpy() for name, t in read if t.grad is not None}
        return found | self._slopes


class FastNetwork(TabulatedNetwork):
    def __init__(self, network: AgentNetwork, scenes: Scenes, weight_decay: float) -> None:
        self.weight_decay = weight_decay
        self._features = features = Features(scenes, network.stride)
        self._everywhere = Corrections.of(features.grids, scenes.n_states, features.channels)
        self._adopt(network)
        self._dormancy: Dormancy | None = Dormancy(
            self._everywhere, self._fc1, self.parameters.idle
        )
        self._latest: FastPass

    def _adopt(self, network: AgentNetwork) -> None:
        self.network, self.parameters = network, Parameters(network)
        self.weights, self._heads = dict(network.named_parameters()), list(network.heads)
        fc1 = self.parameters.layers["fc1"]
        self._fc1 = fc1.weight.reshape(WIDTH, -1, self._features.channels)
        self._tables: list[Floats] = []  # the distinct outputs of each convolution

    def __call__(self, states: Ints | None = None) -> FastPass:
        layers = self.parameters.layers
        corrections = self._everywhere if states is None else self._everywhere.within(states)
        self._tables = self._tables or self._features.forward(layers)
        table, bias, units = self._tables[-1], layers["fc1"].bias, UNITS
        if self._dormancy:
            units = self._dormancy.maybe_on(corrections, table, bias)
        sums = corrections.sums(table, self._fc1, units)
        shared = sums.background + bias[units]
        (on,) = (sums.peaks + shared > 0).nonzero()
        fc1, active = sums.own.take(on, axis=1), units[on]
        rectify(fc1, shared[on])
        fc2: Floats = fc1 @ layers["fc2"].weight.T[active]
        rectify(fc2, layers["fc2"].bias)
        arrays: dict[str, Floats] = {"fc1": fc1, "fc2": fc2}
        for head in self._heads:
            features = fc2
            if hidden := layers.get(f"head_layers.{head}"):
                features = arrays[f"{head}_fc"] = hidden.rectified(fc2)
            last = layers[f"heads.{head}"]
            arrays[head] = features @ last.weight.T + last.bias
        self._latest = FastPass(corrections, active, arrays)
        return self._latest

    def forget(self) -> None:
        self._tables = []

    def backward(self) -> None:
        """Carry the loss's gradients from the layers of the latest pass to the parameters."""
        layers, latest = self.parameters.layers, self._latest
        arrays, active, given = latest.arrays, latest.active, latest.slopes()
        self.parameters.clear_gradients(active)
        by_fc2 = np.zeros(arrays["fc2"].shape, np.float32)
        if "fc2" in given:
            by_fc2 += given["fc2"]
        for head in self._heads:
            last = layers[f"heads.{head}"]
            if hidden := layers.get(f"head_layers.{head}"):
                features, by_features = arrays[f"{head}_fc"], np.zeros_like(by_fc2)
                last.head_backward(features, given[head], by_features)
                hidden.backward(arrays["fc2"], features, by_features)
                by_fc2 += by_features @ hidden.weight
            else:
                last.head_backward(arrays["fc2"], given[head], by_fc2)
        through_relu(by_fc2, arrays["fc2"], layers["fc2"].by_bias)
        layers["fc2"].by_weight[:, active] = by_fc2.T @ arrays["fc1"]

        by_sum = np.zeros((len(by_fc2) + 1, len(active)), np.float32)
        by_bias, by_fc1 = by_sum[0], by_sum[1:]
        np.matmul(by_fc2, layers["fc2"].weight.take(active, axis=1), out=by_fc1)
        if "fc1" in given:
            by_fc1 += given["fc1"][:, active]
        through_relu(by_fc1, arrays["fc1"], by_bias)
        layers["fc1"].by_bias[active] = by_bias
        by_table = latest.corrections.backward(
            self._tables[-1], self._fc1, active, by_sum, layers["fc1"].by_weight
        )
        self._features.backward(layers, self._tables, by_table)

    def step(self, number: int, rate: float, max_norm: float | None = None) -> None:
        self.backward()
        keep = float(np.float32(1 - rate * self.weight_decay))
        self.parameters.step(number, rate, keep, max_norm)
        if self._dormancy:
            self._dormancy.after_step(self._latest.active, keep)
        self.forget()

    def optimiser_state(self) -> list[Tensor]:
        return self.parameters.optimiser_state()

    def frozen_copy(self) -> Self:
        twin = copy.copy(self)
        twin._adopt(copy.deepcopy(self.network).requires_grad_(False))
        twin._dormancy = None  # its weights go on moving after the leader's have come to rest
        return twin

    def follow(self, leader: Self, rate: float) -> None:
        self.parameters.follow(leader.parameters, rate)
        self.forget()
