"""Batches and steps that differ from the first."""

import numpy as np
import pytest

from symprobe import SymprobeError
from symprobe.tasks.model import Context

STEPS = Context(ages=np.arange(60))


def test_a_layer_that_begins_with_whole_numbers_is_not_cut_to_them(pole, model_of):
    def halving(x, memory):
        left = np.ones((len(x), 1), int) if memory is None else memory / 2
        return {"left": left + 0 * x[:, :1].astype(int)}, left

    layers = model_of(halving, pole).respond(pole.observations, STEPS).layers
    assert np.array_equal(layers["left"].ravel(), 0.5 ** np.arange(60))


def test_a_layer_that_changes_its_size_is_refused(pole, model_of):
    def shrinking(x, memory):
        age = 0 if memory is None else memory + 1
        return {"some": x[:, : 3 if age < 5 else 1]}, age

    with pytest.raises(SymprobeError, match="'some' are missing or of another size"):
        model_of(shrinking, pole).respond(pole.observations, STEPS)
