"""A model in a finite task: shown every state, or led through them if it has a memory."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import cycle, islice
from typing import Any

import numpy as np
import pandas as pd
from gymnasium import spaces

from symprobe.analysis.space import StateSpace
from symprobe.settings.training import SOLVED, TIME_LIMIT
from symprobe.support.arrays import Array, Bools, Floats, Ints
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.remarks import Remark
from symprobe.tasks.environments.rollout import rollout
from symprobe.tasks.examination import Examination, Examiner, Interface, Terms
from symprobe.tasks.finite.observations import observe
from symprobe.tasks.finite.play import TaskEnv
from symprobe.tasks.finite.task import Task
from symprobe.tasks.model import Context, Model
from symprobe.tasks.spaces import check_actions, check_shape

EXPLORATION = 0.25
VISITS = 6  # that are read of each state
STEPS_PER_STATE, MAX_STEPS = 40, 16_000
MAX_IMAGES, SIDE_BY_SIDE = 64, 16  # of an episode; episodes
ALONG_EPISODES = Remark(
    f"An agent with a memory was run along episodes, in which {EXPLORATION:.0%} of its actions "
    "were random. Its visits to a state in different episodes are repeated measurements."
)


@dataclass(frozen=True, eq=False)
class FiniteExaminer(Examiner):
    """`space` holds the states of `task` that are analysed."""

    task: Task
    space: StateSpace

    @cached_property
    def interface(self) -> Interface:
        task, numbered = self.task, 0
        if task.observations is None:
            numbered = sum(state.isdigit() for state in task.mdp.states)
        return Interface(
            task.name,
            self._seen[self._analysed],
            spaces.Discrete(len(task.mdp.actions)),
            numbered=numbered,
            horizon=TIME_LIMIT,
            keywords=task.keywords,
        )

    def examine(self, model: Model, terms: Terms) -> Examination:
        if terms.reference is not None:
            raise SymprobeError(
                "--reference is for continuous tasks. This one has an optimal policy."
            )
        seen = self._observations(model.observation_space)
        check_actions(model.action_space, self.interface.action_space, self.task.name)
        is_masked = model.takes_masks and terms.masks is not False
        allowed, notes = self._masks(is_stated=bool(terms.masks)) if is_masked else None, []
        space, path, context, visits = self.space, self._analysed, Context(), None
        if model.remembers:
            path, context, episodes = self._episodes(model, seen, allowed)
            met, rows = np.unique(self._row[path[context.read]], return_inverse=True)
            notes += self._visit_notes(met)
            space = space if len(met) == len(space.states) else space.take(met)
            visits = np.array([rows, episodes])
        if allowed is not None:
            context = context._replace(allowed=allowed[path])
        responses, competence = model.respond(seen[path], context), {}
        if responses.actions is not None:
            states = path[context.rows(len(path))]
            optimal = self.task.solution.optimal[states]
            # Each state counts once, however often it was met.
            weights = 1 / np.bincount(states)[states]
            is_right = optimal[np.arange(len(states)), responses.actions]
            competence["optimal_share"] = float(np.average(is_right, weights=weights))
            if competence["optimal_share"] < SOLVED and (
                doubts := self._order_notes(responses.actions, optimal, weights)
            ):
                notes, competence = [*notes, *doubts], {"optimal_share": np.nan}
        if not competence.get("optimal_share", 0) >= SOLVED:
            # An agent that solves the task has shown its order. Any other must be asked about.
            acts, is_one_hot = responses.actions is not None, self.task.observations is None
            self.task.check_order(["actions"] * acts + ["states"] * is_one_hot, "the agent")
        return Examination(
            space, seen[path], responses, competence, notes=notes, context=context, visits=visits
        )

    def could_show(self, last: Array, before: Array | None, model: Model) -> bool:
        seen = self._seen
        if last.shape[1:] != seen.shape[1:]:
            return True  # `examine` has the better message for that
        return bool(np.isclose(seen, last[0]).reshape(len(seen), -1).all(axis=1).any())

    @cached_property
    def _seen(self) -> Array:
        return observe(self.task)

    @cached_property
    def _analysed(self) -> Ints:
        """The index in the MDP of each state of `space`."""
        return np.asarray(pd.Index(self.task.mdp.states).get_indexer(self.space.states))

    @cached_property
    def _row(self) -> Ints:
        """The row in `space` of each state of the MDP, or −1."""
        rows = np.full(self.task.mdp.n_states, -1)
        rows[self._analysed] = np.arange(len(self._analysed))
        return rows

    def _observations(self, wanted: spaces.Space[Any] | None) -> Array:
        """A row for each state of the MDP, in the form that a model was made for."""
        task, seen = self.task, self._seen
        if isinstance(wanted, spaces.Discrete):
            numbers = np.array([int(s) if s.isdigit() else -1 for s in task.mdp.states])
            own = numbers[self._analysed]
            if own.min() < 0 or own.max() >= wanted.n or wanted.n > task.mdp.n_states:
                raise SymprobeError(
                    f"The agent knows {wanted.n} numbered states, unlike {task.name}."
                )
            return numbers
        if wanted is None:
            return seen
        check_shape(wanted, seen, task.name)
        whole = seen.astype(wanted.dtype)
        if whole.dtype.kind != "f" and not np.array_equal(whole, seen):
            raise SymprobeError(
                f"The agent takes whole numbers of type {wanted.dtype}, such as pixels, which "
                f"{task.name} does not show."
            )
        return whole

    def _order_notes(self, chosen: Ints, optimal: Bools, weights: Floats) -> list[str]:
        """A table's actions are sorted by name, which need not be how an agent numbers them."""
        from scipy.optimize import linear_sum_assignment

        agreement = np.zeros((optimal.shape[1],) * 2)  # (outputs, actions)
        np.add.at(agreement, chosen, optimal * weights[:, None] / weights.sum())
        outputs, meant = linear_sum_assignment(agreement, maximize=True)
        share, names = agreement[outputs, meant].sum(), self.task.mdp.actions
        if share < SOLVED or len(set(chosen)) == 1:  # one that always does the same shows no order
            return []
        return [
            f"The agent is not scored, as its outputs do not seem to be {', '.join(names)}. Read "
            f"as {', '.join(names[action] for action in meant)}, it acts optimally in {share:.0%} "
            f"of states, and otherwise in {np.trace(agreement):.0%}. Put them in the task's order."
        ]

    def _masks(self, *, is_stated: bool) -> Bools:
        """(states, actions): the task's own; those on offer; or else those that lead somewhere."""
        if self.task.masks is not None:
            return self.task.masks
        offered = self.task.mdp.choice_table >= 0
        if not offered[self._analysed].all():
            return offered
        useful = (self.task.blocked_actions() < 1) | self.task.solution.optimal
        if not (is_stated or useful[self._analysed].all()):
            raise SymprobeError(
                f"The agent takes action masks, but {self.task.name} offers every action in every "
                "state. Pass --masks if its masks forbade those that go nowhere, as into a wall, "
                "or --no-masks if they allowed all, as those of symprobe.TaskEnv do."
            )
        return np.asarray(useful)

    def _episodes(
        self, model: Model, seen: Array, allowed: Bools | None
    ) -> tuple[Ints, Context, Ints]:
        """The states along its episodes and their images, and the episode of each that is read."""
        played = wander(self.task, model, seen, allowed, len(self._analysed))
        maps = [
            self._in_mdp(image)
            for relation in self.space.tested
            for image in relation.maps
            if (image >= 0).all()
        ]
        families = [with_images(episode, maps) for episode in played]
        episodes = [episode for family in families for episode in family]
        ages = np.concatenate([np.arange(len(episode)) for episode in episodes])
        # An episode and its images are one trial, since they share a history.
        trial = np.repeat(np.arange(len(families)), [family.size for family in families])
        path, read = np.concatenate(episodes), first_visits(families)
        read = read[self._row[path[read]] >= 0]
        return path, Context(ages, read), trial[read]

    def _in_mdp(self, image: Ints) -> Ints:
        whole = np.arange(self.task.mdp.n_states)
        whole[self._analysed] = self._analysed[image]
        return whole

    def _visit_notes(self, met: Ints) -> list[str]:
        notes: list[str] = [ALONG_EPISODES]
        if missed := np.delete(np.array(self.space.states, object), met).tolist():
            notes.append(
                f"It never met {len(missed)} of {len(self.space.states)} states, which are left "
                f"out: {listing(missed)}. Let episodes begin in more of them with --starts."
            )
        return notes


