"""A small deterministic task, put to a language model with one prompt per state.

Its graph is written in one of the six formats of the paper's Figure 11, or in a user's own.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from symprobe.analysis.space import StateSpace
from symprobe.llm.encoding import Encoded, as_turn, common_start, tokenized
from symprobe.support.arrays import Floats, Ints
from symprobe.support.errors import SymprobeError, listing
from symprobe.tasks.finite.task import Task

MAX_NODES = 255
COMPASS = {"up": "North", "down": "South", "left": "West", "right": "East"}
OPPOSITE = {"North": "South", "South": "North", "East": "West", "West": "East"}
CUE = "Next move:"
T = TypeVar("T")
Rng = np.random.Generator
PLACEHOLDER = re.compile(r"\{(source|direction|target)\}")


class Edge(NamedTuple):
    source: int
    direction: str
    target: int


class MazeGraph(NamedTuple):
    """Nodes go by their numbers in the prompt. Edges are in order from the root outwards."""

    root: int
    edges: list[Edge]

    @property
    def is_tree(self) -> bool:
        links = {(edge.source, edge.target) for edge in self.edges}
        nodes = {node for link in links for node in link}
        two_way = all((target, source) in links for source, target in links)
        return two_way and len(self.edges) == 2 * len(nodes) - 2 == 2 * len(list(self.paths())) - 2

    def paths(self) -> Iterator[tuple[int, list[str]]]:
        """Each node with the directions from the root to it, depth first."""
        pending, seen = [(self.root, list[str]())], {self.root}
        while pending:
            node, path = pending.pop()
            yield node, path
            for edge in reversed(self.edges):
                if edge.source == node and edge.target not in seen:
                    seen.add(edge.target)
                    pending.append((edge.target, [*path, edge.direction]))


def edge_lines(template: str, graph: MazeGraph, rng: Rng, shuffled: bool = True) -> str:
    edges = _shuffled(graph.edges, rng) if shuffled else graph.edges
    line = PLACEHOLDER.sub(r"%(\1)s", template.replace("%", "%%"))
    return "\n".join(line % edge._asdict() for edge in edges)


def ascii_tree(graph: MazeGraph, rng: Rng) -> str:
    lines = [f"[{graph.root}] (Start)"]
    for node, path in list(graph.paths())[1:]:
        indent = "    " * (len(path) - 1)
        lines += [
            f"{indent}|",
            f"{indent}+--{path[-1]}-->",
            f"{indent}    [{node}] (came from {path[-1]})",
        ]
    return "\n".join(lines)


def adjacency(graph: MazeGraph, rng: Rng) -> str:
    nodes: dict[int, dict[str, int]] = {}
    for source, direction, target in _shuffled(graph.edges, rng):
        nodes.setdefault(source, {})[direction] = target
    return json.dumps(dict(_shuffled(list(nodes.items()), rng)), indent=2)


def path_lines(graph: MazeGraph, rng: Rng) -> str:
    paths = _shuffled(list(graph.paths()), rng)
    return "\n".join(f"Node {node}: {'-'.join(path) or 'Start'}" for node, path in paths)


ARROW = "{source} --{direction}--> {target}"
FORMATS: dict[str, Callable[[MazeGraph, Rng], str]] = {
    "edges-ordered": partial(edge_lines, ARROW, shuffled=False),
    "edges-shuffled": partial(edge_lines, ARROW),
    "ascii-tree": ascii_tree,
    "json": adjacency,
    "triples": partial(edge_lines, "{direction}({source}, {target})"),
    "paths": path_lines,
}
NEED_A_TREE = ("ascii-tree", "paths")


def describe(graph: MazeGraph, name: str, rng: Rng) -> str:
    """`name` is one of FORMATS, or the template of one edge."""
    if name in NEED_A_TREE and not graph.is_tree:
        raise SymprobeError(f"The format {name} needs a tree, and this task is not one.")
    if name in FORMATS:
        return FORMATS[name](graph, rng)
    if set(PLACEHOLDER.findall(name)) != set(Edge._fields):
        raise SymprobeError(
            f"There is no format {name!r}. Choose from {listing(FORMATS)}, or write a line with "
            "{source}, {direction} and {target} in it."
        )
    return edge_lines(name, graph, rng)


def _shuffled(items: list[T], rng: Rng) -> list[T]:
    return [items[index] for index in rng.permutation(len(items))]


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

    def _graph(self) -> MazeGraph:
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
        return MazeGraph(number[root], [Edge(number[s], d, number[t]) for s, d, t in edges])


def encode_puzzle(
    tokenizer: Any, prompts: Sequence[Prompt], answers: Sequence[str], readout: str, chat: bool
) -> Encoded:
    """Each prompt is followed by the cue, and by any tokens that all answers begin with."""
    texts = [f"{as_turn(tokenizer, p.text)}{CUE}" if chat else f"{p.text}\n{CUE}" for p in prompts]
    tokens = tokenized(tokenizer, texts, chat, return_offsets_mapping=readout != "answer")
    options = tokenizer([f"{CUE} {a}" for a in answers], add_special_tokens=False).input_ids
    cue, fork = token_count(tokenizer, CUE), len(common_start(options))
    firsts = [option[fork] for option in options if len(option) > fork]
    if len(set(firsts)) < len(answers):
        raise SymprobeError(f"The actions {list(answers)} begin with the same tokens. Rename them.")
    ids = [own + options[0][cue:fork] for own in tokens.input_ids]
    if readout == "answer":
        return Encoded(ids, [len(own) - 1 for own in ids], firsts)

    positions = []
    for prompt, text, spans in zip(prompts, texts, tokens.offset_mapping, strict=True):
        # Counted back from the prompt's end, since a template may trim its start.
        whole, unread = prompt.text.strip(), len(prompt.text) - prompt.ends[readout]
        end = text.rindex(whole) + len(whole) - unread
        positions.append(max(i for i, (start, stop) in enumerate(spans) if start < min(stop, end)))
    return Encoded(ids, positions, firsts)


def token_count(tokenizer: Any, text: str) -> int:
    return len(tokenizer(text, add_special_tokens=False).input_ids)
