"""A finite task: an MDP, where episodes start, and what agents, analysts and reports see of it."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from symprobe.analysis.relation import Relation
from symprobe.analysis.space import StateSpace, value_levels
from symprobe.mdp.model import MDP, reached
from symprobe.mdp.quotient import EXACT, Reduction, Tolerance
from symprobe.mdp.reduction import reduce_mdp
from symprobe.mdp.solve import Solution, solve
from symprobe.support.arrays import Array, Bools, Floats, Ints, first_members
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.files import read_arrays, write_arrays
from symprobe.support.groups import combined
from symprobe.support.remarks import Remark

ACTION_VALUES = "action values"
ADDED_STATE = "terminal"
MAX_PIXELS, MAX_NODES = 1_500_000, 2_000  # of a task that is drawn
STORED_WIDER = ("choice_start", "outcome_start")  # the digest depends on their type
MDP_ARRAYS = (
    "choice_start",
    "choice_action",
    "outcome_start",
    "successor",
    "probability",
    "reward",
)
TASK_ARRAYS = ("starts", "place", "depth", "pixel", "floor", "observations")


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    """Every array has one row per state of `mdp`.

    Attributes:
        starts: The states that episodes may start in; all non-terminal ones if left out.
        entrance: The state marked as the start, from which depth is counted.
        place: Coordinates (x, y), with y growing downwards.
        depth: The level of each state, if the task is a tree.
        pixel: The (x, y) of each state in the image that agents see, for a maze.
        floor: That image of the empty maze: 1 for floor and 0 for wall.
        slip: The chance that a move in a maze goes sideways.
        observations: What agents see instead. With neither, they see a one-hot state.
        tolerance: How far apart equivalent states may be, as in a task estimated from a log.
        notes: What a reader of its results must know about how it was made.
        incomplete: It was estimated from too little data to show that it lacks a symmetry.
        reordered: Which of `actions` and `states` its table lists in another order than it has
            them, so that an agent may have been made for either.
        keywords: Those that its environment was made with, if it comes from one.
        masks: (states, actions). The action masks that its environment gives.
    """

    name: str
    mdp: MDP
    starts: Ints | None = None
    entrance: int | None = None
    place: Floats | None = None
    depth: Ints | None = None
    pixel: Ints | None = None
    floor: Ints | None = None
    slip: float = 0.0
    observations: Floats | None = None
    tolerance: Tolerance = EXACT
    notes: tuple[str, ...] = ()
    incomplete: bool = False
    reordered: tuple[str, ...] = ()
    keywords: Mapping[str, Any] | None = None
    masks: Bools | None = None

    def __repr__(self) -> str:
        return f"Task({self.name!r}, {self.mdp})"

    @cached_property
    def live(self) -> Ints:
        """The non-terminal states that an episode can reach. Only these are analysed."""
        if self.starts is None:
            return np.flatnonzero(~self.mdp.terminal)
        return np.flatnonzero(reached(self.mdp.links, self.starts) & ~self.mdp.terminal)

    @property
    def caveats(self) -> list[str]:
        unreached = np.setdiff1d(np.flatnonzero(~self.mdp.terminal), self.live, assume_unique=True)
        if not len(unreached):
            return list(self.notes)
        names = listing(self.mdp.states[state] for state in unreached.tolist())
        note = f"No episode reaches {len(unreached):,} states, which are not analysed: {names}."
        return [*self.notes, Remark(note)]

    def check_order(self, whats: Collection[str], whose: str) -> None:
        """Refuses to go by the numbers of `actions` or `states` that could be meant otherwise."""
        if unknown := [what for what in self.reordered if what in whats]:
            raise SymprobeError(
                f"{self.name} does not list its {' and '.join(unknown)} in the order of their "
                f"names, so it is not known how {whose} numbers them. Pass --order table if it "
                "goes by the rows, or --order names if by name, as symprobe's own lists and "
                "TaskEnv do."
            )

    @property
    def start_states(self) -> Ints:
        return self.live if self.starts is None else self.starts

    @cached_property
    def solution(self) -> Solution:
        """With a tolerance, that of the quotient, so that equivalent states agree in it."""
        if self.tolerance.exact:
            return solve(self.mdp)
        reduction = self.reduction
        own = solve(reduction.quotient)
        return Solution(reduction.lift_values(own.values), reduction.lift_policy(own.optimal) > 0)

    @cached_property
    def reduction(self) -> Reduction:
        return reduce_mdp(self.mdp, tolerance=self.tolerance)

    @cached_property
    def space(self) -> StateSpace:
        """The live states with their relations and confounds."""
        values = self.solution.values
        q = self.mdp.by_action(self.mdp.backup(values), missing=np.nan)
        q = np.where(np.isnan(q), values[:, None], q)
        levels = value_levels(values)
        if (excess := self.solution.excess) is not None:
            levels = combined(levels, value_levels(excess))
        policy, names = self.optimal_sets("/")
        relations = [
            Relation("mdp", self.reduction.classes, rivals_labellings=False),
            Relation("policy", policy, exempt=(ACTION_VALUES,), is_action=True, label_names=names),
            Relation("value", levels, exempt=(ACTION_VALUES,), is_value=True),
        ]
        if self.depth is not None:
            relations.append(Relation("depth", self.depth))
        extent = None
        if self.place is not None:
            extent = np.array([self.place.min(axis=0), self.place.max(axis=0)])
        blocked = self.blocked_actions()
        return StateSpace(
            self.mdp.states,
            [relation.controlled_for(relations) for relation in relations],
            name=self.name,
            value=values,
            continuous_value=not self.mdp.deterministic,
            place=self.place,
            links=self.mdp.links,
            controls={"walls": blocked} if np.ptp(blocked[self.live], axis=0).any() else {},
            profiles={ACTION_VALUES: [q, q - values[:, None]]},
            listed=self.mdp.states,
            extent=extent,
        ).take(self.live)

    def optimal_sets(self, between: str) -> tuple[Ints, list[str]]:
        """Which set of optimal actions each state has, and the names in each set, joined."""
        optimal = self.solution.optimal
        labels = pd.factorize(combined(*np.packbits(optimal, axis=1).T))[0]
        rows = optimal[first_members(labels)]
        return labels, [between.join(compress(self.mdp.actions, row)) for row in rows]

    def blocked_actions(self) -> Floats:
        """States × actions: the chance that an action goes nowhere, which is all a wall does."""
        mdp = self.mdp
        stays = mdp.successor == mdp.choice_state[mdp.outcome_choice]
        chance = np.bincount(mdp.outcome_choice, mdp.probability * stays, mdp.n_choices)
        return np.where(mdp.choice_table >= 0, chance[mdp.choice_table], 1.0).round(9)


class Transitions(NamedTuple):
    """One entry per outcome, with states and actions as indices."""

    state: Ints
    action: Ints
    successor: Ints
    probability: Floats
    reward: Floats
    done: Bools

    def take(self, rows: Bools | Ints) -> "Transitions":
        return Transitions._make(column[rows] for column in self)


def episodic_task(
    name: str,
    states: Sequence[str],
    actions: Sequence[str],
    outcomes: Transitions,
    discount: float,
    **per_state: Array | None,
) -> Task:
    """A task in which only terminal states end an episode, from outcomes that say `done`.

    A state is terminal if it has no outcomes, or if all of them end the episode on the spot
    without reward. If `done` leads to any other, one last state is added. In the task's arrays
    `per_state`, it lies where episodes end, and looks like that place.
    """
    state, _, successor, probability, reward, done = outcomes
    idle = (done & (successor == state) & (reward == 0) & (probability > 0)) | (probability == 0)
    ends = np.bincount(state, done & (probability > 0), len(states)) > 0
    acts = np.bincount(state, minlength=len(states)) > 0
    live = (np.bincount(state, ~idle, len(states)) > 0) | (acts & ~ends)
    if not live.any():
        raise SymprobeError(f"{name} has only terminal states.")
    if (cut_short := done & live[successor] & (probability != 0)).any():
        added, taken = ADDED_STATE, set(states)
        while added in taken:
            added += "_"
        outcomes = outcomes._replace(successor=np.where(cut_short, len(states), successor))
        states = [*states, added]
    columns = outcomes.take(live[state])._asdict()
    del columns["done"]
    try:
        mdp = MDP.from_outcomes(states, actions, **columns, discount=discount)
    except SymprobeError as error:
        raise SymprobeError(f"{name}: {error}") from None
    like = np.append(np.arange(len(live)), successor[done][:1])[: len(states)]
    arrays: dict[str, Any] = {key: own[like] for key, own in per_state.items() if own is not None}
    return Task(name, mdp, **arrays)


def picture(task: Task, classes: Ints | None = None, prefix: str = "") -> dict[str, Array]:
    """Arrays for `report.maps`, or none if the task is too large to draw."""
    mdp = task.mdp
    if task.floor is not None and task.pixel is not None and task.floor.size <= MAX_PIXELS:
        layout = {"floor": task.floor, "place": task.pixel}
    elif mdp.n_states <= MAX_NODES:
        place = _by_value(task.solution.values) if task.place is None else task.place
        layout = {"links": np.transpose(mdp.links.nonzero()), "place": place}
    else:
        return {}
    arrays = {
        **layout,
        "terminal": mdp.terminal,
        "classes": task.reduction.classes if classes is None else classes,
        "values": task.solution.values,
        "optimal": task.solution.optimal,
    }
    return {prefix + name: array for name, array in arrays.items()}


def _by_value(values: Floats) -> Floats:
    """A column for each value, rising to the right, on an arc so that links do not coincide."""
    levels = value_levels(values)
    order = np.argsort(levels, kind="stable")
    rank = np.empty(len(values))
    rank[order] = np.arange(len(values)) - np.searchsorted(levels[order], levels[order])
    sizes, width = np.bincount(levels), max(levels.max(), 1)
    height = (rank - (sizes[levels] - 1) / 2) * width / (2 * sizes.max())
    return np.column_stack([levels, height - width / 5 * np.sin(np.pi * levels / width)])


def write_task(path: Path, task: Task) -> None:
    """As one file, so that a run folder needs nothing from outside."""
    write_arrays(path, *_parts(task))


def task_digest(task: Task) -> str:
    arrays, facts = _parts(task)
    digest = hashlib.sha256(repr([facts, {name: a.shape for name, a in arrays.items()}]).encode())
    for array in arrays.values():
        digest.update(array.tobytes())
    return digest.hexdigest()


def _parts(task: Task) -> tuple[dict[str, Array], dict[str, Any]]:
    mdp = task.mdp
    arrays = {name: getattr(mdp, name) for name in MDP_ARRAYS}
    arrays |= {name: arrays[name].astype(np.int64) for name in STORED_WIDER}
    arrays |= {name: a for name in TASK_ARRAYS if isinstance(a := getattr(task, name), np.ndarray)}
    facts = {"states": list(mdp.states), "actions": list(mdp.actions), "discount": mdp.discount}
    own: dict[str, Any] = {"name": task.name, "entrance": task.entrance, "slip": task.slip}
    if not task.tolerance.exact:
        own["tolerance"] = task.tolerance
    return arrays, {"mdp": facts, **own}


def read_task(path: Path) -> Task:
    stored: tuple[dict[str, Any], Any] = read_arrays(path)
    arrays, facts = stored
    arrays |= {name: arrays[name].astype(np.int32) for name in STORED_WIDER}
    own = facts.pop("mdp") | {name: arrays.pop(name) for name in MDP_ARRAYS}
    mdp = MDP(own.pop("states"), **own)
    tolerance = Tolerance(*facts.pop("tolerance", ()))
    return Task(mdp=mdp, tolerance=tolerance, **facts, **arrays)
