"""A layer on feature maps whose vectors repeat, as those of an Atari screen do.

A feature map is a table of its distinct vectors, and a window lists the rows that it covers. Each
row is multiplied once by each slice of the kernel that meets it, and a window adds its products up.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor

from symprobe.support.arrays import Array, Ints
from symprobe.support.compiling import CAN_CACHE


def table_layer(table: Tensor, windows: Ints, kernel: Tensor, bias: Tensor) -> Tensor:
    """relu(bias + Σₖ table[windows[:, k]] @ kernel[:, k]), as (windows, outputs).

    Args:
        table: (rows, inputs).
        windows: (windows, offsets).
        kernel: (inputs, offsets, outputs), contiguous.
    """
    outputs: Tensor = _TableLayer.apply(table, windows, kernel, bias)  # type: ignore[no-untyped-call]
    return outputs


class _TableLayer(torch.autograd.Function):
    """In NumPy, whose calls cost less than torch's: there is a product for each offset."""

    @staticmethod
    def forward(context: Any, table: Tensor, windows: Ints, kernel: Tensor, bias: Tensor) -> Tensor:
        rows, bounds, terms = _distinct_terms(windows, len(table))
        inputs, weights = table.detach().numpy()[rows], kernel.detach().numpy()
        spans = [slice(*ends) for ends in pairwise(bounds.tolist())]
        products = np.empty((len(rows), len(bias)), np.float32)
        for offset, span in enumerate(spans):
            np.matmul(inputs[span], weights[:, offset], out=products[span])
        outputs = torch.from_numpy(_rectified_sums(products, terms, bias.detach().numpy()))
        context.save_for_backward(kernel, outputs)
        context.terms = rows, spans, terms, inputs, len(table)
        return outputs

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, spans, terms, inputs, n_rows = context.terms
        weights, outputs = (saved.detach().numpy() for saved in context.saved_tensors)
        of_sums = gradient.numpy() * (outputs > 0)
        of_products = _spread(of_sums, terms, len(rows))
        of_weights, of_table = torch.empty(weights.shape), None
        slices = of_weights.numpy()
        for offset, span in enumerate(spans):
            np.matmul(inputs[span].T, of_products[span], out=slices[:, offset])
        if context.needs_input_grad[0]:
            of_inputs = np.empty_like(inputs)
            for offset, span in enumerate(spans):
                np.matmul(of_products[span], weights[:, offset].T, out=of_inputs[span])
            of_table = torch.from_numpy(_spread(of_inputs, rows[:, None], n_rows))
        return of_table, None, of_weights, torch.from_numpy(of_sums.sum(axis=0))


@njit(cache=CAN_CACHE)
def _distinct_terms(windows: Ints, n_rows: int) -> tuple[Ints, Ints, Ints]:
    """A term is a row at an offset. They are numbered offset by offset.

    Returns each term's row, the term with which each offset begins, and the windows as terms.
    """
    n_windows, n_offsets = windows.shape
    rows, bounds = np.empty(windows.size, np.int64), np.zeros(n_offsets + 1, np.int64)
    terms, latest = np.empty_like(windows), np.full(n_rows, -1)
    count = 0
    for offset in range(n_offsets):
        for window in range(n_windows):
            row = windows[window, offset]
            if latest[row] < bounds[offset]:
                latest[row], rows[count] = count, row
                count += 1
            terms[window, offset] = latest[row]
        bounds[offset + 1] = count
    return rows[:count], bounds, terms


@njit(cache=CAN_CACHE)
def _rectified_sums(products: Array, terms: Ints, bias: Array) -> Array:
    sums = np.empty((len(terms), len(bias)), np.float32)
    for window in range(len(terms)):
        for column in range(len(bias)):
            sums[window, column] = bias[column]
        for offset in range(terms.shape[1]):
            term = terms[window, offset]
            for column in range(len(bias)):
                sums[window, column] += products[term, column]
        for column in range(len(bias)):
            sums[window, column] = max(sums[window, column], np.float32(0))
    return sums


@njit(cache=CAN_CACHE)
def _spread(values: Array, targets: Ints, count: int) -> Array:
    """(count, columns), to whose rows `targets[i]` the row `values[i]` is added."""
    sums = np.zeros((count, values.shape[1]), np.float32)
    for row in range(len(values)):
        for offset in range(targets.shape[1]):
            target = targets[row, offset]
            for column in range(values.shape[1]):
                sums[target, column] += values[row, column]
    return sums
