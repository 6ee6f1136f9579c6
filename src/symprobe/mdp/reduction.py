"""Reduction of an MDP to its classes of equivalent states, and the check of any such claim."""

from dataclasses import dataclass

import numpy as np

from symprobe.mdp.model import MDP
from symprobe.mdp.quotient import EXACT, Reduction, Tolerance, collapse, uniform_tolerance
from symprobe.mdp.refine import refine, reward_groups
from symprobe.support.arrays import Ints, first, first_members
from symprobe.support.errors import SymprobeError
from symprobe.support.kernels import kernel

# Cutting a chain of close estimates would part true equivalents too, so it may grow this long.
STRETCH, MAX_STRETCHED_CHANCE = 5.0, 0.5
SUCCESSORS_SHOWN = 4
NONE = -1


@dataclass(frozen=True)
class Counterexample:
    """`other` should match what `action` does in `state`, and does not."""

    state: str
    action: str
    other: str
    reason: str

    def __str__(self) -> str:
        return self.reason


def reduce_mdp(
    mdp: MDP, *, keep_actions: bool = False, tolerance: Tolerance | float = EXACT
) -> Reduction:
    """Merge the states that offer the same (reward, distribution over classes), and verify that.

    Args:
        keep_actions: They must do so action by action: bisimulation, the paper's Equation 1.
            Otherwise the names of actions do not count, which is the coarsest homomorphism.
        tolerance: How far a reward, or a distribution in total variation, may be from its image.
    """
    if not isinstance(tolerance, Tolerance):
        tolerance = uniform_tolerance(tolerance)
    groups, limit = _starting_groups(mdp, keep_actions, tolerance.reward), 1.0
    if tolerance.estimated and tolerance.chance:
        limit = float(np.clip(MAX_STRETCHED_CHANCE / tolerance.chance, 1, STRETCH))
    while True:
        labels, groups = refine(mdp, groups, tolerance.chance)
        reduction = collapse(mdp, labels, groups, tolerance)
        if reduction.excess.max(initial=0) <= limit:
            return verified(reduction.stretched(), keep_actions=keep_actions)
        # Being close is not transitive: a chain of small gaps has joined choices that are far
        # apart. Separate them by their distance from the image, and refine again.
        rings = np.ceil((reduction.excess / limit).clip(1, mdp.n_choices + 1)).astype(np.int64)
        groups = _subdivide(groups, rings)


def _starting_groups(mdp: MDP, keep_actions: bool, tolerance: float = 0.0) -> Ints:
    """The choices that could match, going by reward and, if they count, action names."""
    groups = reward_groups(mdp, tolerance)
    return _subdivide(groups, mdp.choice_action) if keep_actions else groups


def _subdivide(labels: Ints, parts: Ints) -> Ints:
    """One label for each pair of a label and a part that occurs."""
    pairs = labels.astype(np.int64) * (int(parts.max(initial=0)) + 1) + parts
    return np.unique(pairs, return_inverse=True)[1]


def check_partition(
    mdp: MDP, labels: Ints, *, keep_actions: bool = False, tolerance: Tolerance = EXACT
) -> Counterexample | None:
    """Whether the states with each label are equivalent. They need not be all that are."""
    groups = _starting_groups(mdp, keep_actions, tolerance.reward)
    groups = refine(mdp, groups, tolerance.chance, fixed=labels)[1]
    return _check_reduction(collapse(mdp, labels, groups, tolerance), keep_actions=keep_actions)


def verified(reduction: Reduction, *, keep_actions: bool = False) -> Reduction:
    if fault := _check_reduction(reduction, keep_actions=keep_actions):
        raise SymprobeError(f"The reduction failed its verification. {fault}")
    return reduction


def _check_reduction(reduction: Reduction, *, keep_actions: bool = False) -> Counterexample | None:
    """Test the maps against the definition of a homomorphism, however they were found."""
    mdp, quotient, classes = reduction.mdp, reduction.quotient, reduction.classes
    image = reduction.choice_map

    def unmatched(choice: int, other: int) -> Counterexample:
        state, action = mdp.names(choice)
        rival = f"action {action!r}" if keep_actions else "action"
        reason = (
            f"States {state!r} and {mdp.states[other]!r} are not equivalent. In {state!r}, "
            f"{describe(mdp, choice)}. {mdp.states[other]!r} has no {rival} with that reward and "
            "the same chance of entering each class."
        )
        return Counterexample(state, action, mdp.states[other], reason)

    seen = np.full(quotient.n_choices, NONE, np.int32)
    stray, incomplete = kernel(_check_images, mdp.n_choices)(
        mdp.choice_start, quotient.choice_start, classes, image, seen
    )
    choice = None if stray == NONE else stray
    if choice is None:
        wrong = reduction.excess > 1
        if keep_actions:
            wrong |= quotient.choice_action[image] != mdp.choice_action
        choice = first(wrong)
    if choice is not None:
        return unmatched(choice, first_members(classes)[classes[mdp.choice_state[choice]]])

    # The action map must be onto: every state offers everything that its class does.
    if incomplete != NONE:
        offered = image[mdp.choices(incomplete)]
        lacking = np.setdiff1d(quotient.choices(classes[incomplete]), offered)[0]
        return unmatched(int(np.argmax(image == lacking)), incomplete)
    return None


def _check_images(
    choice_start: Ints, image_start: Ints, classes: Ints, choice_map: Ints, last_seen_in: Ints
) -> tuple[int, int]:
    """The first choice whose image is not its class's, and the first state that lacks an image."""
    incomplete = NONE
    for state in range(len(classes)):
        lowest, stop = image_start[classes[state]], image_start[classes[state] + 1]
        lacking = stop - lowest
        for choice in range(choice_start[state], choice_start[state + 1]):
            image = choice_map[choice]
            if not lowest <= image < stop:
                return choice, incomplete
            if last_seen_in[image] != state:
                last_seen_in[image] = state
                lacking -= 1
        if lacking and incomplete == NONE:
            incomplete = state
    return NONE, incomplete


def describe(mdp: MDP, choice: int) -> str:
    """What a choice does, in words."""
    row = mdp.transitions[[choice]]
    ends = [
        f"{mdp.states[successor]!r}" + (f" ({chance:.12g})" if row.nnz > 1 else "")
        for successor, chance in zip(row.indices[:SUCCESSORS_SHOWN], row.data, strict=False)
    ]
    rest = f" and {row.nnz - len(ends)} more" if row.nnz > len(ends) else ""
    return (
        f"{mdp.names(choice)[1]!r} pays {mdp.expected_reward[choice]:.12g} and leads to "
        f"{', '.join(ends)}{rest}"
    )
