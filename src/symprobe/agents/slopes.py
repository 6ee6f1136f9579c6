"""Losses whose gradient by the outputs is written out, because autograd costs more than they do."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from symprobe.agents.lookup import Rows
from symprobe.support.types import Floats, Ints


@dataclass(frozen=True)
class Slopes:
    """A loss, as its gradient by each table that it reads."""

    by_table: Iterable[tuple[Tensor, Floats]]

    def backward(self) -> None:
        for table, slope in self.by_table:
            gradient = torch.from_numpy(slope.astype(np.float32, order="C"))
            if table.is_leaf:  # the fast path takes it from here
                table.grad = gradient
            else:
                table.backward(gradient.to(table.device), retain_graph=True)  # type: ignore[no-untyped-call]


def squared_error(
    rows: Rows, name: str, columns: Ints | int, targets: Floats
) -> tuple[Tensor, Floats]:
    """A table, and the slope of the mean of (its entry − target)² over the rows asked for."""
    table = rows.tables[name]
    outputs = table.numpy(force=True)
    entries = rows.index * outputs.shape[1] + columns
    errors = np.bincount(entries, outputs.take(entries) - targets, outputs.size)
    return table, (2 / len(targets) * errors).reshape(outputs.shape)
