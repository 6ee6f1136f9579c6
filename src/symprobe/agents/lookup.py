"""The layers of a learner's networks in the states that it asks for."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from symprobe.agents.tabulated import Pass, TabulatedNetwork
from symprobe.support.arrays import Floats, Ints


class Tables:
    """Layers with one row for each of some distinct states. A network runs when first read."""

    def __init__(self, networks: Mapping[str, TabulatedNetwork], states: Ints | None) -> None:
        self._networks, self._states = networks, states
        self._passes: dict[str, Pass] = {}

    def __getitem__(self, name: str) -> Tensor:
        layers, layer = self._find(name)
        return layers[layer]

    def array(self, name: str) -> Floats:
        layers, layer = self._find(name)
        return layers.array(layer)

    def send_back(self, name: str, slope: Floats) -> None:
        layers, layer = self._find(name)
        layers.send_back(layer, slope)

    def _find(self, name: str) -> tuple[Pass, str]:
        network, dot, layer = name.rpartition(".")
        prefix = network + dot
        if prefix not in self._passes:
            self._passes[prefix] = self._networks[prefix](self._states)
        return self._passes[prefix], layer


@dataclass(frozen=True)
class Rows:
    """The answer for some states, which may repeat: `index` has each one's row in the `tables`."""

    tables: Tables
    states: Ints
    """The state of each row of the tables."""
    index: Ints

    def output(self, name: str) -> Floats:
        """One row for each state that was asked for."""
        return self.tables.array(name).take(self.index, axis=0)

    def of_tables(self) -> "Rows":
        """The same tables, asked for each of their states once."""
        return Rows(self.tables, self.states, np.arange(len(self.states)))

    def taken(self, name: str, actions: Ints, n_actions: int) -> Tensor:
        """For a loss: the part of each state's row that belongs to its action, as a row."""
        table = self.tables[name]
        choices = torch.from_numpy(self.index * n_actions + actions).to(table.device)
        return table.view(len(table) * n_actions, -1).index_select(0, choices)


class Lookup:
    """Evaluates all states at once, and keeps them, unless it is asked for few.

    `uses` is how many such requests the same weights will serve.
    """

    def __init__(
        self, networks: Mapping[str, TabulatedNetwork], n_states: int, uses: float = 1
    ) -> None:
        self._networks, self._all = networks, np.arange(n_states)
        self._few = n_states / 2 / uses
        self._whole: Tables | None = None

    def __call__(self, states: Ints | None = None) -> Rows:
        """In all states, by default. A loss may read only the latest answer."""
        if states is not None and self._whole is None and len(states) < self._few:
            distinct = np.unique(states)
            return Rows(Tables(self._networks, distinct), distinct, distinct.searchsorted(states))
        self._whole = self._whole or Tables(self._networks, None)
        return Rows(self._whole, self._all, self._all if states is None else states)

    def forget(self) -> None:
        """Call after the weights have changed."""
        self._whole = None
        for network in self._networks.values():
            network.forget()
