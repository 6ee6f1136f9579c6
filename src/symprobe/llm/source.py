"""A language model on the prompts of a states table, as a `Source`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symprobe.analysis.join import MIN_STATES, sample_states
from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.llm.encoders import is_text_encoder, mean_states, own_encoder
from symprobe.llm.encoding import encode_texts
from symprobe.llm.hidden_states import Reader
from symprobe.llm.loading import load_model, load_tokenizer
from symprobe.llm.surface import controlled
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.names import layers_of
from symprobe.sources.source import Source
from symprobe.support.arrays import Ints
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.remarks import Remark
from symprobe.tasks.states import Prompts

MAX_STATES = 1500  # each of some hundred surface controls has a number for every pair of states


def read_language_model(
    model: Any,
    tokenizer: Any,
    name: str,
    prompts: Prompts,
    space: StateSpace,
    settings: ProbeSettings,
) -> Source:
    """`model` is a name, a folder or a loaded model, whose own tokenizer is the default."""
    space, notes = _prompted_states(space, prompts, settings)
    prompts = prompts.of(space.index)
    tokenizer = _tokenizer(model, tokenizer)
    encoded = encode_texts(tokenizer, prompts.texts, settings.chat_template)
    _check_told_apart(prompts, encoded.ids)
    if pooled := is_text_encoder(model):
        model = own_encoder(model, settings.device)
    elif isinstance(model, str):
        model = load_model(model, settings.device, four_bit=settings.four_bit)
    elif model.get_output_embeddings() is None:
        raise SymprobeError(f"Load {name} with AutoModelForCausalLM, or give its name.")
    if max(map(max, encoded.ids)) >= len(model.get_input_embeddings().weight):
        raise SymprobeError(f"The tokenizer has tokens that {name} does not. Pass the model's own.")
    if pooled:
        whole = tokenizer(list(prompts.texts)).input_ids  # with the mark that ends each
        layers = mean_states(model, whole, settings.batch_size)
    else:
        layers = layers_of(Reader(model, settings.batch_size).read(encoded).states)

    space, wording = controlled(space, prompts, encoded.ids)
    trials = list(map(str, wording))
    found = Representation(prompts.states, layers, name, trials=trials, notes=notes)
    return Source([found], space, parts=["encoders" if pooled else "prompts"])


def _prompted_states(
    space: StateSpace, prompts: Prompts, settings: ProbeSettings
) -> tuple[StateSpace, list[str]]:
    """Those that are analysed, chosen before the model runs; and a note on any others."""
    if not space.relations:
        raise SymprobeError("There is no relation to test. Add a column of labels to --states.")
    rows: Ints = np.flatnonzero(np.isin(space.states, prompts.states))
    notes = []
    if len(rows) < MIN_STATES:
        raise SymprobeError(f"The prompts cover {len(rows)} states; {MIN_STATES} are needed.")
    if lacking := len(space.states) - len(rows):
        notes.append(
            f"{lacking} of {len(space.states)} states have no prompt. Add one to test them."
        )
    if len(rows) > (most := min(MAX_STATES, settings.max_states)):
        sample = f"A sample of {most:,} (seed {settings.seed}) was analysed."
        notes.append(Remark(f"The prompts cover {len(rows):,} states. {sample}"))
        rows = sample_states(space, rows, most, settings.seed)
    return space.take(rows), notes


def _tokenizer(model: Any, given: Any) -> Any:
    if not isinstance(model, str) and not hasattr(model, "get_input_embeddings"):
        raise SymprobeError(
            f"model= takes a name, a folder or a model of transformers, not a "
            f"{type(model).__name__}. Other networks are sources: probe(network, task=...)."
        )
    if given is not None:
        return given
    if not (origin := model if isinstance(model, str) else model.name_or_path):
        raise SymprobeError("This model was not loaded by name, so pass its tokenizer= too.")
    return load_tokenizer(origin)


def _check_told_apart(prompts: Prompts, tokens: Sequence[Sequence[int]]) -> None:
    """A tokenizer may drop letter case or spaces, or not know a symbol."""
    owners: dict[tuple[int, ...], str] = {}
    for state, own in zip(prompts.states, tokens, strict=True):
        if (other := owners.setdefault(tuple(own), state)) != state:
            raise SymprobeError(
                f"The model's tokenizer makes the same tokens of the prompts of "
                f"{listing([other, state])}. Write them with symbols that it tells apart."
            )
