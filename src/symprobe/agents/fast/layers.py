"""The network's layers in NumPy, forward and backward. `by_x` is the gradient of the loss by x."""

from dataclasses import dataclass

import numpy as np

from symprobe.agents.fast import kernels
from symprobe.agents.fast.grids import pixel_grids, window_grids
from symprobe.agents.shapes import CHANNELS, KERNEL
from symprobe.support.arrays import Floats
from symprobe.tasks.finite.pixels import Scenes

CONV2: kernels.Width = (0,) * CHANNELS[-1]


@dataclass(frozen=True)
class Layer:
    """A layer's parameters, with `weight` as outputs × inputs, and room for their gradients."""

    weight: Floats
    bias: Floats
    by_weight: Floats
    by_bias: Floats

    def rectified(self, inputs: Floats) -> Floats:
        outputs = inputs @ self.weight.T
        kernels.rectify(outputs, self.bias)
        return outputs

    def backward(self, inputs: Floats, outputs: Floats, by_outputs: Floats) -> None:
        """Put `by_outputs` through the ReLU, in place, and fill in the gradients."""
        kernels.through_relu(by_outputs, outputs, self.by_bias)
        np.matmul(by_outputs.T, inputs, out=self.by_weight)

    def head_backward(self, inputs: Floats, by_outputs: Floats, by_inputs: Floats) -> None:
        """For a layer without a ReLU. Adds to its gradients and to `by_inputs`."""
        kernels.through_head(
            inputs, self.weight, by_outputs, self.by_weight, self.by_bias, by_inputs
        )


class Features:
    """The table of fc1's distinct inputs at a place: conv2's outputs, or else the pixels.

    Attributes:
        grids: Where each state has which row of that table.
    """

    def __init__(self, scenes: Scenes, stride: int) -> None:
        self._pixels, self.grids = pixel_grids(scenes)
        self.channels = CHANNELS[-1] if scenes.are_images else 1
        if scenes.are_images:
            patches, self.grids = window_grids(self.grids, stride)
            self._patches = self._pixels[patches].swapaxes(1, 2).reshape(len(patches), -1)
            windows, self.grids = window_grids(self.grids, stride)
            self._windows = (windows * KERNEL**2 + np.arange(KERNEL**2)).astype(np.uint32)

    def forward(self, layers: dict[str, Layer]) -> list[Floats]:
        """The table of each convolution. The last is fc1's input."""
        if "conv1" not in layers:
            return [self._pixels]
        first = layers["conv1"].rectified(self._patches)
        first[0] = 0
        # What each row would add at each position of the kernel; a window sums nine of these.
        shares = first @ _by_position(layers["conv2"].weight)
        second = np.empty((len(self._windows), len(CONV2)), np.float32)
        kernels.window_sums(self._windows, shares, CONV2, second)
        kernels.rectify(second, layers["conv2"].bias)
        second[0] = 0
        return [first, second]

    def backward(self, layers: dict[str, Layer], tables: list[Floats], by_table: Floats) -> None:
        if "conv1" not in layers:
            return
        (first, second), conv2 = tables, layers["conv2"]
        kernels.through_relu(by_table, second, conv2.by_bias)
        by_shares = np.zeros((len(first), KERNEL**2 * len(CONV2)), np.float32)
        kernels.through_windows(self._windows, by_table, CONV2, by_shares)
        conv2.by_weight[:] = (first.T @ by_shares).reshape(-1, len(CONV2)).T
        by_first = by_shares @ _by_position(conv2.weight).T
        layers["conv1"].backward(self._patches, first, by_first)


def _by_position(weight: Floats) -> Floats:
    """From outputs × (inputs, positions) to inputs × (positions, outputs)."""
    return weight.T.reshape(-1, KERNEL**2 * len(weight))
