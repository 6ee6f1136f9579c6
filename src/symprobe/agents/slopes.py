"""Losses whose gradient by the outputs is written out, because autograd costs more than they do."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from symprobe.agents.lookup import Rows
from symprobe.support.arrays import Floats, Ints


@dataclass(frozen=True)
class Slopes:
    """A loss, as its gradient by each of the tables that it reads."""

    rows: Rows
    by_table: Mapping[str, Floats]

    def backward(self) -> None:
        for name, slope in self.by_table.items():
            self.rows.tables.send_back(name, slope.astype(np.float32, order="C"))


def squared_error(rows: Rows, name: str, columns: Ints | int, targets: Floats) -> Floats:
    """The slope, by a table, of the mean of (its entry − target)² over the states asked for."""
    table = rows.tables.array(name)
    entries = rows.index * table.shape[1] + columns
    errors = np.bincount(entries, table.take(entries) - targets, table.size)
    return (2 / len(targets) * errors).reshape(table.shape)
