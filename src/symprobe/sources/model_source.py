"""What a model did in a domain, as a source."""

import random
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from symprobe.analysis.geometry.gram import group_means
from symprobe.analysis.geometry.similarity import pair_means
from symprobe.analysis.representation import INPUT_LAYER, UNTRAINED_STEP, Representation
from symprobe.analysis.space import StateSpace, with_input
from symprobe.sources.source import Source
from symprobe.support.arrays import Array
from symprobe.support.remarks import Remark
from symprobe.support.threads import is_only_thread
from symprobe.tasks.examination import Examination
from symprobe.tasks.model import Model
from symprobe.tasks.residuals import FURTHER_TABLES

FRESH = Remark("The untrained network is a newly initialised copy, not the agent's starting point.")
CONTROL_LAYERS, SMALL_NETWORK = 4, 3_000_000  # numbers in all its layers and states
CONTROL_SEEDS = range(100, 116, 2)  # no copy that is judged or compared has one of these


def model_source(
    examination: Examination,
    untrained: Model | None,
    name: str,
    replicate: str = "0",
    step: int | None = None,
    model: Model | None = None,
) -> Source:
    """The model's layers, after the input and the layers of the untrained network.

    Untrained copies of `model` show what was learned.
    """
    trained = representation_of(examination, name, replicate, step)
    inputs = received(examination)
    # Numbered states reach the network as one-hot vectors, so the numbers are no input layer.
    layers = {INPUT_LAYER: inputs} if inputs.ndim > 1 else {}
    widths: Mapping[str, int] = {}
    if untrained:
        responses = untrained.respond(examination.observations, examination.context)
        layers, widths = layers | responses.layers, responses.widths
    stages = {"trained": trained}
    if layers:
        before = replace(trained, layers=layers, widths=widths, step=UNTRAINED_STEP, details={})
        stages = {"untrained": before, "trained": trained}
    if model:
        stages["trained"] = replace(trained, fresh=partial(untrained_layers, model, examination))
    tables = {
        title: table.assign(source=name)[["source", *table.columns]]
        for title, table in examination.tables.items()
    }
    if examination.pair_kinds:
        pairs = pd.DataFrame(
            {**row, "stage": stage}
            for stage, found in stages.items()
            for row in pair_means(found, examination.pair_kinds)
        )
        tables = {"pairs": pairs.drop(columns="step"), **tables}
    parts = [title for title in tables if title not in FURTHER_TABLES]
    space = controlled_space(examination)
    if model and examination.pictures:
        # One narrow network is a noisy sample of its kind, and further copies of it cost little.
        is_small = sum(layer.size for layer in trained.layers.values()) < SMALL_NETWORK
        seeds = CONTROL_SEEDS if is_small else CONTROL_SEEDS[:1]
        space = _with_architecture(space, [untrained_layers(model, examination, n) for n in seeds])
    return Source(list(stages.values()), space, tables, parts=parts)


def _with_architecture(space: StateSpace, copies: list[dict[str, Array]]) -> StateSpace:
    """A few layers of further untrained copies, from the first to the last, as controls.

    A picture and its flip have the same colours and textures. Any network that pools therefore
    makes them alike, which their pixels do not show.
    """
    untrained = {
        name: np.hstack([own[name].reshape(len(own[name]), -1) for own in copies])
        for name in copies[0]
    }
    names = [name for name, layer in untrained.items() if (layer != layer[0]).any()]
    chosen = np.linspace(0, len(names) - 1, min(CONTROL_LAYERS, len(names))).round().astype(int)
    controls = {
        f"untrained {names[n]}": with_input(space, untrained[names[n]]).controls["input"]
        for n in chosen
    }
    return replace(space, controls={**space.controls, **controls})


def representation_of(
    examination: Examination, name: str, replicate: str = "0", step: int | None = None
) -> Representation:
    states, trials = examination.space.states, None
    if examination.visits is not None:
        rows, episodes = examination.visits.tolist()
        states, trials = [states[row] for row in rows], [str(episode) for episode in episodes]
    return Representation(
        states,
        examination.responses.layers,
        name,
        replicate=replicate,
        step=step,
        trials=trials,
        details=examination.competence,
        notes=examination.notes,
        outputs=examination.responses.outputs,
        widths=examination.responses.widths,
    )


def received(examination: Examination) -> Array:
    """(rows, ...): what reached the network."""
    seen, inputs = examination.observations, examination.responses.inputs
    if inputs is not None:
        return inputs
    return seen if examination.context.read is None else seen[examination.context.read]


def controlled_space(examination: Examination) -> StateSpace:
    """Its states, with the network's input as a control."""
    inputs = received(examination)
    if examination.visits is not None and inputs.ndim > 1:
        inputs = group_means(np.reshape(inputs, (len(inputs), -1)), examination.visits[0])
    return with_input(examination.space, inputs)


def untrained_layers(model: Model, examination: Examination, seed: int) -> dict[str, Array]:
    with seeded(seed):  # this is called during the analysis, and may run the user's own code
        copy = model.untrained(seed)
        return copy.respond(examination.observations, examination.context).layers if copy else {}


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For a user's code, which may use the global generators: they are seeded, and then restored.

    Other threads would draw the same numbers twice. So if there are any, nothing is done.
    """
    with ExitStack() as stack:
        if is_only_thread():
            stack.callback(random.setstate, random.getstate())
            stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
            random.seed(seed)
            np.random.seed(seed)  # noqa: NPY002
            if torch := sys.modules.get("torch"):  # code that uses it has imported it
                stack.enter_context(torch.random.fork_rng(devices=[]))
                torch.default_generator.manual_seed(seed)  # torch.manual_seed resets every GPU's
        yield
