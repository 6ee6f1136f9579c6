import numpy as np
import pytest
from scipy.linalg import block_diag

import symprobe
from symprobe.analysis.geometry.form import EQUIVARIANT, rigidity
from symprobe.analysis.geometry.gram import Geometry
from symprobe.symmetry.group import Group
from symprobe.symmetry.irreps import irrep_shares

TURN, FLIP = np.array([[0, -1], [1, 0]]), np.diag([1, -1])
TURNS = [np.linalg.matrix_power(TURN, n) for n in range(4)]
# The elements as matrices, the positions of the generators, and the real characters by hand.
GROUPS = {
    "C2": ([np.eye(2), FLIP], [1], {"invariant": [1, 1], "odd": [1, -1]}),
    "C4": (TURNS, [1], {"invariant": [1] * 4, "odd": [1, -1, 1, -1], "2-D": [2, 0, -2, 0]}),
    "D4": (
        [*TURNS, *(turn @ FLIP for turn in TURNS)],
        [1, 4],
        {
            "invariant": [1] * 8,
            "odd +−": [1, 1, 1, 1, -1, -1, -1, -1],
            "odd −+": [1, -1, 1, -1, 1, -1, 1, -1],
            "odd −−": [1, -1, 1, -1, -1, 1, -1, 1],
            "2-D": [4, 0, -4, 0, 0, 0, 0, 0],
        },
    ),
}


def tied(name, states, seed=0, width=12):
    """A layer with one copy of its weights per element: (states, elements, width)."""
    rng = np.random.default_rng(seed)
    weights, biases = rng.normal(size=(states.shape[1], width)), rng.normal(size=width)
    moves = [block_diag(own, own) for own in GROUPS[name][0]]
    return np.stack([np.maximum(states @ move @ weights + biases, 0) for move in moves], axis=1)


def orbits(name, count=60):
    """States with all their images, and where each generator sends them."""
    elements, generators, _ = GROUPS[name]
    own = np.random.default_rng(1).normal(size=(count, 4))
    states = np.concatenate([own @ block_diag(g, g).T for g in elements])
    images = [states @ block_diag(elements[g], elements[g]).T for g in generators]
    return states, [np.abs(image[:, None] - states).sum(axis=2).argmin(axis=1) for image in images]


@pytest.mark.parametrize("name", GROUPS)
def test_shares_are_those_of_the_character_table(name):
    states, maps = orbits(name)
    layer, group = tied(name, states), Group.generated_by(maps)
    elements, _, characters = GROUPS[name]
    # The group permutes the copies, so the same parts can be taken across units instead of states.
    between = [
        [next(n for n, k in enumerate(elements) if np.allclose(g @ k, h)) for h in elements]
        for g in elements
    ]
    centred = layer - layer.mean(axis=0)
    expected = {
        irrep: ((np.array(own)[between] / len(elements) @ centred) ** 2).sum() / (centred**2).sum()
        for irrep, own in characters.items()
    }
    found = dict(
        zip([i.name for i in group.irreps], irrep_shares(Geometry(layer).gram, group), strict=True)
    )
    assert group.name == name and found == pytest.approx(expected)
    assert min(found.values()) > 0.005


def test_noise_divides_as_the_squared_dimensions_and_a_vector_is_all_in_the_plane():
    states, maps = orbits("D4")
    group, noise = Group.generated_by(maps), np.random.default_rng(0).normal(size=(480, 500))
    assert irrep_shares(Geometry(noise).gram, group) == pytest.approx(
        [1 / 8] * 4 + [1 / 2], abs=0.01
    )
    assert irrep_shares(Geometry(states).gram, group) == pytest.approx([0, 0, 0, 0, 1], abs=1e-9)


