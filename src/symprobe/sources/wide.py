"""A layer with far more units than states, kept as a few points that have its geometry."""

from typing import Any

import numpy as np
from scipy import sparse

from symprobe.analysis.geometry.gram import (
    MOST_LOUD,
    SPARSE_DENSITY,
    as_dense,
    square_root,
    typical_row,
    unit_blocks,
    unit_variances,
    varying_units,
)
from symprobe.support.arrays import Array, Floats, Ints

LEAST_NUMBERS, LEAST_RATIO = 4_000_000, 8  # in the layer; of its units to its rows
OF_INNER_PRODUCTS = {"cosine", "euclidean", "cka", "information"}  # measures that need no units


def is_wide(rows: int, batch: Array) -> bool:
    units = int(batch[0].size)
    return units >= LEAST_RATIO * rows and units * rows >= LEAST_NUMBERS


class WideLayer:
    """Gathers a layer batch by batch, as its differences from a typical row.

    A convolution's response to a small object is sparse then, and is never held whole.
    """

    def __init__(self, rows: int, batch: Array) -> None:
        flat = batch.reshape(len(batch), -1)
        self._typical = typical_row(flat)
        self.shape = rows, *batch.shape[1:]
        self._entries: list[tuple[Floats, Ints, Ints]] = []
        self._dense: Array | None = None

    def __setitem__(self, rows: Ints, batch: Array) -> None:
        flat, typical = batch.reshape(len(batch), -1), self._typical
        differs = flat != typical
        if self._dense is None and np.count_nonzero(differs) < SPARSE_DENSITY * flat.size:
            row, unit = np.divmod(np.flatnonzero(differs), len(typical))
            self._entries.append((flat[row, unit].astype(float), rows[row], unit))
            return
        if self._dense is None:
            self._dense = np.tile(
                typical.astype(np.result_type(flat, np.float32)), (self.shape[0], 1)
            )
            for values, *places in self._entries:
                self._dense[*places] = values
        self._dense[rows] = flat

    def condensed(self) -> tuple[Floats, int]:
        """(rows, about as many columns) with the layer's distances, and how many units vary.

        The loudest units stay as they are, and the rest is spread evenly over the other columns.
        The analysis then finds the same outliers as in the layer itself.
        """
        from scipy.fft import idct

        count, typical = self.shape[0], self._typical.astype(float)
        if (dense := self._dense) is None:
            values, row, unit = map(np.concatenate, zip(*self._entries, strict=True))
            whole = sparse.csc_array((values - typical[unit], (row, unit)), (count, len(typical)))

        def columns(units: Ints | slice) -> Any:
            return whole[:, units] if dense is None else dense[:, units] - typical[units]

        gram, variances = np.zeros((count, count)), np.zeros(len(typical))
        varying = 0
        for units in [slice(None)] if dense is None else unit_blocks(dense):
            points = columns(units)
            gram += as_dense(points @ points.T)
            variances[units] = unit_variances(points)
            high, low = (as_dense(end).ravel() for end in (points.max(axis=0), points.min(axis=0)))
            varying += int(varying_units(points, typical[units] + high, typical[units] + low).sum())
        if not np.isfinite(gram).all():  # which the representation refuses, naming the states
            return np.diagonal(gram)[:, None], varying
        loudest = as_dense(columns(np.argpartition(-variances, MOST_LOUD)[:MOST_LOUD]))
        rest = idct(square_root(gram - loudest @ loudest.T), n=count, norm="ortho")
        return np.hstack([loudest, rest]) * (varying > 0), varying
