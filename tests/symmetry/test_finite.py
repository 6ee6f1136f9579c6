import numpy as np
import pandas as pd
import pytest

import symprobe
from symprobe import Symmetry, SymprobeError, load_task


def peer_order(mdp):
    """The order of the group on the non-terminal states, by igraph's BLISS."""
    igraph = pytest.importorskip("igraph")
    moves, first_choice = mdp.transitions.tocoo(), mdp.n_states + len(mdp.actions)
    choices = first_choice + np.arange(mdp.n_choices)
    outcomes = first_choice + mdp.n_choices + np.arange(moves.nnz)
    edges = [
        *zip(mdp.choice_state, choices, strict=True),
        *zip(mdp.n_states + mdp.choice_action, choices, strict=True),
        *zip(choices[moves.row], outcomes, strict=True),
        *zip(outcomes, moves.col, strict=True),
    ]
    graph = igraph.Graph(outcomes[-1] + 1, edges, directed=True)
    others = [
        *["action"] * len(mdp.actions),
        *(f"reward {reward:z.9f}" for reward in mdp.expected_reward),
        *(f"chance {chance:.9f}" for chance in moves.data),
    ]
    free = ["end" if ends else "live" for ends in mdp.terminal]
    pinned = ["end" if ends else f"state {n}" for n, ends in enumerate(mdp.terminal)]
    everything, unmoving = (
        graph.count_automorphisms(color=pd.factorize(np.array([*own, *others]))[0].tolist())
        for own in (free, pinned)
    )
    return everything // unmoving


def symmetric_arrays(seed):
    """A few copies of a small random task, made symmetric under a random permutation."""
    rng = np.random.default_rng(seed)
    states, actions = rng.integers(4, 9), rng.integers(1, 4)
    moves = (rng.random((states, actions, states)) < 0.15) + np.eye(states)[:, None] * 0.25
    rewards = rng.random((states, actions)) < 0.2
    g, h = rng.permutation(states), rng.permutation(actions)
    for _ in range(60):
        moves, rewards = np.maximum(moves, moves[g][:, h][..., g]), rewards | rewards[g][:, h]
    copies = np.eye(rng.integers(1, 4))
    moves = moves / moves.sum(axis=2, keepdims=True)
    return [np.kron(copies, moves[:, a]) for a in range(actions)], np.tile(
        rewards + 1, (len(copies), 1)
    )


@pytest.mark.parametrize(
    ("task", "name"),
    [
        ("room", "D4"),
        ("room-slippery", "D4"),
        ("room-small", "C2"),
        ("2x2", "C2"),
        ("four-rooms", "C2"),
        ("labyrinth", "trivial"),
        ("G...G\n.....\nG...G", "C2 × C2"),
        ("#.###\n#....\n#.G.#\n....#\n###.#", "C4"),
        ("FrozenLake-v1", "trivial"),
        ("Taxi-v4", "trivial"),
    ],
)
def test_known_tasks_have_their_groups(task, name):
    found = symprobe.discover(task)
    assert (found.group, found.order) == (name, peer_order(load_task(task).mdp))
    assert all(symprobe.verify(task, generator) is None for generator in found.generators)


def test_orders_agree_with_igraph_on_random_tasks():
    orders = set()
    for seed in range(60):
        task = load_task(symmetric_arrays(seed))
        found = symprobe.discover(task)
        assert found.order == peer_order(task.mdp), seed
        orders.add(found.order)
    assert len(orders) > 10 and max(orders) > 1_000


def test_the_file_of_a_discovery_gives_reduce_and_probe_their_orbits(command, tmp_path):
    room = tmp_path / "room.txt"
    room.write_text(".......\n" * 3 + "...G...\n" + ".......\n" * 3)
    assert "the group is D4, with 8 elements" in command("discover", room, "--out", "found")
    table = tmp_path / "found" / "symmetries.csv"
    assert list(pd.read_csv(table)) == ["generator", "kind", "from", "to", "sign"]
    assert "49 states → 10 classes by orbits" in command("reduce", room, "--generators", table)
    assert "D4" in command("report", "found")

    task = load_task(room)
    place = task.place[task.live] - 3
    layers = {"vector": place, "sorted": np.sort(np.abs(place), axis=1)}
    code = symprobe.Representation(task.space.states, layers)
    findings = symprobe.probe(code, task=room, generators=table).findings
    assert findings[findings.relation == "orbit"].form.tolist() == ["equivariant", "invariant"]


def test_a_task_with_no_symmetry_gets_a_header_that_is_accepted(command, tmp_path):
    assert "has no symmetry" in command("discover", "labyrinth-small", "--out", "found")
    table = tmp_path / "found" / "symmetries.csv"
    assert table.read_text().strip() == "generator,kind,from,to,sign"
    assert "89 states → 89 classes" in command("reduce", "labyrinth-small", "--generators", table)


def test_a_symmetry_may_act_on_the_images_of_a_maze():
    def turned(image):
        return np.rot90(image, axes=(1, 2))

    left = {"up": "left", "left": "down", "down": "right", "right": "up"}
    turn = Symmetry(observations=turned, actions=left)
    assert symprobe.discover("room", generators=turn).group == "C4"
    assert "not a symmetry" in str(symprobe.verify("room", Symmetry(observations=turned)))
    with pytest.raises(SymprobeError, match="no state looks like"):
        symprobe.verify("room-small", turn)


def test_a_false_generator_is_refused_before_any_analysis():
    swap = Symmetry({"x0y0": "x3y3", "x3y3": "x0y0"})
    with pytest.raises(SymprobeError, match="Generator 1: The map is not a symmetry"):
        symprobe.check("room-small", generators=swap)
    assert "none of the given maps" in repr(symprobe.discover("room-small", generators=swap))
