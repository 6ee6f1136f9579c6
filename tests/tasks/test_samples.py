"""Maps, names and inputs that do not fit each other."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import symprobe
from symprobe.sources.inputs import read_inputs
from symprobe.support.errors import SymprobeError

X = np.random.default_rng(0).normal(size=(30, 3))
SENSORS = [("observation", 0, 1, 1), ("observation", 1, 0, 1)]
HEADING = [("observation", 2, 2, -1)]
WHEELS = [("action", 0, 1, 1), ("action", 1, 0, 1)]


def table(rows):
    return pd.DataFrame(rows, columns=["kind", "from", "to", "sign"])


def wheels(x):
    """Symmetric under SENSORS, HEADING and WHEELS together."""
    return np.stack([x[:, 0] + x[:, 2], x[:, 1] - x[:, 2]], axis=1)


@pytest.mark.parametrize(
    ("rows", "missing"),
    [(SENSORS + WHEELS, "the last input."), (SENSORS + HEADING, "the last 2 outputs.")],
)
def test_the_answer_names_a_table_that_ends_early(rows, missing):
    outcome = symprobe.probe(wheels, inputs=X, generators=table(rows))
    assert f"The generators have no row for {missing}" in str(outcome)


def test_a_short_table_that_the_model_obeys_is_not_doubted():
    outcome = symprobe.probe(lambda x: x[:, :2], inputs=X, generators=table(SENSORS + WHEELS))
    assert str(outcome).startswith("lambda obeys") and "no row" not in str(outcome)


def test_a_full_table_of_a_shorter_vector_is_refused_with_advice_that_works(on_samples):
    wider, rows = np.hstack([X, X[::-1]]), [*SENSORS, ("observation", 2, 2, 1), *WHEELS]
    with pytest.raises(SymprobeError, match=r"0 to 2, but here it has 6.*from 5 to 5"):
        on_samples(wheels, wider, table(rows))
    found = on_samples(wheels, wider, table([*rows, ("observation", 5, 5, 1)]))
    assert "unlisted_inputs" not in found.tables["equivariance"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([*SENSORS, WHEELS[0]], "both directions of a swap"),
        ([("observation", "left", "right", 1)], "'left' is no whole number"),
    ],
)
def test_a_faulty_table_is_refused_for_its_real_fault(on_samples, rows, cause):
    with pytest.raises(SymprobeError, match=cause):
        on_samples(wheels, X, table(rows))


@pytest.mark.parametrize(("dtype", "offset"), [(np.uint8, 0), (np.int64, 0.5)])
def test_images_of_whole_numbers_neither_wrap_nor_are_cut(on_samples, dtype, offset):
    counts = np.random.default_rng(0).integers(1, 50, (30, 3)).astype(dtype)
    negated = table(HEADING).assign(offset=offset)
    found = on_samples(lambda x: x * 1.0, counts, negated).tables["residuals"]
    assert found.offset.tolist() == pytest.approx([0, 0, 2 * counts[:, 2].mean() - offset])


def test_output_names_name_choices_and_must_fit_a_vector(on_samples):
    mirror = table(SENSORS + HEADING + WHEELS)
    chooser = symprobe.Network(lambda x: wheels(x).argmax(axis=1), output_names=["left", "right"])
    assert on_samples(chooser, X, mirror).tables["residuals"].name.tolist() == ["left", "right"]
    with pytest.raises(SymprobeError, match="2 outputs, but 3 output_names"):
        on_samples(symprobe.Network(wheels, output_names=["a", "b", "c"]), X, mirror)


def test_pictures_of_floats_are_not_clipped(tmp_path):
    Image.fromarray(np.full((4, 4), 0.5, np.float32)).save(tmp_path / "scan.tif")
    with pytest.raises(SymprobeError, match="Pass them as an array"):
        read_inputs(tmp_path)
