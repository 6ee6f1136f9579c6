"""Finding, sizing and loading a causal model. Remote code and pickled weights are never loaded."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import torch
import transformers
from huggingface_hub import snapshot_download
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig

from symprobe.agents.devices import free_gb, gpus_of
from symprobe.support.errors import SymprobeError

# For one forward pass on each device. It grows with the model's width, and far less than its size.
WORKING_GB, WORKING_SHARE = 2.0, 0.2
SHARDS_GB = 16.0
NEEDED_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "model*.safetensors"]


def weights_gb(name: str, *, on_gpu: bool, four_bit: bool = False) -> float:
    """What the weights will take once loaded. Only the model's configuration is fetched."""
    with _explained(name):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        with torch.device("meta"):
            model = AutoModelForCausalLM.from_config(config, trust_remote_code=False)  # type: ignore[no-untyped-call]
    plain_bits = 16 if on_gpu else 32
    bits = _stored_bits(config) or (4 if four_bit else plain_bits)
    # Quantisation leaves the embeddings as they are. Tied ones are one tensor.
    ends = {model.get_input_embeddings().weight, model.get_output_embeddings().weight}
    embedded = sum(weight.numel() for weight in ends)
    return float((model.num_parameters() - embedded) * bits + embedded * plain_bits) / 8e9


def check_fits(name: str, device: str, *, four_bit: bool = False) -> None:
    """Stop before any weights are downloaded if the model is unavailable or too large."""
    gpus = gpus_of(device)
    weights = weights_gb(name, on_gpu=bool(gpus), four_bit=four_bit)
    needed = weights + min(WORKING_GB * max(len(gpus), 1), WORKING_SHARE * weights)
    free = sum(map(free_gb, gpus)) if gpus else psutil.virtual_memory().available / 1e9
    if needed > free:
        raise SymprobeError(
            f"{name} needs about {needed:.0f} GB with --device {device}, and {free:.0f} GB are "
            "free. Choose a smaller model, --four-bit, or --device cuda, which uses every GPU."
        )


def host_gb(name: str, device: str, *, four_bit: bool = False) -> float:
    """The main memory that a job needs. Weights for a GPU pass through it a shard at a time."""
    weights = weights_gb(name, on_gpu=device != "cpu", four_bit=four_bit)
    held = weights if device == "cpu" else min(weights, SHARDS_GB)
    return (1 + WORKING_SHARE) * held + WORKING_GB


def download(name: str) -> None:
    """Into Hugging Face's cache, unless it is a folder."""
    weights_gb(name, on_gpu=False)  # refuses what is no causal model
    if not Path(name).is_dir():
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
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
    """In float32 on the CPU, and in bfloat16 on GPUs. `cuda` spreads the layers over them all."""
    check_fits(name, device, four_bit=four_bit)
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    dtype = torch.float32 if device == "cpu" else torch.bfloat16
    how: dict[str, Any] = {"dtype": dtype, "device_map": "auto" if device == "cuda" else device}
    with _explained(name):
        if _stored_bits(AutoConfig.from_pretrained(name, trust_remote_code=False)):
            how["dtype"] = "auto"  # its kernels may work in one precision only
        elif four_bit:
            how["quantization_config"] = BitsAndBytesConfig(  # type: ignore[no-untyped-call]
                load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
            )
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            name, trust_remote_code=False, use_safetensors=True, output_loading_info=True, **how
        )
    model, report = loaded
    if missing := sorted(report["missing_keys"]):
        raise SymprobeError(
            f"{name} lacks {len(missing)} of a causal model's weights, such as {missing[0]}, which "
            "would be random. Choose a model that was saved with its language-model head."
        )
    return model


def _stored_bits(config: Any) -> int | None:
    """Of a model that was saved quantised. Where its method does not say, the fewest in use."""
    stored = getattr(config, "quantization_config", None)
    if not stored:
        return None
    eight = stored.get("load_in_8bit") or "fp8" in stored.get("quant_method", "")
    return int(stored.get("bits") or (8 if eight else 4))


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise SymprobeError(f"{name} needs a package that is missing. {error}") from error
    except (OSError, ValueError, SafetensorError) as error:
        raise SymprobeError(
            f"Could not load {name!r} as a causal language model with safetensors weights and no "
            "remote code. Check the name or folder, the connection and your access. "
            f"({str(error).strip().splitlines()[0]})"
        ) from error
