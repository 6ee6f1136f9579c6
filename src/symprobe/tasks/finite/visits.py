"""Episodes in a finite task, along which an agent with a memory is measured."""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle

import numpy as np

from symprobe.settings.training import TIME_LIMIT
from symprobe.support.types import Array, Bools, Ints
from symprobe.tasks.finite.task import Task
from symprobe.tasks.model import Model

EXPLORATION = 0.25
VISITS = 6  # that are read of each state
STEPS_PER_STATE, MAX_STEPS = 40, 16_000
MAX_IMAGES = 64


def wander(task: Task, model: Model, seen: Array, allowed: Bools | None, count: int) -> list[Ints]:
    """The states of each episode of the model's own play, with some random actions.

    `seen` and `allowed` have a row per state, and `count` states are to be covered.
    """
    mdp, rng, episodes = task.mdp, np.random.default_rng(0), []
    budget = min(STEPS_PER_STATE * count, MAX_STEPS)
    # An agent that gets nowhere would spend the budget on a few starting states.
    longest = int(np.clip(budget // max(len(task.start_states), VISITS), 20, TIME_LIMIT))
    starts = cycle(rng.permutation(task.start_states).tolist())
    while budget > 0:
        act, path = model.player() if model.acts else None, [next(starts)]
        while len(path) < longest:
            state = path[-1]
            choices = mdp.choice_table[state]
            action = rng.choice(np.flatnonzero(choices >= 0))
            if act:
                greedy = act(seen[state], None if allowed is None else allowed[state])
                action = action if rng.random() < EXPLORATION else greedy
            if (choice := choices[action]) >= 0:
                outcomes = slice(*mdp.outcome_start[choice : choice + 2])
                state = int(rng.choice(mdp.successor[outcomes], p=mdp.probability[outcomes]))
            if mdp.terminal[state]:
                break
            path.append(state)
        episodes.append(np.array(path))
        budget -= len(path)
    return episodes


def with_images(episode: Ints, maps: Sequence[Ints]) -> Ints:
    """(images, steps): the episode, and all that the maps of states make of it.

    >>> with_images(np.array([0, 1]), [np.array([2, 1, 0])]).tolist()
    [[0, 1], [2, 1]]
    """
    images, known = [episode], {episode.tobytes()}
    for earlier in images:  # it grows on the way
        for image in (one[earlier] for one in maps):
            if image.tobytes() not in known and len(images) < MAX_IMAGES:
                images.append(image)
                known.add(image.tobytes())
    return np.array(images)


def first_visits(families: Sequence[Ints]) -> Ints:
    """Which steps to read, counted through all images of all episodes.

    A step is read in all images or in none, and a state in a few families, once in each.
    """
    visits: Counter[int] = Counter()
    chosen = []
    for family in families:
        read, met = np.zeros(family.shape, bool), set[int]()
        for step, states in enumerate(family.T.tolist()):
            if states[0] not in met and visits[states[0]] < VISITS:
                read[:, step] = True
                met.update(states)
        visits.update(met)
        chosen.append(read.ravel())
    return np.flatnonzero(np.concatenate(chosen))
