"""Finding, sizing and loading a model. Remote code and pickled weights are never loaded."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import snapshot_download
from safetensors import SafetensorError
from transformers import (
    AutoConfig,
    AutoImageProcessor,
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForImageClassification,
    AutoTokenizer,
    BitsAndBytesConfig,
)

from symprobe.agents.devices import check_device, free_gb
from symprobe.llm.precision import SHORT
from symprobe.support.errors import SymprobeError

# For one forward pass on each device. It grows with the model's width, and far less than its size.
WORKING_GB, WORKING_SHARE = 2.0, 0.2
SHARDS_GB = 16.0
SCALE_BITS = 0.5  # for each quantised weight, of the scale that its block shares
NEEDED_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "model*.safetensors"]


def weights_gb(name: str, dtype: torch.dtype, *, four_bit: bool = False) -> float:
    """What the weights will take once loaded. Only the model's configuration is fetched."""
    config = config_of(name)
    with _explained(name), torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config, trust_remote_code=False)  # type: ignore[no-untyped-call]
    plain_bits = torch.finfo(dtype).bits
    quantised_bits = _stored_bits(config) or (4 if four_bit else None)
    bits = quantised_bits + SCALE_BITS if quantised_bits else plain_bits
    # Quantisation leaves the embeddings as they are. Tied ones are one tensor.
    ends = {model.get_input_embeddings().weight, model.get_output_embeddings().weight}
    embedded = sum(weight.numel() for weight in ends)
    total = (model.num_parameters() - embedded) * bits + embedded * plain_bits
    if dtype in SHORT and not quantised_bits:  # each is widened while it is in use
        total += 32 * max(weight.numel() for weight in model.parameters())
    return float(total) / 8e9


def fitting_dtype(name: str, device: str, *, four_bit: bool = False) -> torch.dtype:
    """float32 if that fits, or else the precision that the weights were saved in.

    Stops before any weights are downloaded if the model is unavailable or too large.
    """
    free, config = free_gb(device), config_of(name)
    saved = torch.bfloat16 if four_bit else config.dtype or torch.bfloat16
    # The kernels of a model that was saved quantised may work in one precision only.
    for dtype in [saved] if _stored_bits(config) else [torch.float32, saved]:
        weights = weights_gb(name, dtype, four_bit=four_bit)
        needed = weights + min(WORKING_GB * len(free), WORKING_SHARE * weights)
        if needed <= sum(free):
            return dtype
    raise SymprobeError(
        f"{name} needs about {needed:.0f} GB with --device {device}, and {sum(free):.0f} GB are "
        "free. Choose a smaller model, --four-bit, or --device cuda, which uses every GPU."
    )


def host_gb(name: str, device: str, *, four_bit: bool = False) -> float:
    """The main memory that a job needs. Weights for a GPU pass through it a shard at a time."""
    weights = weights_gb(name, torch.float32, four_bit=four_bit)
    held = min(weights, SHARDS_GB) if device.startswith("cuda") else weights
    return (1 + WORKING_SHARE) * held + WORKING_GB


def download(name: str) -> None:
    """Into Hugging Face's cache, unless it is a folder."""
    weights_gb(name, torch.float32)  # refuses what is no causal model
    if not Path(name).is_dir():
        with _explained(name):
            snapshot_download(name, allow_patterns=NEEDED_FILES)


def without_network(name: str) -> str:
    """The folder that `download` filled, from which the model loads with no request to the hub."""
    if not Path(name).is_dir():
        with suppress(OSError):
            return str(snapshot_download(name, allow_patterns=NEEDED_FILES, local_files_only=True))
    return name


def load_tokenizer(name: str) -> Any:
    with _explained(name):
        return AutoTokenizer.from_pretrained(name, trust_remote_code=False)


def load_model(name: str, device: str, *, four_bit: bool = False) -> Any:
    """`cuda` spreads the layers over all GPUs."""
    dtype = fitting_dtype(name, device, four_bit=four_bit)
    how: dict[str, Any] = {"dtype": dtype, "device_map": "auto" if device == "cuda" else device}
    how["key_mapping"] = {r"_orig_mod\.": ""}  # what torch.compile adds to the weights' names
    if _stored_bits(config_of(name)):
        how["dtype"] = "auto"
    elif four_bit:
        with _explained(name):
            how["quantization_config"] = BitsAndBytesConfig(  # type: ignore[no-untyped-call]
                load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
            )
    return _loaded(AutoModelForCausalLM, name, (), **how)


def load_encoder(name: str, device: str) -> Any:
    """A text encoder or an image model, in float32. Of their heads, only a classifier's is kept."""
    check_device(device)
    classifies = any("ImageClassification" in own for own in config_of(name).architectures or ())
    kind = AutoModelForImageClassification if classifies else AutoModel
    return _loaded(kind, name, ("pooler", "decoder"), dtype=torch.float32).to(device)


def _loaded(kind: Any, name: str, unread: tuple[str, ...], **how: Any) -> Any:
    """Only the weights of the parts that are `unread` may be missing."""
    with _explained(name):
        model, report = kind.from_pretrained(
            name, trust_remote_code=False, use_safetensors=True, output_loading_info=True, **how
        )
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unread)):
        raise SymprobeError(
            f"{name} lacks {len(missing)} weights, such as {missing[0]}, which would be random. "
            "Choose a model that was saved whole, and a causal one with its language-model head."
        )
    return model


def load_image_processor(name: str) -> Any:
    if "image_size" not in str(config := config_of(name)) and not hasattr(config, "num_channels"):
        raise SymprobeError(f"{name} is no image model. Give a model of text its --states.")
    with _explained(name):
        return AutoImageProcessor.from_pretrained(name, trust_remote_code=False)


def config_of(name: str) -> Any:
    with _explained(name):
        return AutoConfig.from_pretrained(name, trust_remote_code=False)


def _stored_bits(config: Any) -> int | None:
    """Of a model that was saved quantised. Where its method does not say, the fewest in use."""
    stored = getattr(config, "quantization_config", None)
    if not stored:
        return None
    eight = stored.get("load_in_8bit") or "fp8" in stored.get("quant_method", "")
    return int(stored.get("bits") or (8 if eight else 4))


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """With our errors, and without progress bars or the weights of each head that is left off."""
    logging: Any = transformers.logging
    were_shown, level = logging.is_progress_bar_enabled(), logging.get_verbosity()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        yield
    except ImportError as error:
        raise SymprobeError(f"{name} needs a package that is missing. {error}") from error
    except (OSError, ValueError, SafetensorError) as error:
        raise SymprobeError(
            f"Could not load {name!r} as a model with safetensors weights and no "
            "remote code. Check the name or folder, the connection and your access. "
            f"({str(error).strip().splitlines()[0]})"
        ) from error
    finally:
        logging.set_verbosity(level)
        if were_shown:
            logging.enable_progress_bar()
