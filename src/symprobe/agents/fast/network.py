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

from symprobe.agents.fast import adam, kernels
from symprobe.agents.fast.corrections import Corrections
from symprobe.agents.fast.dormancy import Dormancy
from symprobe.agents.fast.layers import Features
from symprobe.agents.fast.parameters import Parameters
from symprobe.agents.network import Network
from symprobe.agents.shapes import WIDTH
from symprobe.agents.tabulated import Pass, TabulatedNetwork
from symprobe.support.arrays import Floats, Ints
from symprobe.tasks.finite.pixels import Scenes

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
    def __init__(self, network: Network, scenes: Scenes, weight_decay: float) -> None:
        self.weight_decay = weight_decay
        self._features = Features(scenes, network.stride)
        self._everywhere = Corrections.of(
            self._features.grids, scenes.n_states, self._features.channels
        )
        self._adopt(network)
        self._dormancy: Dormancy | None = Dormancy(
            self._everywhere, self._fc1, self._parameters.idle
        )
        self._latest: FastPass

    def _adopt(self, network: Network) -> None:
        self.network, self._parameters = network, Parameters(network)
        self.weights, self._heads = dict(network.named_parameters()), list(network.heads)
        self._fc1 = self._parameters.layers["fc1"].weight.reshape(
            WIDTH, -1, self._features.channels
        )
        self._tables: list[Floats] = []

    def __call__(self, states: Ints | None = None) -> FastPass:
        layers = self._parameters.layers
        corrections = self._everywhere if states is None else self._everywhere.within(states)
        table, bias, units = self.tables()[-1], layers["fc1"].bias, UNITS
        if self._dormancy:
            units = self._dormancy.maybe_on(corrections, table, bias)
        sums = corrections.sums(table, self._fc1, units)
        shared = sums.background + bias[units]
        (on,) = (sums.peaks + shared > 0).nonzero()
        fc1, active = np.empty((len(sums.own), len(on)), np.float32), units[on]
        kernels.rectify_columns(sums.own, on, shared, fc1)
        fc2: Floats = fc1 @ layers["fc2"].weight.T[active]
        kernels.rectify(fc2, layers["fc2"].bias)
        arrays: dict[str, Floats] = {"fc1": fc1, "fc2": fc2}
        for head in self._heads:
            features = fc2
            if hidden := layers.get(f"{head}_fc"):
                features = arrays[f"{head}_fc"] = hidden.rectified(fc2)
            arrays[head] = features @ layers[head].weight.T + layers[head].bias
        self._latest = FastPass(corrections, active, arrays)
        return self._latest

    def tables(self) -> list[Floats]:
        """The distinct outputs of each convolution at a place."""
        self._tables = self._tables or self._features.forward(self._parameters.layers)
        return self._tables

    def forget(self) -> None:
        self._tables = []

    def backward(self) -> None:
        """Carry the loss's gradients from the layers of the latest pass to the parameters."""
        layers, latest = self._parameters.layers, self._latest
        arrays, active, given = latest.arrays, latest.active, latest.slopes()
        self._parameters.clear_gradients(active)
        by_fc2 = np.zeros(arrays["fc2"].shape, np.float32)
        if "fc2" in given:
            by_fc2 += given["fc2"]
        for head in self._heads:
            if (hidden := f"{head}_fc") in layers:
                by_hidden = np.zeros_like(by_fc2)
                layers[head].head_backward(arrays[hidden], given[head], by_hidden)
                layers[hidden].backward(arrays["fc2"], arrays[hidden], by_hidden)
                by_fc2 += by_hidden @ layers[hidden].weight
            else:
                layers[head].head_backward(arrays["fc2"], given[head], by_fc2)
        kernels.through_relu(by_fc2, arrays["fc2"], layers["fc2"].by_bias)
        layers["fc2"].by_weight[:, active] = by_fc2.T @ arrays["fc1"]

        by_sum = np.zeros((len(by_fc2) + 1, len(active)), np.float32)
        by_bias, by_fc1 = by_sum[0], by_sum[1:]
        np.matmul(by_fc2, layers["fc2"].weight.take(active, axis=1), out=by_fc1)
        if "fc1" in given:
            by_fc1 += given["fc1"][:, active]
        kernels.through_relu(by_fc1, arrays["fc1"], by_bias)
        layers["fc1"].by_bias[active] = by_bias
        by_table = latest.corrections.backward(
            self._tables[-1], self._fc1, active, by_sum, layers["fc1"].by_weight
        )
        self._features.backward(layers, self._tables, by_table)

    def gradients(self) -> dict[str, Floats]:
        """What `backward` has found, by the names of the weights."""
        return self._parameters.gradients()

    def step(self, number: int, rate: float, max_norm: float | None = None) -> None:
        self.backward()
        scale = 1.0
        if max_norm is not None:
            scale = min(1.0, max_norm / (self._parameters.gradient_norm() + 1e-6))
        constants = adam.constants(number, rate, self.weight_decay, scale)
        self._parameters.step(constants)
        if self._dormancy:
            self._dormancy.after_step(self._latest.active, float(constants[adam.KEEP]))
        self.forget()

    def optimiser_state(self) -> list[Tensor]:
        return self._parameters.optimiser_state()

    def frozen_copy(self) -> Self:
        twin = copy.copy(self)
        twin._adopt(copy.deepcopy(self.network).requires_grad_(False))
        twin._dormancy = None  # its weights go on moving after the leader's have come to rest
        return twin

    def follow(self, leader: Self, rate: float) -> None:
        self._parameters.follow(leader._parameters, rate)
        self.forget()
