import numpy as np
import pytest

from symprobe.analysis.geometry.gram import Geometry, square_root


def plain_gram(layer):
    centred = layer - layer.mean(axis=0, dtype=float)
    return centred @ centred.T / np.square(centred).sum(axis=1).mean()


@pytest.mark.parametrize("density", [1, 0.01])
def test_a_wide_layer_keeps_its_geometry_and_its_units(density):
    rng = np.random.default_rng(0)
    layer = (5 + rng.normal(size=(60, 40_000)) * (rng.random((60, 40_000)) < density)).astype("f")
    geometry, variances = Geometry(layer), layer.var(axis=0, dtype=float)
    assert geometry.vectors.shape[1] <= 60
    assert geometry.gram == pytest.approx(plain_gram(layer), abs=1e-9)
    assert geometry.n_units == np.count_nonzero(variances > 1e-10)
    assert geometry.unit_shares == pytest.approx(variances[geometry.varies] / variances.sum())


def test_a_part_is_centred_on_its_own_mean_and_may_be_constant():
    layer = np.random.default_rng(0).normal(size=(30, 100))
    layer[:10] = layer[0]
    whole, rows = Geometry(layer), np.arange(15, 30)
    part = whole.part(rows)
    assert part.gram / part.squares.mean() == pytest.approx(plain_gram(layer[rows]))
    assert (part.n_units, whole.part(np.arange(10)).n_units) == (100, 0)


def test_a_square_root_has_the_rank_of_its_matrix():
    points = np.random.default_rng(0).normal(size=(50, 3))
    root = square_root(points @ points.T, 1e-9)
    assert root.shape == (50, 3) and root @ root.T == pytest.approx(points @ points.T)


@pytest.mark.parametrize("offset", [1e7, 1e9, 10**12])
def test_an_offset_changes_nothing_that_double_precision_holds(offset):
    layer = np.random.default_rng(0).integers(-3, 4, size=(40, 10)) * 1.0
    layer += np.random.default_rng(1).integers(8, size=layer.shape) / 8
    shifted = Geometry(layer + offset * (np.arange(10) < 5))
    assert shifted.n_units == 10 and shifted.gram == pytest.approx(plain_gram(layer))


def test_the_rounding_of_single_precision_is_no_signal_even_as_text():
    steps = np.random.default_rng(0).integers(3, size=(40, 200), dtype=np.int32)
    levels = np.geomspace(1e-3, 1e3, 200, dtype=np.float32)
    jitter = (levels.view(np.int32) + steps).view(np.float32)
    assert Geometry(jitter).n_units == Geometry(jitter.astype(str).astype(float)).n_units == 0
