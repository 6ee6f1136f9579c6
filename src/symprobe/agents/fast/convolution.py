"""A convolution that does the work of each distinct patch once. Outputs and gradients are exact.

Most of a maze or an Atari screen is background, so most patches are copies of each other. A feature
map is therefore held as a table of its distinct vectors, and a window lists the rows that it
covers. `by_x` is the gradient of the loss by x.
"""

from itertools import pairwise

import numpy as np

from symprobe.agents.fast.dense import rectify, through_relu
from symprobe.agents.fast.vectors import add_to, compiled, load, store, zeros
from symprobe.support.arrays import Array, Floats, Ints

CHANNELS_AT_ONCE = (0,) * 16


class Windows:
    """relu(bias + Σₖ table[windows[:, k]] @ kernel[:, k]), with a row for each window.

    A term is a row of the table at an offset k in the kernel. Each distinct one is multiplied
    once. A kernel is inputs × offsets × outputs, and contiguous. Inputs and outputs are multiples
    of 16.
    """

    def __init__(self, windows: Ints, n_rows: int) -> None:
        rows, bounds = np.empty(windows.size, np.int64), np.zeros(windows.shape[1] + 1, np.int64)
        self._terms = windows.astype(np.int64, order="C")
        _number_terms(self._terms, np.full(n_rows, -1), rows, bounds)
        self._rows = rows[: bounds[-1]]
        self._spans = [slice(*ends) for ends in pairwise(bounds.tolist())]

    def forward(self, table: Floats, kernel: Floats, bias: Floats) -> Floats:
        inputs = table.take(self._rows, axis=0)
        products = np.empty((len(inputs), len(bias)), np.float32)
        for offset, span in enumerate(self._spans):
            np.matmul(inputs[span], kernel[:, offset], products[span])
        outputs = np.empty((len(self._terms), len(bias)), np.float32)
        _gather(products, self._terms, outputs)
        rectify(outputs, bias)
        return outputs

    def backward(
        self, table: Floats, kernel: Floats, outputs: Floats, by_outputs: Floats, to_table: bool
    ) -> tuple[Floats, Floats, Floats]:
        """The gradients by the table (zeros unless `to_table`), the kernel and the bias.

        `by_outputs` is overwritten.
        """
        inputs, by_bias = table.take(self._rows, axis=0), np.zeros_like(outputs[0])
        through_relu(by_outputs, outputs, by_bias)
        by_products = np.zeros((len(inputs), len(by_bias)), np.float32)
        _scatter(by_outputs, self._terms, by_products)
        by_kernel, by_table = np.empty_like(kernel), np.zeros_like(table)
        for offset, span in enumerate(self._spans):
            np.matmul(inputs[span].T, by_products[span], by_kernel[:, offset])
        if to_table:
            by_inputs = np.empty_like(inputs)
            for offset, span in enumerate(self._spans):
                np.matmul(by_products[span], kernel[:, offset].T, by_inputs[span])
            _scatter(by_inputs, self._rows.reshape(-1, 1), by_table)
        return by_table, by_kernel, by_bias


def distinct_rows(rows: Array) -> tuple[Array, Ints]:
    """`np.unique(rows, axis=0, return_inverse=True)` by hashing, in order of appearance.

    Rows are compared by their bytes, of which each has a multiple of 4.
    """
    words, bits = np.ascontiguousarray(rows).view(np.uint32), len(rows).bit_length() + 1
    first, ids = np.empty((2, len(rows)), np.int64)
    found = _number_rows(words, bits, np.full(1 << bits, -1, np.int32), first, ids)
    return rows.take(first[:found], axis=0), ids


@compiled
def _number_rows(words: Array, bits: int, slots: Ints, first: Ints, ids: Ints) -> int:
    """Fill in each row's id, and each id's first row. Returns how many ids there are."""
    found = 0
    for row in range(len(words)):
        code = np.uint64(0)
        for column in range(words.shape[1]):
            code = (code + np.uint64(words[row, column])) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64(code >> np.uint64(64 - bits))
        while slots[slot] >= 0:
            other, difference = first[slots[slot]], 0
            for column in range(words.shape[1]):
                difference |= words[row, column] ^ words[other, column]
            if difference == 0:
                break
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot], first[found] = found, row
            found += 1
        ids[row] = slots[slot]
    return found


@compiled
def _number_terms(windows: Ints, latest: Ints, rows: Ints, bounds: Ints) -> None:
    """Replace the windows' rows by terms, which are numbered offset by offset.

    Fills in each term's row, and the term with which each offset begins. `latest` starts at −1,
    and holds each row's latest term.
    """
    count = 0
    for offset in range(windows.shape[1]):
        for window in range(len(windows)):
            row = windows[window, offset]
            if latest[row] < bounds[offset]:
                latest[row], rows[count] = count, row
                count += 1
            windows[window, offset] = latest[row]
        bounds[offset + 1] = count


@compiled
def _gather(values: Floats, lists: Ints, out: Floats) -> None:
    """Row i of `out` becomes the sum of the rows `lists[i]` of `values`."""
    parts = out.shape[1] // len(CHANNELS_AT_ONCE)
    for row in range(len(lists)):
        for part in range(parts):
            total = zeros(CHANNELS_AT_ONCE)
            for item in range(lists.shape[1]):
                total += load(values, lists[row, item] * parts + part, CHANNELS_AT_ONCE)
            store(out, row * parts + part, total)


@compiled
def _scatter(values: Floats, lists: Ints, out: Floats) -> None:
    """Add row i of `values` to the rows `lists[i]` of `out`."""
    parts = out.shape[1] // len(CHANNELS_AT_ONCE)
    for row in range(len(lists)):
        for part in range(parts):
            own = load(values, row * parts + part, CHANNELS_AT_ONCE)
            for item in range(lists.shape[1]):
                add_to(out, lists[row, item] * parts + part, own)
