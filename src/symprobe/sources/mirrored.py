"""An agent's answers to states and their mirror images."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.overlap import pair_means
from symprobe.analysis.pairs import Pairs
from symprobe.analysis.representation import INPUT_LAYER, UNTRAINED_STEP, Representation
from symprobe.analysis.space import StateSpace
from symprobe.sources.model import Model, Responses
from symprobe.sources.source import Source
from symprobe.support.types import Array

CIRCULAR = (
    "The policy labels are each agent's own actions, so near its output the policy finding is "
    "circular. `symprobe probe --reference` takes them from another agent instead."
)
FRESH = "The untrained network is a freshly initialised copy, not the agent's own starting point."


def before_and_after(
    found: Representation, observations: Array, untrained: Model | None
) -> list[Representation]:
    """`found`, after the untrained network and the input."""
    layers = {
        INPUT_LAYER: observations,
        **(untrained.respond(observations).layers if untrained else {}),
    }
    return [replace(found, layers=layers, step=UNTRAINED_STEP, details={}), found]


def mirrored_source(
    space: StateSpace,
    observations: Array,
    responses: Responses,
    untrained: Model | None,
    reference: Array | None = None,
    **identity: Any,
) -> Source:
    """`policy` is the agent's own or the `reference` actions; the value control is its own."""
    actions = responses.actions if reference is None else reference
    pairs = Pairs(len(observations))
    kinds = {"all": np.ones(len(pairs), bool), "mirror": pairs.related(space.relations["mirror"])}
    if actions is not None:
        space, same = space.with_relations(policy=actions), pairs.related(actions)
        kinds |= {"same action": same, "different action": ~same}
    if responses.values is not None:
        space = replace(space, value=responses.values.astype(float), continuous_value=True)
    notes = [*identity.pop("notes", ()), *[CIRCULAR] * (reference is None and actions is not None)]
    found = Representation(space.states, responses.layers, notes=notes, **identity)
    both = before_and_after(found, observations, untrained)
    rows = [
        {**row, "stage": stage}
        for stage, representation in zip(("untrained", "trained"), both, strict=True)
        for row in pair_means(representation, kinds)
    ]
    return Source(both, space, {"pairs": pd.DataFrame(rows).drop(columns="step")})