@pytest.mark.parametrize("name", GROUPS)
def test_only_the_tied_layer_is_rigid(name):
    states, maps = orbits(name)
    rng, layer = np.random.default_rng(2), tied(name, states).reshape(len(states), -1)
    free = np.maximum(states @ rng.normal(size=(4, 512)) + rng.normal(size=512), 0)
    pooled = tied(name, states, width=512).mean(axis=1)
    others = {
        "noise": rng.normal(size=(len(states), 5_000)),
        "shuffled states": rng.permutation(layer),
        "shuffled coordinates": tied(name, states[:, [1, 2, 3, 0]] * [1, 1, -1, 1]),
        "wide and untied": free,
        "mostly invariant": pooled + 0.02 * rng.normal(size=(len(states), 3)) @ pooled[:3],
    }
    assert rigidity(Geometry(layer.astype(np.float32)).gram, maps) > 0.9999
    scores = {kind: rigidity(Geometry(own).gram, maps) for kind, own in others.items()}
    assert max(scores.values()) < EQUIVARIANT, scores
    assert scores["noise"] < 0.2 and scores["shuffled states"] < 0.2


@pytest.mark.parametrize("name", GROUPS)
def test_probe_gives_tied_pooled_and_scrambled_networks_their_forms(name, planted):
    env = planted(name)
    generators = [
        symprobe.Symmetry(
            observations=env.moves[g].__matmul__, actions=env.action_moves[g].__matmul__
        )
        for g in range(1, len(GROUPS[name][1]) + 1)
    ]
    task = symprobe.Environment(env, generators, states=240 // len(env.moves))
    rng, seen = np.random.default_rng(0), task.observations
    weights, biases = rng.normal(size=(4, 16)), rng.normal(size=16)

    def network(inputs):
        return np.stack([np.maximum(inputs @ move @ weights + biases, 0) for move in env.moves], 1)

    scrambled = network(seen @ rng.normal(size=(4, 4)))
    layers = {
        "tied": network(seen),
        "pooled": network(seen).mean(axis=1),
        "scrambled": scrambled,
        "scrambled and pooled": scrambled.mean(axis=1),
    }
    outcome = symprobe.probe(symprobe.Representation(task.space.states, layers), task=task)
    forms = outcome.findings.set_index("layer").form
    assert forms[["tied", "pooled"]].tolist() == ["equivariant", "invariant"]
    assert not forms[["scrambled", "scrambled and pooled"]].isin(["equivariant", "invariant"]).any()
    assert set(outcome.findings.relation) == {"mirror" if name == "C2" else "orbit"}


@pytest.mark.parametrize(
    ("name", "generators", "dimensions"),
    [
        ("C6", [[1, 2, 0, 4, 3]], [1, 1, 2, 2]),
        ("C2 × C2", [[1, 0, 2, 3], [0, 1, 3, 2]], [1, 1, 1, 1]),
        ("C4 × C2", [[1, 2, 3, 0, 4, 5], [0, 1, 2, 3, 5, 4]], [1, 1, 1, 1, 2, 2]),
        ("S3", [[1, 2, 0], [1, 0, 2]], [1, 1, 2]),
        ("D6", [[1, 2, 3, 4, 5, 0], [0, 5, 4, 3, 2, 1]], [1, 1, 1, 1, 2, 2]),
        ("Q8", [[1, 2, 3, 0, 5, 6, 7, 4], [4, 7, 6, 5, 2, 1, 0, 3]], [1, 1, 1, 1, 4]),
        ("A4", [[1, 2, 0, 3], [1, 0, 3, 2]], [1, 2, 3]),
        ("S4", [[1, 2, 3, 0], [1, 0, 2, 3]], [1, 1, 2, 3, 3]),
    ],
)
def test_groups_have_their_textbook_names_and_real_irreps(name, generators, dimensions):
    group = Group.generated_by(np.array(generators))
    assert (group.name, [irrep.dimension for irrep in group.irreps]) == (name, dimensions)
    assert group.irreps[0].name == "invariant"
    assert len({irrep.name for irrep in group.irreps}) == len(dimensions)
