"""A small deterministic task, put to a language model with one prompt per state."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from symprobe.analysis.space import StateSpace
from symprobe.llm.formats import Edge, Graph, describe
from symprobe.support.arrays import Floats, Ints
from symprobe.support.errors import SymprobeError
from symprobe.tasks.finite.task import Task

MAX_NODES = 255
COMPASS = {"up": "North", "down": "South", "left": "West", "right": "East"}
OPPOSITE = {"North": "South", "South": "North", "East": "West", "West": "East"}


class Prompt(NamedTuple):
    """`ends` holds, for each read-out, how many characters of `text` it has seen."""

    text: str
    ends: dict[str, int]


class Puzzle:
    """The task under one seeded numbering of its nodes, in one format.

    Attributes:
        moves: States × actions: where each leads, or −1 if nowhere.
    """

    def __init__(self, task: Task, style: str, seed: int) -> None:
        mdp = task.mdp
        if not mdp.deterministic or mdp.terminal.sum() != 1 or mdp.n_states > MAX_NODES:
            raise SymprobeError(
                f"A prompt needs a deterministic task with one goal and at most {MAX_NODES} "
                f"states, which {task.name} is not."
            )
        self.task, self.goal = task, int(mdp.terminal.argmax())
        self.directions = [COMPASS.get(action, action) for action in mdp.actions]
        ends = mdp.successor[mdp.outcome_start[:-1]]
        self.moves = mdp.by_action(np.where(ends == mdp.choice_state, -1, ends), missing=-1)
        rng = np.random.default_rng(seed)
        self.numbers = 1 + rng.permutation(mdp.n_states)
        self.graph = self._graph()
        self.description = describe(self.graph, style, rng)

    def prompts(self, preamble: str) -> list[Prompt]:
        """One for each non-terminal state, in the task's order."""
        prompts = []
        for number in self.numbers[self.task.live]:
            node = f"{preamble}\n\n{self.description}\n\nYou are currently at Node {number}"
            goal = f"{node}.\nYour goal is to reach Node {self.numbers[self.goal]}."
            prompts.append(Prompt(goal, {"node": len(node), "goal": len(goal)}))
        return prompts

    def space(self, token_counts: Sequence[int] | Ints) -> StateSpace:
        """The task's states, with the confounds of a prompt in place of those of an image."""
        live = self.numbers[self.task.live]
        mentions = [
            [m.start() for m in re.finditer(rf"\b{n}\b", self.description)] or [0] for n in live
        ]
        controls = {
            "tokens": np.asarray(token_counts),
            "prompt position": np.array([np.mean(own) / len(self.description) for own in mentions]),
            "exits": (self.moves[self.task.live] >= 0).sum(axis=1),
        }
        place = None if self.graph.is_tree else self.task.space.place
        return replace(self.task.space, place=place, controls=controls)

    def competence(self, scores: Floats) -> dict[str, float]:
        """Of the greedy choice among the moves that exist, given a score for each state and action.

        Navigation asks again at each node, and succeeds if it reaches the goal without a loop.
        Chance is a random choice among the same moves.
        """
        live, legal = self.task.live, self.moves >= 0
        optimal, choice = self.task.solution.optimal[live], np.zeros(len(legal), int)
        choice[live] = np.where(legal[live], scores, -np.inf).argmax(axis=1)
        guesses = (np.random.default_rng(0).random((200, *legal.shape)) * legal).argmax(axis=2)
        return {
            "optimal_share": float(optimal[np.arange(len(live)), choice[live]].mean()),
            "chance": float(((optimal & legal[live]).sum(1) / legal[live].sum(1).clip(1)).mean()),
            "navigation": self._arrivals(choice[None]),
            "navigation_chance": self._arrivals(guesses),
        }

    def _arrivals(self, policies: Ints) -> float:
        states = np.arange(len(self.moves))
        step = self.moves[states, policies]
        step = np.where(step >= 0, step, states)
        for _ in range(len(states).bit_length()):
            step = np.take_along_axis(step, step, axis=1)
        return float((step[:, self.task.live] == self.goal).mean())

    def _graph(self) -> Graph:
        root = int(self.task.live[0]) if self.task.entrance is None else self.task.entrance
        reached = breadth_first_order(self.task.mdp.links, root, False, False).tolist()
        rank = {state: place for place, state in enumerate(reached)}
        edges = [
            (s, self.directions[a], int(self.moves[s, a]))
            for s, a in np.argwhere(self.moves >= 0).tolist()
        ]
        # Episodes end at the goal, but a map without its exits would give it away.
        edges += [(t, OPPOSITE[d], s) for s, d, t in edges if t == self.goal and d in OPPOSITE]
        order = np.array([rank.get(state, len(rank)) for state in range(len(self.moves))])
        edges.sort(key=lambda edge: (*sorted(order[[edge[0], edge[2]]]), order[edge[0]]))
        number = self.numbers.tolist()
        return Graph(number[root], [Edge(number[s], d, number[t]) for s, d, t in edges])
