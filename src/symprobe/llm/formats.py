"""A task's graph in words: the six formats of the paper's Figure 11, and users' own."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from symprobe.support.errors import SymprobeError, listing

T = TypeVar("T")
Rng = np.random.Generator
PLACEHOLDER = re.compile(r"\{(source|direction|target)\}")


class Edge(NamedTuple):
    source: int
    direction: str
    target: int


@dataclass(frozen=True)
class Graph:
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


def edge_lines(template: str, graph: Graph, rng: Rng, shuffled: bool = True) -> str:
    edges = _shuffled(graph.edges, rng) if shuffled else graph.edges
    return "\n".join(_filled(template, edge) for edge in edges)


def ascii_tree(graph: Graph, rng: Rng) -> str:
    lines = [f"[{graph.root}] (Start)"]
    for node, path in list(graph.paths())[1:]:
        indent = "    " * (len(path) - 1)
        lines += [
            f"{indent}|",
            f"{indent}+--{path[-1]}-->",
            f"{indent}    [{node}] (came from {path[-1]})",
        ]
    return "\n".join(lines)


def adjacency(graph: Graph, rng: Rng) -> str:
    nodes: dict[int, dict[str, int]] = {}
    for source, direction, target in _shuffled(graph.edges, rng):
        nodes.setdefault(source, {})[direction] = target
    return json.dumps(dict(_shuffled(list(nodes.items()), rng)), indent=2)


def path_lines(graph: Graph, rng: Rng) -> str:
    paths = _shuffled(list(graph.paths()), rng)
    return "\n".join(f"Node {node}: {'-'.join(path) or 'Start'}" for node, path in paths)


ARROW = "{source} --{direction}--> {target}"
FORMATS: dict[str, Callable[[Graph, Rng], str]] = {
    "edges-ordered": partial(edge_lines, ARROW, shuffled=False),
    "edges-shuffled": partial(edge_lines, ARROW),
    "ascii-tree": ascii_tree,
    "json": adjacency,
    "triples": partial(edge_lines, "{direction}({source}, {target})"),
    "paths": path_lines,
}
NEED_A_TREE = ("ascii-tree", "paths")


def describe(graph: Graph, name: str, rng: Rng) -> str:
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


def _filled(template: str, edge: Edge) -> str:
    return PLACEHOLDER.sub(lambda found: str(getattr(edge, found[1])), template)


def _shuffled(items: list[T], rng: Rng) -> list[T]:
    return [items[index] for index in rng.permutation(len(items))]
