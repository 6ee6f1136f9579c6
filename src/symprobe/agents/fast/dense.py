"""A fully connected layer, forward and backward. `by_x` is the gradient of the loss by x."""

from dataclasses import dataclass

import numpy as np

from symprobe.agents.fast.vectors import add_to, compiled, load
from symprobe.support.arrays import Floats

UNITS_AT_ONCE = (0,) * 32


@dataclass(frozen=True)
class Dense:
    """A layer's parameters, with `weight` as outputs × inputs, and room for their gradients."""

    weight: Floats
    bias: Floats
    by_weight: Floats
    by_bias: Floats

    def rectified(self, inputs: Floats) -> Floats:
        outputs = inputs @ self.weight.T
        rectify(outputs, self.bias)
        return outputs

    def backward(self, inputs: Floats, outputs: Floats, by_outputs: Floats) -> None:
        """Put `by_outputs` through the ReLU, in place, and fill in the gradients."""
        through_relu(by_outputs, outputs, self.by_bias)
        np.matmul(by_outputs.T, inputs, out=self.by_weight)

    def head_backward(self, inputs: Floats, by_outputs: Floats, by_inputs: Floats) -> None:
        """For a layer without a ReLU. Adds to its gradients and to `by_inputs`."""
        _through_head(inputs, self.weight, by_outputs, self.by_weight, self.by_bias, by_inputs)


@compiled
def rectify(sums: Floats, bias: Floats) -> None:
    """Add the bias to each row and apply the ReLU, in place."""
    for row in range(sums.shape[0]):
        for unit in range(sums.shape[1]):
            total = sums[row, unit] + bias[unit]
            sums[row, unit] = np.float32(0) if total < 0 else total


@compiled
def through_relu(gradient: Floats, activations: Floats, by_bias: Floats) -> None:
    """The reverse of `rectify`, in place. Adds to `by_bias`."""
    for row in range(gradient.shape[0]):
        for unit in range(gradient.shape[1]):
            kept = gradient[row, unit] * np.float32(activations[row, unit] > 0)
            gradient[row, unit] = kept
            by_bias[unit] += kept


@compiled
def _through_head(
    inputs: Floats,
    weight: Floats,
    by_outputs: Floats,
    by_weight: Floats,
    by_bias: Floats,
    by_inputs: Floats,
) -> None:
    """Add a linear layer's gradients to the last three. With few outputs, BLAS is slower."""
    parts = inputs.shape[1] // len(UNITS_AT_ONCE)
    for row in range(by_outputs.shape[0]):
        for output in range(by_outputs.shape[1]):
            slope = by_outputs[row, output]
            if slope:
                by_bias[output] += slope
                for part in range(parts):
                    of_row, of_output = row * parts + part, output * parts + part
                    add_to(by_weight, of_output, slope * load(inputs, of_row, UNITS_AT_ONCE))
                    add_to(by_inputs, of_row, slope * load(weight, of_output, UNITS_AT_ONCE))
