"""Samples with their images under a group: the domain of a model that has no simulator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from gymnasium import spaces

from symprobe.analysis.relation import UNLABELLED, Pairs, Relation
from symprobe.analysis.space import StateSpace, with_input
from symprobe.support.arrays import Array, Bools, Ints
from symprobe.support.errors import SymprobeError
from symprobe.support.remarks import Remark
from symprobe.symmetry.files import Generators, unreached, vector_generators
from symprobe.symmetry.generator import ActionPermutation, Symmetry, unbounded
from symprobe.symmetry.group import MIRROR, ORBIT, Group, images_under, observation_orbits
from symprobe.tasks.domain import Domain
from symprobe.tasks.examination import ANY_OUTPUTS, Examination, Examiner, Interface, Terms
from symprobe.tasks.model import ALONE, Context, Model, Responses
from symprobe.tasks.pictures import has_channels_last
from symprobe.tasks.residuals import Outputs, residual_tables, rigidity_table, unseen_table
from symprobe.tasks.spaces import check_shape

ANALYSED = 400  # samples and images. More take far longer, and hardly narrow the intervals
CHECKED = 2_000  # samples, against which the map is checked
MIN_STATES, EXAMPLES = 10, 50
MAX_NUMBERS = 60_000_000  # in all layers of all analysed states
CHUNK_NUMBERS, CHUNK_ROWS = 2_000_000, 10_000  # of the samples that are handled at once
MOST_CLASSES = 1_000  # that a table of generators can number
MIN_SPACING = 0.05  # between two analysed states, in standard deviations of the observations
MAX_COMPARED, MAX_PROJECTED = 256, 16_384  # coordinates
MAX_COORDINATES = 16  # of an observation that also counts as a place
CIRCULAR = Remark(
    "The policy labels are each agent's own actions, so near its output the policy finding is "
    "circular. `symprobe probe --reference` takes them from another agent instead."
)
ONE_EPISODE = (
    "The model has a memory, so the inputs were read as one episode. Mark several with a column or "
    "an array called episode."
)


class Inputs(NamedTuple):
    """What a model is shown.

    Attributes:
        rows: (samples, ...).
        ages: (samples,). If they are episodes, one after another: the steps since each began.
        allowed: (samples, actions). The action masks, for a model that takes them.
        coordinates: The names of a row's numbers, where they are known.
        pictures: Whether they are pictures, and `files` where they were read from, if anywhere.
    """

    name: str
    rows: Array
    ages: Ints | None = None
    allowed: Bools | None = None
    coordinates: Sequence[str] = ()
    pictures: bool = False
    files: Sequence[Path] = ()
    notes: Sequence[str] = ()

    def as_episodes(self) -> "Inputs":
        """From rows that are whole episodes, (episodes, steps, ...)."""
        episodes, steps, *shape = self.rows.shape
        rows, ages = self.rows.reshape(-1, *shape), np.tile(np.arange(steps), episodes)
        note = Remark(f"The inputs were read as {episodes} episodes of {steps} steps.")
        return self._replace(rows=rows, ages=ages, notes=[*self.notes, note])


@dataclass(frozen=True, eq=False)
class Samples(Domain, Examiner):
    """
    Attributes:
        outputs: What the generators' actions act on. Without a task, the model has to show it.
        shown: From rows to what a model sees of them.
        picked: The rows whose layers are analysed. By default, all.
        classifier: Whether the outputs are scores of classes. By default, that is inferred.
    """

    inputs: Inputs
    generators: Generators
    outputs: spaces.Space[Any] = ANY_OUTPUTS
    shown: Callable[[Array], Array] = np.asarray
    picked: Ints | None = None
    classifier: bool | None = None
    output_names: Sequence[str] = ()

    @property
    def name(self) -> str:
        return self.inputs.name

    @cached_property
    def symmetries(self) -> Sequence[Symmetry]:
        outputs = None if self.outputs is ANY_OUTPUTS else self.outputs
        return vector_generators(self.generators, self.inputs.rows[0].size, outputs)

    @cached_property
    def group(self) -> Group:
        rows = self.inputs.rows
        telling = spread(rows, max(CHUNK_NUMBERS // 4 // rows[0].size, 4))
        return observation_orbits(self.symmetries, telling)

    @property
    def states(self) -> Array:
        """The rows that are analysed, without their images."""
        return self.inputs.rows if self.picked is None else self.inputs.rows[self.picked]

    @cached_property
    def space(self) -> StateSpace:
        images = self.observations.reshape(self.group.order, -1, *self.observations.shape[1:])
        return orbit_space(self.name, replace(self.group, images=images))

    @cached_property
    def observations(self) -> Array:
        """(states, ...) as a model sees them, in the order of `space`."""
        return self.shown(np.concatenate(self.images(self.states)))

    def images(self, rows: Array) -> Array:
        """(elements, rows, ...), with the elements in the order of `space`."""
        maps = [symmetry.map_observations for symmetry in self.symmetries]
        return images_under(self.group.products, maps, rows)

    def picking(self, count: int) -> Self:
        """With up to `count` rows picked, of which none is almost another or another's image."""
        rows = self.inputs.rows
        most = max(count, 5 * CHUNK_NUMBERS // (rows[0].size * self.group.order))
        among = np.sort(np.random.default_rng(0).permutation(len(rows))[:most])
        return replace(self, picked=among[distinct_states(self.images(rows[among]), count)])

    def caveats(self) -> list[str]:
        return list(self.inputs.notes)

    @property
    def examiner(self) -> Examiner:
        return self

    @property
    def interface(self) -> Interface:
        examples = spread(self.inputs.rows, EXAMPLES)
        pictures = self.inputs.pictures and not has_channels_last(examples.shape[1:])
        return Interface(self.name, examples, self.outputs, pictures=pictures)

    def competence(self, model: Model, terms: Terms) -> Mapping[str, float]:
        return {}

    def fitted(self, model: Model) -> Self:
        """With the model's outputs, and as one episode if it has a memory and none are marked."""
        inputs = self.inputs
        if len(inputs.rows) < MIN_STATES:
            raise SymprobeError(f"Give {MIN_STATES} samples or more, not {len(inputs.rows)}.")
        check_shape(model.observation_space, inputs.rows, self.name)
        if model.remembers and inputs.ages is None:
            inputs = inputs._replace(ages=np.arange(len(inputs.rows)), notes=[ONE_EPISODE])
        outputs = model.action_space or _space_of(model.respond(inputs.rows[:2]).actions)
        return replace(self, inputs=inputs, outputs=outputs)

    def examine(self, model: Model, terms: Terms) -> Examination:
        own, rows, pictures = self.fitted(model), self.inputs.rows, self.inputs.pictures
        if own.group.order == 1:
            raise SymprobeError(f"The generators leave every sample of {self.name} as it is.")
        named = len(model.output_names)
        if named and isinstance(own.outputs, spaces.Box) and named != own.outputs.low.size:
            raise SymprobeError(
                f"{terms.name} has {own.outputs.low.size} outputs, but {named} output_names."
            )
        numbers = sum(layer[0].size for layer in (rows, *model.respond(rows[:2]).layers.values()))
        count = min(ANALYSED, terms.max_states, MAX_NUMBERS // numbers) // own.group.order
        own = own.picking(max(count, MIN_STATES))
        if len(own.states) < MIN_STATES:
            raise SymprobeError(
                f"{self.name} has {len(own.states)} samples that differ from each other and from "
                f"their images. At least {MIN_STATES} are needed."
            )
        # Outputs that no generator moves are meant to be invariant, and so are no confound.
        found = own.examination(model, terms, {}, has_policy=own._moves_actions and not pictures)
        tables = {**own.residual_tables(model), **found.tables}
        if not pictures:  # an upside-down photograph is unusual, but no mistake
            tables |= self.unseen()
        notes = [note for note in own.caveats() if note not in self.caveats()]
        return replace(found, tables=tables, notes=[*notes, *found.notes], pictures=pictures)

    def unseen(self) -> dict[str, pd.DataFrame]:
        """Where the images lie unlike the samples, as they do under a wrong map."""
        rows = spread(self.inputs.rows, CHECKED)
        return unseen_table(rows, self.symmetries, self.inputs.coordinates)

    def examination(
        self, model: Model, terms: Terms, competence: Mapping[str, float], has_policy: bool = True
    ) -> Examination:
        """The model's layers in the analysed states."""
        models = filter(None, (model, terms.reference))
        seen, context = self.observations, ALONE
        if self.inputs.allowed is not None or any(one.remembers for one in models):
            seen, context = self._histories(range(self.group.order), self.picked)
        responses = model.respond(seen, context)
        labels = terms.reference.respond(seen, context).actions if terms.reference else None
        read = responses if has_policy else responses._replace(actions=None)
        found = examination_of(self.space, seen, read, competence, labels)
        tables = (
            {} if terms.brief else rigidity_table(responses, self.group.products, self.symmetries)
        )
        return replace(found, context=context, tables=tables)

    def residual_tables(self, model: Model) -> dict[str, pd.DataFrame]:
        """How far the model's outputs are from obeying each generator, on all the samples."""
        if not model.acts or self.group.order == 1:
            return {}
        rows, elements = self.inputs.rows, [0, *self.group.products[:, 0].tolist()]
        unlisted = {"unlisted_inputs": unreached(self.generators, "observation", rows[0].size)}
        if self.inputs.allowed is not None or model.remembers:
            shown = iter([self._histories(elements, None)])
        else:
            size = np.clip(CHUNK_NUMBERS // rows[0].size, 2, CHUNK_ROWS)
            chunks = np.array_split(rows, -(-len(rows) // size))
            shown = ((self.shown(np.concatenate(self.images(c)[elements])), ALONE) for c in chunks)
        answers = [model.respond(seen, context._replace(layers=False)) for seen, context in shown]

        def by_element(parts: list[Any]) -> Array:
            return np.hstack([own.reshape(len(elements), -1, *own.shape[1:]) for own in parts])

        actions = by_element([own.actions for own in answers])
        values = None if answers[0].values is None else by_element([own.values for own in answers])
        classifies, moved = self._classifies(model, actions[0]), self._moves_actions
        if actions.dtype.kind == "f" and (moved or not classifies):
            unlisted["unlisted_outputs"] = unreached(self.generators, "action", actions[0, 0].size)
        outputs = Outputs(actions, values, model.output_names or self.output_names, classifies)
        periods = self.group.periods[elements[1:]].tolist()
        tables = residual_tables(outputs, self.symmetries, periods, self.inputs.ages)
        counts = {column: count for column, count in unlisted.items() if count}
        return tables | {"equivariance": tables["equivariance"].assign(**counts)}

    @property
    def _moves_actions(self) -> bool:
        maps = (symmetry.actions for symmetry in self.symmetries)
        return any(
            len(m.coordinates.moved) if isinstance(m, ActionPermutation) else m for m in maps
        )

    def _classifies(self, model: Model, outputs: Array) -> bool:
        if outputs.ndim != 2 or outputs.shape[1] < 2 or outputs.dtype.kind != "f":
            return False
        if self.classifier is not None:
            return self.classifier
        probabilities = outputs.min() >= 0 and np.allclose(outputs.sum(axis=1), 1)
        return bool(model.classifies or self.inputs.pictures or probabilities)

    def _histories(self, elements: Sequence[int], read: Ints | None) -> tuple[Array, Context]:
        """Every episode under these elements, so that an image has the image of a past."""
        _, rows, ages, allowed, *_ = self.inputs
        assert ages is not None
        if read is not None:
            read = (np.arange(len(elements))[:, None] * len(rows) + read).ravel()
        if allowed is not None:  # in an image, the images of the actions are on offer
            allowed = np.concatenate(self._mask_images(allowed)[list(elements)])
        seen = self.shown(np.concatenate(self.images(rows)[list(elements)]))
        return seen, Context(np.tile(ages, len(elements)), read, allowed)

    def _mask_images(self, allowed: Bools) -> Bools:
        if self.group.order == 1:
            return allowed[None]
        if not isinstance(self.outputs, spaces.Discrete):
            raise SymprobeError(
                "A symmetry can be applied only to the masks of Discrete actions. With --no-masks, "
                "the agent may choose any action."
            )
        maps = [symmetry.map_actions for symmetry in self.symmetries]
        permutations = images_under(self.group.products, maps, np.arange(allowed.shape[1]))
        return np.array([allowed[:, np.argsort(image)] for image in permutations])


def orbit_space(name: str, orbits: Group) -> StateSpace:
    """One element's images after another's. What the input alone makes alike is controlled for."""
    order, count = orbits.images.shape[:2]
    flat = orbits.images.reshape(order * count, -1)
    place = None
    if flat.shape[1] <= MAX_COORDINATES:
        place = (flat - flat.mean(axis=0, dtype=float)) / flat.std(axis=0).clip(1e-12)
    sides = ["", "-mirror"] if order == 2 else ["", *(f"-g{n}" for n in range(1, order))]
    maps = tuple((row[:, None] * count + np.arange(count)).ravel() for row in orbits.products)
    labels = np.tile(np.where(distinct_orbits(orbits.images), np.arange(count), UNLABELLED), order)
    space = StateSpace(
        [f"s{number}{side}" for side in sides for number in range(count)],
        [Relation(MIRROR if order == 2 else ORBIT, labels, maps=maps)] if order > 1 else [],
        name=name,
        place=place,
    )
    return with_input(space, flat)


def distinct_orbits(images: Array) -> Bools:
    """(states,): whether a state's images all differ, from each other and from earlier states'.

    Equal observations give equal activations in any network, which says nothing about symmetry.
    """
    seen: set[bytes] = set()
    distinct = np.zeros(images.shape[1], bool)
    for state in range(images.shape[1]):
        own = {(image + 0).tobytes() for image in images[:, state]}  # −0.0 + 0 is 0.0
        distinct[state] = len(own - seen) == len(images)
        seen |= own
    return distinct


def distinct_states(images: Array, count: int) -> Ints:
    """Up to `count` of the states, at random, of which none is almost another or another's image.

    `images` is (elements, states, ...). An agent that has settled visits one state over and over,
    and such copies would be alike in any network without being related.
    """
    rng = np.random.default_rng(0)
    points = images.reshape(*images.shape[:2], -1)
    if points.shape[2] > MAX_PROJECTED:
        points = points[..., rng.choice(points.shape[2], MAX_PROJECTED, replace=False)]
    points = points[..., np.ptp(points, axis=(0, 1)) > 0].astype(np.float32)
    if points.shape[2] == 0:
        return np.zeros(1, np.int64)
    points /= points.std(axis=(0, 1)) * np.sqrt(points.shape[2])
    if points.shape[2] > MAX_COMPARED:  # a random projection keeps the distances
        points = points @ (rng.normal(size=(points.shape[2], MAX_COMPARED)) / np.sqrt(MAX_COMPARED))
    chosen: list[int] = []
    is_free = (np.linalg.norm(points[1:] - points[0], axis=2) > MIN_SPACING).all(axis=0)
    taken = np.empty((count, *points[:, 0].shape), points.dtype)
    for state in rng.permutation(points.shape[1]).tolist():
        gaps = taken[: len(chosen)] - points[0, state]
        if is_free[state] and (np.einsum("sgc,sgc->sg", gaps, gaps) > MIN_SPACING**2).all():
            taken[len(chosen)] = points[:, state]
            chosen.append(state)
            if len(chosen) == count:
                break
    return np.sort(np.array(chosen, np.int64))


def examination_of(
    space: StateSpace,
    observations: Array,
    responses: Responses,
    competence: Mapping[str, float],
    reference_actions: Array | None = None,
) -> Examination:
    """With no exact solution, `policy` is the agent's own or a reference's, and value its own."""
    actions = responses.actions if reference_actions is None else reference_actions
    pairs, notes = Pairs(len(space.states)), []
    kinds = {"all": np.ones(len(pairs), bool)}
    kinds |= {relation.name: pairs.related(relation.labels) for relation in space.tested}
    if actions is not None:
        policy = _policy(actions, responses.deciding if reference_actions is None else ())
        symmetries = [relation.controlled_for([policy]) for relation in space.tested]
        space = replace(space, tested=[*symmetries, policy])
        alike = pairs.of_relation(policy)
        word = "same" if policy.points is None else "similar"
        kinds |= {f"{word} action": alike, "different action": ~alike}
        if reference_actions is None:
            notes.append(CIRCULAR)
    if not space.tested:
        raise SymprobeError(
            f"There is nothing to test: {space.name} has no known symmetry, and the network "
            "gives no actions. Pass one that does, or give a symmetry with --generators."
        )
    if responses.values is not None:
        space = replace(space, value=responses.values.astype(float), continuous_value=True)
    return Examination(space, observations, responses, competence, kinds, notes)


def _policy(actions: Array, defined_by: tuple[str, ...]) -> Relation:
    flat = actions.reshape(len(actions), -1)
    if actions.dtype.kind == "f":
        nobody = np.full(len(flat), UNLABELLED)
        return Relation("policy", nobody, points=flat.astype(float), defined_by=defined_by)
    taken, labels = np.unique(flat, axis=0, return_inverse=True)
    names = [" ".join(map(str, action)) for action in taken.tolist()]
    return Relation("policy", labels, defined_by=defined_by, is_action=True, label_names=names)


def _space_of(outputs: Array | None) -> spaces.Space[Any]:
    if outputs is None:
        return ANY_OUTPUTS
    if outputs.dtype.kind != "f" and outputs[0].size == 1:
        return spaces.Discrete(MOST_CLASSES)
    return unbounded(*outputs.shape[1:])


def spread(rows: Array, count: int) -> Array:
    """At most `count` of them, from all over. A regular step might keep time with a gait."""
    if len(rows) <= count:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), count, replace=False))]
