"""A new kind of symmetry takes one function and one entry in `KINDS`."""

import numpy as np
import pytest
from gymnasium import spaces

import symprobe
from symprobe import Symmetry, SymprobeError
from symprobe.tasks.generators import KINDS


def inversion(shape, actions):
    """Everything changes sign, and discrete actions are listed from one extreme to the other."""
    if isinstance(actions, spaces.Discrete):
        return Symmetry(observations=np.negative, actions=list(range(actions.n))[::-1])
    return Symmetry(observations=np.negative, actions=np.negative)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(KINDS, "inversion", inversion)


def test_it_serves_samples_and_their_repair(samples):
    def lopsided(x):
        return np.tanh(x[:, :2]) + np.array([0.1, 0])

    options = {"inputs": samples, "generators": "inversion"}
    assert symprobe.probe(lopsided, **options).residuals.offset.tolist() == pytest.approx([0.2, 0])
    repaired = symprobe.symmetrise(lopsided, **options).model
    assert np.allclose(repaired(samples), np.tanh(samples[:, :2]), atol=1e-6)


def test_an_environment_tests_it_as_any_claim():
    assert symprobe.discover("CartPole-v1", generators="inversion").group == "C2"
    assert symprobe.discover("Pendulum-v1", generators="inversion").tests.holds[0] == "no"


def test_a_misspelt_name_lists_the_kinds(samples):
    with pytest.raises(SymprobeError, match=r"no generator 'invertion'.*'inversion'"):
        symprobe.probe(np.tanh, inputs=samples, generators="inversion,invertion")
