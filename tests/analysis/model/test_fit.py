import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import symprobe
from symprobe.analysis import controls
from symprobe.analysis.model.least_squares import inner_products
from symprobe.analysis.simulation.draws import label_code
from symprobe.probing import Probe
from symprobe.settings.analysis import AnalysisSettings
from symprobe.sources.source import Source
from symprobe.tasks.states import read_states

# A maze in the shape of a W.
X, Y = np.array([(x, 0) for x in range(11)] + [(x, y) for x in (0, 5, 10) for y in range(1, 11)]).T
STATES = pd.DataFrame({"state": range(len(X)), "x": X, "y": Y, "mirror": abs(X - 5) * 11 + Y})


def test_inner_products_of_symmetric_matrices():
    halves = np.random.default_rng(0).normal(size=(5, 37, 37)).astype(np.float32)
    matrices = halves + halves.swapaxes(1, 2)
    expected = np.einsum("aij,bij->ab", matrices, matrices, dtype=float)
    assert inner_products(matrices) == pytest.approx(expected, rel=1e-10)


def test_place_fields_get_no_share_where_both_arms_are_sampled_alike():
    """An animal's mean position in a state is off its centre, and alike in mirrored states."""
    rng, y = np.random.default_rng(0), Y + 0.45 * np.sin(1.9 * Y) * (X != 5)
    layers = {}
    for draw in range(30):
        centres = rng.integers(len(X), size=40)
        squares = (X[:, None] - X[centres]) ** 2 + (y[:, None] - y[centres]) ** 2
        fields = np.exp(-squares / (2 * rng.uniform(1, 3, 40) ** 2))
        layers[str(draw)] = fields / fields.std(axis=0)
    found = symprobe.probe(layers, states=STATES).summary
    assert found.effect.mean() < 0.04 and (found.p < 0.05).sum() <= 2


def test_threads_change_no_finding(labyrinth):
    layer = np.random.default_rng(0).normal(size=(392, 16)) + labyrinth.space.place[:, :1]
    found = []
    for count in 1, 2:
        with threadpool_limits(count, "blas"):
            found.append(symprobe.probe(layer, task=labyrinth).summary[["effect", "high", "p"]])
    pd.testing.assert_frame_equal(*found, atol=1e-4)


def test_a_new_control_is_one_class_and_one_registration(monkeypatch):
    class Folded(controls.Control):
        name = "folded"

        def __init__(self, space):
            self.points = abs(space.place - [5, 0])

        def kernels(self, rows):
            return [np.exp(-self.distances(rows) / width) for width in (0.1, 3)]

    layer = label_code(STATES.mirror.to_numpy(), np.random.default_rng(0), 100)
    assert symprobe.probe(layer, states=STATES).summary.verdict.item() == "encoded"
    monkeypatch.setattr(controls, "KINDS", (*controls.KINDS, lambda space: [Folded(space)]))
    found = symprobe.probe(layer, states=STATES).summary.iloc[0]
    assert "folded" in found.controls and found.verdict != "encoded"


@pytest.mark.parametrize(("checkpoints", "fitted"), [(3, 4), (30, 2)])
def test_many_checkpoints_get_similarities_alone(checkpoints, fitted):
    rng, ids = np.random.default_rng(0), STATES.state.astype(str)
    run = [
        symprobe.Representation(ids, {"fc": rng.normal(size=(len(ids), 8))}, step=step)
        for step in range(checkpoints + 1)
    ]
    probe = Probe(AnalysisSettings())
    probe.add(Source(run, read_states(STATES)))
    found = probe.outcome("probe").summary
    assert found.similarity.notna().sum() == checkpoints + 1
    assert found.effect.notna().sum() == (found.form != "").sum() == fitted
    assert found.effect.iloc[[0, -1]].notna().all()
