"""Hugging Face's text encoders and image models, each behind its own preprocessing."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

from symprobe.llm.encoding import batches, check_length
from symprobe.llm.loading import config_of, load_encoder, load_image_processor
from symprobe.llm.precision import arithmetic_of
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.agent import read_agent
from symprobe.sources.functions.arrays import as_array, coarse
from symprobe.sources.inputs import pictures_in
from symprobe.sources.network import Network
from symprobe.sources.source import Source
from symprobe.sources.torch.copies import untrained_copy
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError
from symprobe.tasks.pictures import PictureMap, has_channels_last, picture_generators
from symprobe.tasks.samples import Inputs, Samples

PICTURES_PER_PASS, TOKENS_PER_PASS = 8, 4096


def is_text_encoder(model: Any) -> bool:
    """Whether each token sees those after it too. `model` is a name, a folder or a loaded one."""
    config = config_of(model) if isinstance(model, str) else model.config
    masked = config.model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES
    reads_both_ways = masked or config.is_encoder_decoder or hasattr(model, "encoder")
    return bool(reads_both_ways and not getattr(config, "is_decoder", False))


def own_encoder(model: Any, device: str) -> Any:
    """One that was loaded already is copied, since transformers leaves hooks on what it reads."""
    return load_encoder(model, device) if isinstance(model, str) else copy.deepcopy(model).eval()


def mean_states(model: Any, tokens: Sequence[Sequence[int]], batch_size: int) -> dict[str, Array]:
    """Each layer's mean over a prompt's tokens."""
    check_length(model.config, tokens)
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model.base_model
    order, means = [], []
    with torch.no_grad(), arithmetic_of(model)[1]:
        for rows in batches(tokens, batch_size, TOKENS_PER_PASS):
            ids = torch.tensor([tokens[row] for row in rows], device=model.device)
            found = encoder(input_ids=ids, output_hidden_states=True).hidden_states[1:]
            means.append(as_array(torch.stack([layer.mean(dim=1) for layer in found])))
            order += rows
    states = np.concatenate(means, axis=1)[:, np.argsort(order)]
    return {str(depth): layer for depth, layer in enumerate(states, 1)}


def read_image_model(
    model: Any, processor: Any, name: str, samples: Samples, settings: ProbeSettings
) -> Sequence[Source]:
    """The generators act on the pictures once they are cropped, where they are exact."""
    moves = [symmetry.observations for symmetry in samples.symmetries]
    if not samples.inputs.pictures or not all(isinstance(move, PictureMap) for move in moves):
        raise SymprobeError(
            f"{name} is read as an image model, so --inputs must be pictures, and --generators "
            "flips or a quarter turn. A model of text takes its prompts from --states."
        )
    if processor is None:
        if not (origin := model if isinstance(model, str) else model.name_or_path):
            raise SymprobeError("This model was not loaded by name, so pass its processor= too.")
        processor = load_image_processor(origin)
    model = own_encoder(model, settings.device)
    pixels = _preprocessed(samples.inputs, processor)
    names = [move.name for move in moves if isinstance(move, PictureMap)]
    classifies = "ImageClassification" in type(model).__name__
    own = replace(
        samples,
        inputs=Inputs(samples.name, pixels, pictures=True),
        generators=picture_generators(names, pixels.shape[1:]),
        classifier=classifies if samples.classifier is None else samples.classifier,
    )
    network = Network(
        partial(_image_layers, model),
        actions="actions",
        untrained=lambda seed: partial(_image_layers, untrained_copy(model, seed).eval()),
        output_names=[label for _, label in sorted(model.config.id2label.items())] * classifies,
    )
    return read_agent(network, name, own, settings)


def _preprocessed(inputs: Inputs, processor: Callable[..., Any]) -> Array:
    """Arrays are bytes, or run from 0 to 1. Any others have been through the processor already."""
    rows = inputs.rows
    if inputs.files:
        pictures: Any = (picture.convert("RGB") for picture in pictures_in(inputs.files))
    elif rows.min() < 0:
        return rows
    else:
        rows = rows[..., None] if rows.ndim == 3 else rows
        rows = rows if has_channels_last(rows.shape[1:]) else np.moveaxis(rows, 1, -1)
        pictures = (
            np.resize(np.moveaxis(own, -1, 0), (3, *own.shape[:2])).round().astype(np.uint8)
            for own in (rows * 255 if rows.max() <= 1 else rows)
        )
    pixels: list[Array] = []
    for picture in pictures:
        pixels.append(processor(images=picture, return_tensors="np")["pixel_values"][0])
        if pixels[-1].shape != pixels[0].shape:
            raise SymprobeError("This model's preprocessing leaves the pictures of several sizes.")
    return np.array(pixels)


def _image_layers(model: Any, pixels: Array) -> dict[str, Array]:
    """Its stages, with tokens averaged; the last one's mean; and any logits."""
    parts = []
    with torch.no_grad(), arithmetic_of(model)[1]:
        everything = torch.tensor(pixels, dtype=torch.float32, device=model.device)
        for batch in torch.split(everything, PICTURES_PER_PASS):
            found = model(pixel_values=batch, output_hidden_states=True)
            layers = {
                str(depth): coarse(as_array(layer if layer.ndim == 4 else layer.mean(dim=1)))
                for depth, layer in enumerate(found.hidden_states)
            }
            last = found.get("last_hidden_state", found.hidden_states[-1])
            layers["pooled"] = as_array(last.mean(dim=(2, 3) if last.ndim == 4 else 1))
            parts.append(layers | ({"logits": as_array(found.logits)} if "logits" in found else {}))
    layers = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return layers | {"actions": layers.get("logits", layers["pooled"])}
