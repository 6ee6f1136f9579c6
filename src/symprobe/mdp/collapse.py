"""Merging states and choices into a quotient."""

import numpy as np

from symprobe.mdp.model import MDP, Rows, certain
from symprobe.support.kernels import kernel
from symprobe.support.types import Ints

UNMATCHED = -1


def merged(mdp: MDP, labels: Ints, groups: Ints) -> tuple[MDP, Ints, Ints]:
    """The quotient, the class of each state, and the image of each choice or UNMATCHED."""
    classes, choice_map = np.empty(mdp.n_states, np.int32), np.empty(mdp.n_choices, np.int32)
    choice_start, kept = np.zeros(mdp.n_states + 1, np.int32), np.empty(mdp.n_choices, np.int32)
    class_of_label = np.full(labels.max() + 1, UNMATCHED, np.int32)
    image_of_group = np.full(groups.max(initial=0) + 1, UNMATCHED, np.int32)
    given = mdp.choice_start, np.asarray(labels, np.int32), np.asarray(groups, np.int32)
    n_classes = kernel(_collapse, mdp.n_choices)(
        *given, class_of_label, image_of_group, classes, choice_map, choice_start, kept
    )
    choice_start = choice_start[: n_classes + 1].copy()
    quotient = _with_choices(mdp, kept[: choice_start[-1]], choice_start, classes)
    return quotient, classes, choice_map


def _with_choices(mdp: MDP, kept: Ints, choice_start: Ints, classes: Ints) -> MDP:
    """The `kept` choices, leading to classes instead of states."""
    action, start = np.empty(len(kept), np.int32), np.zeros(len(kept) + 1, np.int32)
    most = len(mdp.successor)  # what is not written to takes no memory
    successor, (probability, reward) = np.empty(most, np.int32), np.zeros((2, most))
    ours = Rows(mdp.outcome_start, mdp.successor, mdp.probability, mdp.reward)
    theirs = Rows(start, successor, probability, reward)
    kernel(_gather, most)(ours, mdp.choice_action, kept, classes, mdp.is_certain, theirs, action)
    used = slice(start[-1])
    return MDP(
        range(len(choice_start) - 1),
        mdp.actions,
        choice_start=choice_start,
        choice_action=action,
        outcome_start=start,
        successor=successor[used],
        probability=certain(len(kept)) if mdp.is_certain else probability[used],
        reward=reward[used],
        discount=mdp.discount,
    )


def _gather(
    ours: Rows,
    our_action: Ints,
    kept: Ints,
    classes: Ints,
    is_certain: bool,
    theirs: Rows,
    their_action: Ints,
) -> None:
    count = 0
    for image in range(len(kept)):
        choice = kept[image]
        for outcome in range(ours.start[choice], ours.start[choice + 1]):
            theirs.successor[count] = classes[ours.successor[outcome]]
            if not is_certain:
                theirs.probability[count] = ours.probability[outcome]
            if ours.reward[outcome]:
                theirs.reward[count] = ours.reward[outcome]
            count += 1
        their_action[image], theirs.start[image + 1] = our_action[choice], count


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
