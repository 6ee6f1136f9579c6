"""A policy's weights and biases, read from torch's format without torch."""

import io
import re
import zipfile
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from symprobe.sources.sb3.pickles import as_dict, read_pickle
from symprobe.support.arrays import Array

Parameters: TypeAlias = Mapping[str, Array]
MAX_BYTES = 2 * 10**9
TYPES = {"Float": "<f4", "Double": "<f8", "Half": "<f2", "BFloat16": "<u2", "Bool": "?"}
TYPES |= {"Long": "<i8", "Int": "<i4", "Short": "<i2", "Char": "i1", "Byte": "u1"}


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > MAX_BYTES:
        raise ValueError(f"its {name} is over the limit of 2 GB")
    return archive.read(name)


def read_parameters(content: bytes) -> dict[str, Array]:
    """A `state_dict` as `torch.save` writes it: a pickle of views, and the storages behind them."""
    stream = io.BytesIO(content)
    if content.startswith(b"PK"):
        archive = zipfile.ZipFile(stream)
        files = {name.partition("/")[2]: name for name in archive.namelist()}
        tensors = as_dict(read_pickle(read_member(archive, files["data.pkl"])))
        keys = {_storage(tensor)[0] for tensor in tensors.values()}
        storages = {key: read_member(archive, files[f"data/{key}"]) for key in keys}
    else:  # before torch 1.6: three headers, the views, the order of the storages, and these
        *_, views, order = (read_pickle(stream) for _ in range(5))
        tensors, storages = as_dict(views), {}
        types = dict(map(_storage, tensors.values()))
        for key in order:
            count = int.from_bytes(stream.read(8), "little")
            storages[key] = stream.read(min(count * types[key].itemsize, len(content)))

    def array(tensor: Any) -> Array:
        (key, kind), (offset, shape, strides) = _storage(tensor), tensor.arguments[1:4]
        steps = [stride * kind.itemsize for stride in strides]
        own = np.ndarray(shape, kind, storages[key], offset * kind.itemsize, steps).copy()
        # NumPy has no bfloat16, which is the upper half of a float32.
        return (own.astype(np.uint32) << 16).view(np.float32) if kind == np.uint16 else own

    return {name: array(tensor) for name, tensor in tensors.items()}


def _storage(tensor: Any) -> tuple[str, np.dtype[Any]]:
    if not getattr(tensor, "origin", "").startswith("torch._utils._rebuild_tensor"):
        raise ValueError("its weights hold more than tensors")
    _, kind, key, *_ = tensor.arguments[0]
    return key, np.dtype(TYPES[kind.origin.removeprefix("torch.").removesuffix("Storage")])


def linear_layers(parameters: Parameters, prefix: str) -> list[str]:
    """The names of those at `prefix` or directly under it, in their order."""
    pattern = re.compile(rf"({re.escape(prefix)}(?:\.(\d+))?)\.weight")
    matches = (pattern.fullmatch(name) for name, own in parameters.items() if own.ndim == 2)
    return [name for _, name in sorted((int(m[2] or 0), m[1]) for m in matches if m)]


def in_current_layout(weights: Parameters) -> dict[str, Array]:
    """Without the traces of `torch.compile`, and with the names that version 1.8 brought.

    Before it, the extractor had one name, actor and critic could share layers, and ARS's linear
    policy was a bare layer.
    """
    weights = {name.replace("_orig_mod.", ""): weight for name, weight in weights.items()}
    if "value_net.weight" not in weights:
        return {re.sub(r"^action_net\.(?=\D)", "action_net.0.", n): w for n, w in weights.items()}
    shared = sum(name.startswith("mlp_extractor.shared_net") for name in weights)
    current: dict[str, Array] = {}
    for name, weight in weights.items():
        if found := re.fullmatch(r"mlp_extractor\.(\w+)_net\.(\d+)\.(\w+)", name):
            side, number, part = found[1], int(found[2]), found[3]
            places = (
                {"policy": number, "value": number} if side == "shared" else {side: number + shared}
            )
            current |= {f"mlp_extractor.{s}_net.{n}.{part}": weight for s, n in places.items()}
        elif name.startswith("features_extractor"):
            current |= {
                prefix + name: weights.get(prefix + name, weight) for prefix in ("", "pi_", "vf_")
            }
        else:
            current[name] = weight
    return current
