"""States that were sampled, each with its images under a group."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from symprobe.analysis.pairs import Pairs
from symprobe.analysis.relation import Relation
from symprobe.analysis.space import StateSpace
from symprobe.support.types import Array, Floats
from symprobe.symmetry.orbits import Orbits
from symprobe.tasks.domain import Examination
from symprobe.tasks.model import Responses

MAX_COORDINATES = 16
CIRCULAR = (
    "The policy labels are each agent's own actions, so near its output the policy finding is "
    "circular. `symprobe probe --reference` takes them from another agent instead."
)


def orbit_space(name: str, orbits: Orbits) -> StateSpace:
    """One element's images after another's. What the input alone makes alike is controlled for."""
    order, count = orbits.images.shape[:2]
    flat: Floats = orbits.images.reshape(order * count, -1).astype(np.float32)
    flat = flat - flat.mean(axis=0)
    place, controls = None, {}
    if flat.shape[1] <= MAX_COORDINATES:
        place = flat.astype(float) / flat.std(axis=0).clip(1e-12)
    else:  # the same distances and inner products, in fewer columns
        spectrum, basis = np.linalg.eigh((flat @ flat.T).astype(float))
        controls["input"] = basis * np.sqrt(spectrum.clip(0))
    sides = ["", "-mirror"] if order == 2 else ["", *(f"-g{n}" for n in range(1, order))]
    maps = tuple((row[:, None] * count + np.arange(count)).ravel() for row in orbits.products)
    labels = np.tile(np.arange(count), order)
    return StateSpace(
        [f"s{number}{side}" for side in sides for number in range(count)],
        [Relation("mirror" if order == 2 else "orbit", labels, maps=maps)],
        name=name,
        place=place,
        controls=controls,
    )


def examination_of(
    space: StateSpace,
    observations: Array,
    responses: Responses,
    competence: Mapping[str, float],
    reference_actions: Array | None = None,
) -> Examination:
    """With no exact solution, `policy` is the agent's own or a reference's, and value its own."""
    actions = responses.actions if reference_actions is None else reference_actions
    pairs, notes = Pairs(len(observations)), []
    kinds = {"all": np.ones(len(pairs), bool)}
    kinds |= {relation.name: pairs.related(relation.labels) for relation in space.tested}
    if actions is not None:
        policy = Relation("policy", actions, is_action=True)
        symmetries = [relation.controlled_for([policy]) for relation in space.tested]
        space = replace(space, tested=[*symmetries, policy])
        same = pairs.related(actions)
        kinds |= {"same action": same, "different action": ~same}
        if reference_actions is None:
            notes.append(CIRCULAR)
    if responses.values is not None:
        space = replace(space, value=responses.values.astype(float), continuous_value=True)
    return Examination(space, observations, responses, competence, kinds, notes)
