"""What a model did in a domain, as a source."""

from dataclasses import replace
from functools import partial

import pandas as pd

from symprobe.analysis.inputs import with_input
from symprobe.analysis.overlap import pair_means
from symprobe.analysis.representation import INPUT_LAYER, UNTRAINED_STEP, Representation
from symprobe.sources.source import Source
from symprobe.support.types import Array
from symprobe.tasks.domain import Examination
from symprobe.tasks.model import Model

FRESH = "The untrained network is a freshly initialised copy, not the agent's own starting point."


def examined_source(
    examination: Examination,
    untrained: Model | None,
    name: str,
    replicate: str = "0",
    step: int | None = None,
) -> Source:
    """The model's layers, after the input and the layers of the untrained network."""
    seen, responses = examination.observations, examination.responses
    received = seen if responses.inputs is None else responses.inputs
    space = with_input(examination.space, received)
    trained = Representation(
        space.states,
        responses.layers,
        name,
        replicate=replicate,
        step=step,
        details=examination.competence,
        notes=examination.notes,
        fresh=partial(_fresh_layers, untrained, seen) if untrained else None,
        outputs=responses.outputs,
    )
    # Numbered states reach the network as one-hot vectors, so the numbers are no input layer.
    layers = {INPUT_LAYER: received} if seen.ndim > 1 else {}
    if untrained:
        layers |= untrained.respond(seen).layers
    stages = {"trained": trained}
    if layers:
        before = replace(trained, layers=layers, step=UNTRAINED_STEP, details={}, fresh=None)
        stages = {"untrained": before, "trained": trained}
    if not examination.pair_kinds:
        return Source(list(stages.values()), space)
    pairs = pd.DataFrame(
        {**row, "stage": stage}
        for stage, found in stages.items()
        for row in pair_means(found, examination.pair_kinds)
    )
    tables = {"pairs": pairs.drop(columns="step")}
    return Source(list(stages.values()), space, tables, parts=["pairs"])


def _fresh_layers(model: Model, observations: Array, seed: int) -> dict[str, Array]:
    copy = model.untrained(seed)
    return copy.respond(observations).layers if copy else {}
