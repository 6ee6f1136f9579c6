"""An auxiliary loss that makes equivalent states alike."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from symprobe.support.arrays import Ints
from symprobe.support.errors import SymprobeError


class ClassSpread:
    """The share of a layer's variance that lies within classes.

    It counts only directions, and only states that have an equivalent. Otherwise a network lowers
    it by blowing up a few states, and leaves the rest as they are.
    """

    def __init__(self, states: Ints, classes: Ints, device: str = "cpu") -> None:
        shared = np.bincount(classes)[classes] > 1
        _, index, sizes = np.unique(classes[shared], return_inverse=True, return_counts=True)
        if len(sizes) < 2:
            raise SymprobeError("The symmetry loss needs two classes of equivalent states or more.")
        self._states, self._class = (
            torch.tensor(a, device=device) for a in (states[shared], index)
        )
        self._sizes = torch.tensor(sizes, dtype=torch.float32, device=device)

    def __call__(self, layer: Tensor) -> Tensor:
        rows = normalize(layer.index_select(0, self._states))
        centred = rows - rows.mean(0)
        sums = rows.new_zeros(len(self._sizes), rows.shape[1]).index_add(0, self._class, centred)
        between = (sums.square().sum(1) / self._sizes).sum()
        return 1 - between / (centred.square().sum() + 1e-12)