def wander(task: Task, model: Model, seen: Array, allowed: Bools | None, count: int) -> list[Ints]:
    """The states of each episode of the model's own play, with some random actions.

    `seen` and `allowed` have a row per state, and `count` states are to be covered.
    """
    rng, offered = np.random.default_rng(0), task.mdp.choice_table >= 0
    budget = min(STEPS_PER_STATE * count, MAX_STEPS)
    # An agent that gets nowhere would spend the budget on a few starting states.
    longest = int(np.clip(budget // max(len(task.start_states), VISITS), 20, TIME_LIMIT))
    numbered = replace(task, observations=np.arange(len(offered), dtype=np.float32))
    starts = rng.permutation(task.start_states)[:, None]
    envs = (TaskEnv(replace(numbered, starts=start)) for start in cycle(starts))

    def explore(act: Any, numbers: Array, _: object) -> Ints:
        states = numbers.astype(int)
        actions: Ints = (rng.random(offered[states].shape) * offered[states]).argmax(axis=1)
        if act is None:
            return actions
        greedy = act(seen[states], None if allowed is None else allowed[states])
        return np.where(rng.random(len(states)) < EXPLORATION, actions, greedy)

    paths: dict[int | None, list[int]] = defaultdict(list)
    while (lengths := np.cumsum([0, *map(len, paths.values())]))[-1] < budget:
        policy = partial(explore, model.actor() if model.acts else None)
        seeds = range(len(paths), len(paths) + SIDE_BY_SIDE)
        with model.playing():
            for step in rollout([*islice(envs, SIDE_BY_SIDE)], policy, seeds, longest):
                paths[step.episode].append(int(step.observation))
    return [np.array(path) for path in islice(paths.values(), int((lengths < budget).sum()))]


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
