"""From any sources to findings."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, cast

import numpy as np
import pandas as pd

from symprobe.analysis.geometry.agreement import agreement
from symprobe.analysis.geometry.outputs import following
from symprobe.analysis.representation import Representation
from symprobe.api.domains import DomainLike, StatesLike, configured, load_domain, load_samples
from symprobe.api.keywords import takes
from symprobe.api.language import NO_MODELS, LanguageModels, ModelLike, is_pretrained
from symprobe.probing import Probe
from symprobe.runs.outcome import Outcome
from symprobe.settings.base import flatten
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.agent_kinds import check_movable, gather_checkpoints, holds_agents
from symprobe.sources.inputs import InputsLike
from symprobe.sources.names import source_names
from symprobe.sources.pooling import as_replicates, pool_sessions
from symprobe.sources.read import PICKLES, SourceLike, read_source
from symprobe.sources.source import Source
from symprobe.support.errors import SymprobeError, listing
from symprobe.tasks.domain import Domain
from symprobe.tasks.samples import Samples

if TYPE_CHECKING:
    from transformers import ImageProcessingMixin, PreTrainedTokenizerBase

    from symprobe.api.options import ProbeOptions


@takes(ProbeSettings())
def probe(
    *sources: SourceLike,
    task: DomainLike | None = None,
    inputs: "InputsLike | None" = None,
    states: StatesLike | None = None,
    model: "ModelLike | Sequence[ModelLike] | None" = None,
    tokenizer: "PreTrainedTokenizerBase | None" = None,
    processor: "ImageProcessingMixin | None" = None,
    names: Sequence[str] | None = None,
    **options: Unpack["ProbeOptions"],
) -> Outcome:
    """Test which relations between states each source encodes. Writes nothing.

    Args:
        sources: Paths, arrays, DataFrames, dicts of layers, agents, torch modules, ONNX files,
            functions or recordings.
            A list of checkpoints, or a dict of them by step, is one source.
        task: Anything that `load_task` takes, an environment's id, or a `Mirror`.
        inputs: In place of a task, samples to show each model, with `generators`: an array, a
            table, a list of episodes, a file of these, or a folder of pictures.
        states: A table that describes the states, instead of a task or in addition to one.
        model: A language model or a text encoder, or several, to probe on the `prompt` column of
            `states`, or an image model for `inputs`: a name on the Hugging Face hub, a folder, or
            one that transformers has loaded.
        tokenizer: For a model of text, if it is not the one that was saved with it.
        processor: Likewise for an image model.
        names: What to call the sources, and then the models. By default, files go by their names.

    Returns:
        The tables `findings`, `summary` and `contrasts`, and those that the sources bring.
    """
    settings, given = configured(ProbeSettings(), options)
    if inputs is None:
        domain = load_domain(task, settings, given, states, settings.control)
    elif task is not None or states is not None:
        raise SymprobeError("--inputs takes the place of --task and --states. Give only one.")
    else:
        domain = load_samples(inputs, settings, given)
    caveats = domain.caveats()
    if inputs is not None and model is None and sources and all(map(is_pretrained, sources)):
        sources, model = (), cast(Any, sources)
    models = LanguageModels.given(model, tokenizer or processor, states, domain)
    read, probing = read_sources(sources, names, domain, settings, models), Probe(settings)
    for source in [*read, *_comparisons(read), *_output_tables(read, settings)]:
        probing.add(source)
    outcome = probing.outcome("probe", facts={"settings": flatten(settings)})
    if (outcome.findings.units == 0).all():
        raise SymprobeError("The activations are constant: they are the same in every state.")
    outcome = replace(outcome, notes=[*caveats, *outcome.notes])
    return outcome if settings.max_residual is None else _judged(outcome, settings.max_residual)


def read_sources(
    sources: Sequence[SourceLike],
    names: Sequence[str] | None,
    domain: Domain,
    settings: ProbeSettings,
    models: LanguageModels = NO_MODELS,
) -> list[Source]:
    if not sources and not models.models:
        raise SymprobeError("Give at least one source to probe, or a language model with --model.")
    if isinstance(domain, Samples) and any(map(_is_no_model, sources)):
        raise SymprobeError(
            "--inputs are shown to a model: an .onnx or .zip file, a Hugging Face model, or in "
            "Python a module or a function. Stored activations need --states."
        )
    if not models.models:
        check_movable(sources, settings.device)
    if names is None:
        sources = gather_checkpoints(sources)
        names = source_names(sources, None)
        names = [*names, *models.names(taken=names)]
    else:
        names = source_names([*sources, *models.models], names)
    read = [
        found
        for source, name in zip(sources, names, strict=False)
        for found in read_source(source, name, domain, settings)
    ]
    read += models.read(names[len(sources) :], domain, settings)
    if settings.pool_sessions:
        read = pool_sessions(read, settings)
    return narrowed(as_replicates(read) if settings.replicates else read, settings.layers)


def narrowed(sources: Sequence[Source], chosen: Sequence[str]) -> list[Source]:
    """Only the `chosen` layers, if any are, and no rows of states that are never analysed."""
    known, kept = _layer_names(sources), []
    if unknown := [layer for layer in chosen if layer not in known]:
        raise SymprobeError(
            f"There is no layer {listing(unknown)}. Choose from {listing(known, 200)}."
        )
    for source in sources:
        passed_over, own = set(source.space.listed) - set(source.space.states), []
        for found in source.representations:
            if not passed_over.isdisjoint(found.states):
                found = found.take(np.flatnonzero([s not in passed_over for s in found.states]))
            if layers := [name for name in found.layers if name in chosen]:
                own.append(found.select(layers))
            elif not chosen:
                own.append(found)
        if not own:
            raise SymprobeError(
                f"{source.representations[0].source} has none of the chosen layers, only "
                f"{listing(_layer_names([source]), 50)}."
            )
        kept.append(replace(source, representations=own))
    return kept


def _layer_names(sources: Sequence[Source]) -> list[str]:
    everyone = (found for source in sources for found in source.representations)
    return list(dict.fromkeys(name for found in everyone for name in found.layers))


def _is_no_model(source: Any) -> bool:
    """A missing file or a pickle gets a message of its own, later."""
    if not isinstance(source, str | Path):
        return not holds_agents(source)
    path = Path(source)
    return path.exists() and path.suffix.lower() not in PICKLES and not holds_agents(path)


def _judged(outcome: Outcome, limit: float) -> Outcome:
    """With the column `passed`. A constant output has no share, and fails."""
    if (table := outcome.tables.get("equivariance")) is None:
        raise SymprobeError(
            "--max-residual needs residuals: those of a model's outputs on --inputs, or of its "
            "actions in an environment with a symmetry."
        )
    judged = table.assign(passed=(table.largest <= limit).astype(int))
    return replace(outcome, tables={**outcome.tables, "equivariance": judged})


def _output_tables(sources: Sequence[Source], settings: ProbeSettings) -> list[Source]:
    """For each source that names its outputs, a table of how far its layers follow them."""
    return [
        Source([], source.space, {"outputs": table}, parts=["outputs"])
        for source in sources
        if len(table := following(source.representations, source.space, settings))
    ]


def _comparisons(sources: Sequence[Source]) -> list[Source]:
    """For each recording, a table of its agreement with every source that is not one."""
    others = [
        found for source in sources if not source.recorded for found in source.representations
    ]
    if not others:
        return []
    compared = []
    for source in (source for source in sources if source.recorded):
        table = pd.DataFrame(
            row
            for brain in source.representations
            for region in _regions(brain)
            for other in others
            for row in agreement(region, other, source.space)
        )
        compared.append(Source([], source.space, {"agreement": table}, parts=["agreement"]))
    return compared


def _regions(brain: Representation) -> list[Representation]:
    if len(brain.layers) == 1:
        return [brain]
    return [replace(brain.select([name]), source=f"{brain.source} {name}") for name in brain.layers]
