"""Reduction of an MDP to its classes of equivalent states."""

from dataclasses import dataclass

import numpy as np

from symprobe.mdp.model import MDP
from symprobe.support.types import Ints


@dataclass(frozen=True, eq=False)
class Reduction:
    classes: Ints


def reduce_mdp(mdp: MDP) -> Reduction:
    """The coarsest homomorphism, by splitting every class until none changes."""
    classes = np.zeros(mdp.n_states, dtype=np.int64)
    while True:
        offers: list[set[object]] = [set() for _ in mdp.states]
        for choice, state in enumerate(mdp.choice_state):
            span = slice(*mdp.outcome_start[choice : choice + 2])
            mass = np.bincount(classes[mdp.successor[span]], mdp.probability[span]).round(9)
            offers[state].add((round(mdp.expected_reward[choice], 9), mass.tobytes()))
        seen: dict[object, int] = {}
        refined = np.array([seen.setdefault(frozenset(offer), len(seen)) for offer in offers])
        if (refined == classes).all():
            return Reduction(classes)
        classes = refined
