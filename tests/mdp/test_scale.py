from collections import Counter

import numpy as np
import pandas as pd
import pytest
import scipy

from symprobe import load_task, solve
from symprobe.mdp.model import MDP
from symprobe.mdp.reduction import check_partition, reduce_mdp
from symprobe.tasks.finite.builtin import labyrinth_map, room_map
from symprobe.tasks.finite.table import transition_table


def sparse_mdp(seed, states, actions, chances, paying=1, discount=0.99):
    """Random successors. With no `chances`, each choice has two that are random as well."""
    rng = np.random.default_rng(seed)
    state, action = np.nonzero(rng.random((states, actions)) < 0.9)
    probability = (
        np.tile(chances, (len(state), 1)) if chances else rng.dirichlet([1, 1], len(state))
    )
    width = probability.shape[1]
    return MDP.from_outcomes(
        range(states),
        [str(number) for number in range(actions)],
        state=state.repeat(width),
        action=action.repeat(width),
        successor=rng.integers(states, size=probability.size),
        probability=probability.ravel(),
        reward=np.where(state < paying, (-1.0) ** state, 0).repeat(width),
        discount=discount,
    )


def by_definition(mdp, keep_actions):
    """Split by what each state offers until nothing changes. Classes count by first appearance."""

    def offer(choice):
        chances = Counter()
        for outcome in range(mdp.outcome_start[choice], mdp.outcome_start[choice + 1]):
            chances[classes[mdp.successor[outcome]]] += mdp.probability[outcome]
        name = mdp.choice_action[choice] if keep_actions else None
        return name, mdp.reward[mdp.outcome_start[choice]], frozenset(chances.items())

    classes = [0] * mdp.n_states
    while True:
        offers = [frozenset(map(offer, mdp.choices(state))) for state in range(mdp.n_states)]
        numbers = {own: number for number, own in enumerate(dict.fromkeys(offers))}
        if classes == (classes := [numbers[own] for own in offers]):
            return classes, sum(map(len, numbers))


@pytest.mark.parametrize("interpreted_items", [0, np.inf])
def test_classes_and_images_are_those_of_the_definition(interpreted_items, monkeypatch):
    monkeypatch.setattr("symprobe.support.kernels.INTERPRETED_ITEMS", interpreted_items)
    merged = 0
    for seed in range(60):
        chances = [[1.0], [0.5, 0.5], [0.5, 0.25, 0.25]][seed % 3]
        mdp = sparse_mdp(seed, 5 + seed, 1 + seed // 3 % 3, chances, paying=seed % 4)
        for keep_actions in False, True:
            reduction = reduce_mdp(mdp, keep_actions=keep_actions)
            found = reduction.classes.tolist(), reduction.quotient.n_choices
            assert found == by_definition(mdp, keep_actions)
            if reduction.n_classes > 1:  # no coarser partition holds
                coarser = reduction.classes.clip(max=reduction.n_classes - 2)
                assert check_partition(mdp, coarser, keep_actions=keep_actions)
            merged += 1 < reduction.n_classes < mdp.n_states
    assert merged > 40


@pytest.mark.parametrize(("paying", "discount"), [(1, 0.9), (1, 0.01), (50, 0.9)])
def test_a_well_mixed_task_is_solved_to_the_last_digits_without_factorising(
    paying, discount, monkeypatch
):
    monkeypatch.setattr(scipy.sparse.linalg, "splu", None)
    mdp = sparse_mdp(0, 3_000, 3, None, paying, discount)
    values = np.zeros(mdp.n_states)
    for _ in range(400):
        values = np.where(mdp.terminal, 0, mdp.by_action(mdp.backup(values), -np.inf).max(axis=1))
    assert np.allclose(solve(mdp).values, values, rtol=1e-10, atol=1e-14 if paying > 1 else 0)


def test_slippery_trees_and_rooms_with_a_reset_are_factorised(monkeypatch):
    """Both look wide from one state, but a Krylov method would take many times as long."""
    monkeypatch.setattr(scipy.sparse.linalg, "bicgstab", None)
    tree = load_task(labyrinth_map(129, (32, 32, 16, 16, 8, 8, 4, 4, 2, 2), (64, 32)), slip=0.2)
    assert solve(tree.mdp).values.max() > 0.99
    room = transition_table(load_task(room_map(41), slip=0.2).mdp)
    resets = room.drop_duplicates("state").assign(
        action="reset", next_state="x0y0", probability=1.0, reward=0.0
    )
    assert load_task(pd.concat([room, resets])).solution.values.max() > 0.99
