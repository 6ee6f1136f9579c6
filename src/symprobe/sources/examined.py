"""What a model did in a domain, as a source."""

from dataclasses import replace

import pandas as pd

from symprobe.analysis.overlap import pair_means
from symprobe.analysis.representation import INPUT_LAYER, UNTRAINED_STEP, Representation
from symprobe.sources.source import Source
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
    space, seen = examination.space, examination.observations
    trained = Representation(
        space.states,
        examination.responses.layers,
        name,
        replicate=replicate,
        step=step,
        details=examination.competence,
        notes=examination.notes,
    )
    # Numbered states reach the network as one-hot vectors, so the numbers are no input layer.
    layers = {INPUT_LAYER: seen} if seen.ndim > 1 else {}
    if untrained:
        layers |= untrained.respond(seen).layers
    stages = {"trained": trained}
    if layers:
        before = replace(trained, layers=layers, step=UNTRAINED_STEP, details={})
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
