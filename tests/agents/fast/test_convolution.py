import numpy as np
import pytest
import torch

from symprobe.agents.fast.convolution import Windows, distinct_rows


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32])
@pytest.mark.parametrize("count", [1, 500])
def test_distinct_rows_are_numpys_in_order_of_appearance(dtype, count):
    rows = np.random.default_rng(0).integers(4, size=(count, 3)).astype(dtype)
    distinct, ids = distinct_rows(rows)
    first = np.unique(rows, axis=0, return_index=True)[1]
    assert np.array_equal(distinct, rows[np.sort(first)]) and np.array_equal(distinct[ids], rows)


def test_outputs_and_gradients_are_those_of_the_sum_written_out():
    rng = np.random.default_rng(0)
    covered = rng.integers(7, size=(20, 5))
    arrays = [rng.standard_normal(shape, np.float32) for shape in [(7, 16), (16, 5, 48), 48]]
    table, kernel, bias = inputs = [torch.tensor(array, requires_grad=True) for array in arrays]
    expected = (torch.einsum("wki,iko->wo", table[covered], kernel) + bias).relu()
    slope = rng.standard_normal((20, 48), np.float32)
    gradients = torch.autograd.grad(expected, inputs, torch.tensor(slope))

    windows = Windows(covered, 7)
    outputs = windows.forward(*arrays)
    found = outputs, *windows.backward(*arrays[:2], outputs, slope, to_table=True)
    for ours, theirs in zip(found, (expected.detach(), *gradients), strict=True):
        assert ours == pytest.approx(theirs.numpy(), abs=1e-4)
