"""A log of transitions between vectors, in which symmetries can be sought and tested."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from symprobe.analysis.space import StateSpace
from symprobe.mdp.reduction import Counterexample
from symprobe.support.arrays import Array, Bools, Floats, Ints
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import Table
from symprobe.symmetry.evidence import Discovery, of_observation_claims
from symprobe.symmetry.experience import Experience
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.group import TELLING_STATES
from symprobe.symmetry.prediction import PredictionTest
from symprobe.symmetry.search import search_statistically
from symprobe.tasks.domain import Domain, Partition
from symprobe.tasks.finite.table import read_done

ACTION = re.compile(r"action(_?\d+|_.+)?")
MAX_DISCRETE = 32
STRETCH = 250  # steps, after which a long episode counts as a new one
MAX_STEPS = 200_000


@dataclass(frozen=True, eq=False)
class Log(Domain):
    source: str
    experience: Experience
    legend: str
    tolerance: float
    claims: Sequence[Symmetry] | None = None

    @property
    def name(self) -> str:
        return self.source

    @property
    def space(self) -> StateSpace:
        raise SymprobeError(
            f"{self.name} is a log of coordinates, in which no agent can be run. Give the "
            "environment as the task, with the log's symmetries.csv as --generators."
        )

    @property
    def symmetries(self) -> Sequence[Symmetry]:
        return self.discover().generators if self.claims is None else self.claims

    def discover(self) -> Discovery:
        if self.claims is None:
            found = search_statistically(self.experience, self._test, self._test)
        else:
            tested = [(claim, self._test(claim)) for claim in self.claims]
            found = of_observation_claims(tested, self.experience.observations[:TELLING_STATES])
        return replace(found, notes=[self.legend, *found.notes])

    def verify(
        self, claim: Symmetry | Partition, *, keep_actions: bool = False
    ) -> Counterexample | None:
        if not isinstance(claim, Symmetry):
            raise SymprobeError("Give the claim as Symmetry(observations=..., actions=...).")
        evidence = self._test(claim)
        if evidence.holds == "undecided":
            raise SymprobeError(f"The data cannot tell whether that holds. {evidence.reason}")
        return evidence.counterexample

    @cached_property
    def _test(self) -> PredictionTest:
        return PredictionTest(self.experience, self.tolerance)


def read_log(table: Table, name: str, tolerance: float) -> Log:
    """Each column X with a column next_X is a coordinate, in the order of the table."""
    actions = [column for column in table.columns if ACTION.fullmatch(column)]
    own = [c for c in table.columns if f"next_{c}" in table.columns and c not in actions]
    if not actions:
        raise SymprobeError(
            f"{table.name} needs a column 'action', or 'action_0', 'action_1' and so on."
        )
    paired = {f"next_{column}" for column in (*own, *actions)}
    if lone := [c for c in table.columns if c.startswith("next_") and c not in paired]:
        raise SymprobeError(f"{table.name} has {listing(lone)}, but not the value before the step.")
    table = table.take(np.arange(min(len(table), MAX_STEPS)))
    before, after = table.numbers(own), table.numbers([f"next_{column}" for column in own])
    done, (taken, space) = read_done(table), _actions(table, actions)
    episodes = _episodes(table, before, after, done)
    rewards = table.numbers(["reward"])[:, 0]
    legend = f"Counted from 0, the coordinates are {listing(own, len(own))}."
    if len(table) == MAX_STEPS:
        legend += f" Only the first {MAX_STEPS:,} steps were used."
    experience = Experience(before, taken, after, rewards, done, episodes, space)
    return Log(name, experience, legend, tolerance)


def _actions(table: Table, columns: Sequence[str]) -> tuple[Array, spaces.Space[Any]]:
    """One column of a few whole numbers holds discrete actions."""
    values = table.numbers(columns)
    if len(columns) == 1 and not (values % 1).any() and np.ptp(values) < MAX_DISCRETE:
        whole = values[:, 0].astype(np.int64)
        return whole, spaces.Discrete(int(np.ptp(whole)) + 1, start=int(whole.min()))
    return values, spaces.Box(-np.inf, np.inf, (len(columns),), np.float64)


def _episodes(table: Table, before: Floats, after: Floats, done: Bools) -> Ints:
    """From the column `episode`, or else from where a row does not continue the one above."""
    if "episode" in table.columns:
        episode = table.coded("episode")[0]
    else:
        episode = np.cumsum(np.append(False, done[:-1] | (before[1:] != after[:-1]).any(axis=1)))
    order = np.argsort(episode, kind="stable")
    age = np.empty(len(episode), np.int64)
    age[order] = np.arange(len(episode)) - np.searchsorted(episode[order], episode[order])
    return np.unique([episode, age // STRETCH], axis=1, return_inverse=True)[1]
