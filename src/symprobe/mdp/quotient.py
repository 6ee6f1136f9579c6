"""The quotient MDP, the maps onto it, and lifting its solutions back."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from symprobe.mdp.model import MDP, certain, starts
from symprobe.mdp.solve import solve
from symprobe.support.arrays import Array, Floats, Ints, first
from symprobe.support.errors import SymprobeError
from symprobe.support.kernels import kernel

# What a verified map may still be off by: a share of a reward, or a total variation distance.
ROUNDING = 1e-9
TINY = float(np.finfo(float).tiny)
UNMATCHED = -1


class Tolerance(NamedTuple):
    """How far a choice may be from its image.

    Attributes:
        chance: In total variation between the distributions of successors.
        reward: In expected reward.
        estimated: These are sampling errors, so a reduction may stretch them to keep states
            together that the data cannot tell apart.
    """

    chance: float = 0.0
    reward: float = 0.0
    estimated: bool = False

    @property
    def exact(self) -> bool:
        return self.chance == self.reward == 0


EXACT = Tolerance()


def uniform_tolerance(tolerance: float) -> Tolerance:
    if not 0 <= tolerance < 1:
        raise SymprobeError(f"The tolerance must be at least 0 and below 1, not {tolerance}.")
    return Tolerance(tolerance, tolerance)


@dataclass(frozen=True, eq=False, repr=False)
class Reduction:
    """A map from an MDP onto its quotient.

    Attributes:
        quotient: Its state `str(k)` is class `k`, with the actions of that class's first state.
        classes: The class of each state, numbered by first appearance.
        choice_map: The quotient's choice for each of the MDP's choices.
        tolerance: How far a reward or a distribution may be from its image.
    """

    mdp: MDP
    quotient: MDP
    classes: Ints
    choice_map: Ints
    tolerance: Tolerance = EXACT

    def __repr__(self) -> str:
        return f"Reduction({self.mdp.n_states} states → {self.n_classes} classes)"

    @property
    def n_classes(self) -> int:
        return self.quotient.n_states

    @cached_property
    def action_map(self) -> Ints:
        """States × actions: the quotient's action for each, or −1 where it is not offered."""
        return self.mdp.by_action(self.quotient.choice_action[self.choice_map], missing=-1)

    @cached_property
    def excess(self) -> Floats:
        """Per choice, its distance from its image as a multiple of what is allowed."""
        return mismatch(self.mdp, self.quotient, self.classes, self.choice_map, self.tolerance)

    @cached_property
    def value_loss_bound(self) -> float:
        """The most that the lifted optimal policy can lose, from any state.

        With V the quotient's optimal values, let d(s, a) be r(s, a) + γ Σ P(s, a, s') V([s'])
        less the same for the image of (s, a). The optimal values and those of the lifted policy
        both lie within V([s]) + [min(d, 0), max(d, 0)] / (1 − γ).
        """
        values = solve(self.quotient).values
        gap = self.mdp.backup(values[self.classes]) - self.quotient.backup(values)[self.choice_map]
        return float(gap.max(initial=0) - gap.min(initial=0)) / (1 - self.mdp.discount)

    def stretched(self) -> "Reduction":
        """With a tolerance that is just wide enough for it."""
        if (excess := float(self.excess.max(initial=0))) <= 1:
            return self
        (chance, reward, estimated), factor = self.tolerance, excess * (1 + 1e-6)
        return replace(self, tolerance=Tolerance(chance * factor, reward * factor, estimated))

    def lift_values(self, values: ArrayLike) -> Floats:
        """V(s) = V([s]) from one value per class, or Q(s, a) from classes × actions."""
        given = self._per_class(values, "values").astype(np.float64)
        if given.ndim == 1:
            return given[self.classes]
        return self.mdp.by_action(self._per_choice(given), missing=np.nan)

    def lift_policy(self, policy: ArrayLike) -> Floats:
        """States × actions probabilities, from an action per class or classes × actions weights.

        Actions with the same image share its probability equally.
        """
        given = self._per_class(policy, "policy")
        if given.ndim == 1:
            given = given[:, None] == np.arange(len(self.mdp.actions))
        chosen = self._per_choice(given).astype(np.float64)
        pairs = self.mdp.choice_state.astype(np.int64) * self.quotient.n_choices + self.choice_map
        _, pair, sharers = np.unique(pairs, return_inverse=True, return_counts=True)
        weights = self.mdp.by_action(chosen / sharers[pair], missing=0.0)
        total = weights.sum(axis=1)
        valid = (total > 0) & (weights >= 0).all(axis=1)
        if (state := first(~self.mdp.terminal & ~valid)) is not None:
            raise SymprobeError(
                f"The policy must give class {self.classes[state]} an action that the quotient "
                "offers there, and no negative weight."
            )
        lifted: Floats = weights / np.where(self.mdp.terminal, 1, total)[:, None]
        return lifted

    def _per_class(self, array: ArrayLike, what: str) -> Array:
        given = np.asarray(array)
        shapes = (self.n_classes,), (self.n_classes, len(self.mdp.actions))
        if given.shape not in shapes:
            raise SymprobeError(
                f"The {what} to lift must have the shape {shapes[0]} or {shapes[1]}, with one row "
                f"per class, not {given.shape}."
            )
        return given

    def _per_choice(self, table: Array) -> Array:
        per_choice: Array = table[self.quotient.choice_state, self.quotient.choice_action]
        return per_choice[self.choice_map]


