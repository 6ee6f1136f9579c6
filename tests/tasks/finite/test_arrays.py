import numpy as np
import pytest
from scipy import sparse

import symprobe
from symprobe import SymprobeError, load_task


def test_dense_and_sparse_arrays_are_the_same_task():
    rng = np.random.default_rng(0)
    moves, rewards = rng.dirichlet(np.ones(5), (5, 2)), rng.normal(size=(5, 2))
    dense = load_task((moves, rewards))
    listed = load_task(([sparse.csr_array(moves[:, a]) for a in range(2)], rewards))
    assert np.allclose(dense.solution.values, listed.solution.values)


def test_arrays_with_as_many_actions_as_states_must_say_which_come_first():
    rng = np.random.default_rng(0)
    by_action, rewards = rng.dirichlet(np.ones(3), (3, 3)), rng.normal(size=(3, 3))
    for unclear in by_action, by_action.tolist():
        with pytest.raises(SymprobeError, match="first_axis"):
            load_task((unclear, rewards))
    for task in (
        load_task((list(by_action), rewards)),
        symprobe.array_task(by_action, rewards, first_axis="actions"),
        symprobe.array_task(by_action.transpose(1, 0, 2), rewards, first_axis="states"),
    ):
        assert task.mdp.transitions.toarray()[1] == pytest.approx(by_action[1, 0])
