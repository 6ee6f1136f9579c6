import json
import re

import numpy as np
import pandas as pd
import pytest

from symprobe import SymprobeError, load_task, tree_task
from symprobe.llm.puzzle import FORMATS, OPPOSITE, Puzzle, encode_puzzle

PUZZLE = Puzzle(tree_task(4), "paths", 0)


def from_paths(paths):
    nodes = {tuple(path): node for node, path in paths}
    down = {(nodes[path[:-1]], path[-1], node) for path, node in nodes.items() if path}
    return down | {(child, OPPOSITE[way], parent) for parent, way, child in down}


def parse(style, text):
    if style.startswith("edges"):
        return set(re.findall(r"(\d+) --(\w+)--> (\d+)", text))
    if style == "triples":
        return {(a, way, b) for way, a, b in re.findall(r"(\w+)\((\d+), (\d+)\)", text)}
    if style == "json":
        return {
            (a, way, str(b)) for a, exits in json.loads(text).items() for way, b in exits.items()
        }
    if style == "paths":
        return from_paths(
            (node, [w for w in path.split("-") if w != "Start"])
            for node, path in re.findall(r"Node (\d+): (.*)", text)
        )
    paths, path = [(re.match(r"\[(\d+)\] \(Start\)", text)[1], [])], []
    for indent, way, node in re.findall(r"( *)\+--(\w+)-->\n *\[(\d+)\]", text):
        path = [*path[: len(indent) // 4], way]
        paths.append((node, path))
    return from_paths(paths)


@pytest.mark.parametrize("style", FORMATS)
@pytest.mark.parametrize("levels", [2, 4, 6])
def test_each_format_parses_back_into_the_tree(style, levels):
    puzzle = Puzzle(tree_task(levels), style, seed=levels)
    number, expected = puzzle.numbers.astype(str), set()
    for child in range(1, 2**levels - 1):
        parent = (child - 1) // 2
        way = (("North", "South"), ("East", "West"))[int(np.log2(parent + 1)) % 2][(child - 1) % 2]
        expected |= {
            (number[parent], way, number[child]),
            (number[child], OPPOSITE[way], number[parent]),
        }
    assert parse(style, puzzle.description) == expected


def test_a_room_takes_the_formats_that_need_no_tree_and_a_users_own():
    room = load_task("room-small")
    graphs = [
        parse(style, Puzzle(room, style, 0).description)
        for style in ("edges-shuffled", "json", "triples")
    ]
    assert graphs[0] == graphs[1] == graphs[2] and len(graphs[0]) == 48
    own = Puzzle(room, "{source} --{direction}--> {target} {0.real}", 0).description
    assert parse("edges", own) == graphs[0] and own.count("{0.real}") == 48
    with pytest.raises(SymprobeError, match="needs a tree"):
        Puzzle(room, "paths", 0)


def test_competence_of_a_perfect_and_of_a_stubborn_model():
    task = tree_task(3)
    puzzle = Puzzle(task, "json", 0)
    perfect = puzzle.competence(task.solution.optimal[task.live].astype(float))
    assert (perfect["optimal_share"], perfect["navigation"]) == (1, 1)
    assert perfect["chance"] == pytest.approx((1 / 2 + 2 / 3 + 3) / 6)
    # Preferring West, it shuttles between each fork and its western leaf, and the goal is east.
    assert puzzle.competence(np.tile([0.0, 0, 0, 1], (6, 1)))["navigation"] == 0


@pytest.mark.parametrize("chat", [False, True])
def test_the_read_out_position_is_the_one_that_was_asked_for(chat, tokenizer):
    node, goal = PUZZLE.numbers[0], PUZZLE.numbers[PUZZLE.goal]
    for readout, end in (
        ("node", f"at Node {node}"),
        ("goal", f"reach Node {goal}."),
        ("answer", "move:"),
    ):
        ids, positions, answers = encode_puzzle(
            tokenizer, PUZZLE.prompts(" A maze."), PUZZLE.directions, readout, chat
        )
        assert tokenizer.decode(ids[0][: positions[0] + 1]).endswith(end)
    assert [tokenizer.decode(token) for token in answers] == [" North", " South", " East", " West"]
    assert tokenizer.decode(ids[0]).count("<|im_start|>user") == chat


def test_the_study_reports_competence_and_every_layer(command, untrained, tokenizer):
    untrained().save_pretrained("tiny")
    tokenizer.save_pretrained("tiny")
    study = ["study", "llm", "--model", "tiny", "--seeds", 2, "--formats", "paths", "--out", "run"]
    assert "tiny has not solved the task" in command(*study)
    summary = pd.read_csv("run/summary.csv")
    assert len(summary) == 2 * 3 and summary.layer.iloc[-1] == "2 normed"
    assert summary.controls.str.contains(r"tokens\|prompt position").all()
    assert summary[["similarity", "optimal_share", "navigation"]].notna().all(axis=None)
    assert "encoded" not in set(summary.verdict)