class OutcomeRows(NamedTuple):
    """The outcomes of choices with each choice's expected reward, as a kernel can take them."""

    start: Ints
    successor: Ints
    probability: Floats
    reward: Floats


def mismatch(
    mdp: MDP, image: MDP, state_map: Ints, choice_map: Ints, tolerance: Tolerance = EXACT
) -> Floats:
    """How far each choice is from its image, as a multiple of what is allowed.

    A homomorphism (f, g) has r'(f(s), g(a)) = r(s, a), and P'(f(s), g(a), t) = Σ P(s, a, s')
    over all s' with f(s') = t. Distributions are compared by total variation distance.
    """
    excess, run = np.zeros(mdp.n_choices), kernel(_measure, len(mdp.successor))
    maps = np.asarray(state_map, np.int32), np.asarray(choice_map, np.int32)
    allowed = tolerance.chance + ROUNDING, tolerance.reward + TINY
    ours, theirs = (
        OutcomeRows(own.outcome_start, own.successor, own.probability, own.expected_reward)
        for own in (mdp, image)
    )
    with np.errstate(over="ignore"):
        run(ours, theirs, *maps, *allowed, np.zeros(image.n_states), excess)
    return excess


def _measure(
    ours: OutcomeRows,
    theirs: OutcomeRows,
    state_map: Ints,
    choice_map: Ints,
    allowed_distance: float,
    allowed_gap: float,
    difference: Floats,
    excess: Floats,
) -> None:
    """`difference` has a zero for each of their states, before and after every choice."""
    for choice in range(len(choice_map)):
        image = choice_map[choice]
        own = range(ours.start[choice], ours.start[choice + 1])
        other = range(theirs.start[image], theirs.start[image + 1])
        for outcome in own:
            difference[state_map[ours.successor[outcome]]] += ours.probability[outcome]
        for outcome in other:
            difference[theirs.successor[outcome]] -= theirs.probability[outcome]
        distance = 0.0
        for outcome in own:
            distance += abs(difference[state_map[ours.successor[outcome]]]) / 2
            difference[state_map[ours.successor[outcome]]] = 0
        for outcome in other:
            distance += abs(difference[theirs.successor[outcome]]) / 2
            difference[theirs.successor[outcome]] = 0
        gap = abs(ours.reward[choice] - theirs.reward[image])
        if distance or gap:
            allowed = allowed_gap + ROUNDING * abs(theirs.reward[image])
            excess[choice] = max(distance / allowed_distance, gap / allowed)


def collapse(mdp: MDP, labels: Ints, groups: Ints, tolerance: Tolerance = EXACT) -> Reduction:
    """Merge states with the same label, and their choices in the same group. Checks nothing.

    A choice whose group the first state of its class does not offer is left UNMATCHED.
    """
    classes, choice_map = np.empty(mdp.n_states, np.int32), np.empty(mdp.n_choices, np.int32)
    choice_start, kept = np.zeros(mdp.n_states + 1, np.int32), np.empty(mdp.n_choices, np.int32)
    class_of_label = np.full(labels.max() + 1, UNMATCHED, np.int32)
    image_of_group = np.full(groups.max(initial=0) + 1, UNMATCHED, np.int32)
    given = mdp.choice_start, np.asarray(labels, np.int32), np.asarray(groups, np.int32)
    n_classes = kernel(_collapse, mdp.n_choices)(
        *given, class_of_label, image_of_group, classes, choice_map, choice_start, kept
    )
    outcomes = kept = kept[: choice_start[n_classes]]
    if mdp.is_certain:
        start: Ints = np.arange(len(kept) + 1, dtype=np.int32)
    else:
        begins = mdp.outcome_start.take(kept)
        start = starts(sizes := mdp.outcome_start[1:].take(kept) - begins)
        outcomes = (begins - start[:-1]).repeat(sizes) + np.arange(start[-1])
    quotient = MDP(
        range(n_classes),
        mdp.actions,
        choice_start=choice_start[: n_classes + 1].copy(),
        choice_action=mdp.choice_action.take(kept),
        outcome_start=start,
        successor=classes.take(mdp.successor.take(outcomes)),
        probability=certain(len(kept)) if mdp.is_certain else mdp.probability.take(outcomes),
        reward=mdp.reward.take(outcomes),
        discount=mdp.discount,
    )
    return Reduction(mdp, quotient, classes, choice_map, tolerance)


def _collapse(
    choice_start: Ints,
    labels: Ints,
    groups: Ints,
    class_of_label: Ints,
    image_of_group: Ints,
    classes: Ints,
    choice_map: Ints,
    image_start: Ints,
    kept: Ints,
) -> int:
    """Fill in the last four, and count the classes. `kept` are the choices that become images."""
    n_classes = n_kept = 0
    for state in range(len(labels)):
        is_first = class_of_label[labels[state]] == UNMATCHED
        if is_first:
            class_of_label[labels[state]] = n_classes
            n_classes += 1
            image_start[n_classes] = n_kept
        own = classes[state] = class_of_label[labels[state]]
        # Other classes may offer the same groups, and have left their own images there.
        for image in range(image_start[own], image_start[own + 1]):
            image_of_group[groups[kept[image]]] = image
        for choice in range(choice_start[state], choice_start[state + 1]):
            image = image_of_group[groups[choice]]
            if not image_start[own] <= image < image_start[own + 1]:
                image = UNMATCHED
                if is_first:
                    image = image_of_group[groups[choice]] = n_kept
                    kept[n_kept] = choice
                    n_kept += 1
                    image_start[n_classes] = n_kept
            choice_map[choice] = image
    return n_classes
