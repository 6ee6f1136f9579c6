"""Stable-Baselines3's .zip files, read from their JSON and their tensors alone."""

import base64
import io
import json
import pickle
import pickletools
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from symprobe.sources.sb3.policy import Normalisation, PolicyModel, build_policy
from symprobe.support.errors import SymprobeError
from symprobe.support.files import read_json
from symprobe.support.types import Array
from symprobe.tasks.domain import Domain

MAX_BYTES = 2 * 10**9
OPTIONS = ("normalize_images", "share_features_extractor")
EXPORT = (
    "json.dump({'mean': env.obs_rms.mean.tolist(), 'var': env.obs_rms.var.tolist(), "
    "'clip': env.clip_obs}, open('normalisation.json', 'w'))"
)


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(archive.getinfo(n).file_size for n in ("data", "policy.pth")) > MAX_BYTES:
                    raise ValueError("its policy is over the limit of 2 GB")
                self._data = data = json.loads(archive.read("data"))
                stored = io.BytesIO(archive.read("policy.pth"))
            weights = torch.load(stored, map_location="cpu", weights_only=True)
            sides = _space(data["observation_space"]), _space(data["action_space"])
            options = _options(data.get("policy_kwargs", {}))
        except pickle.UnpicklingError as error:
            raise SymprobeError(f"{path} holds more than tensors, so it is not opened.") from error
        except (OSError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile) as error:
            raise SymprobeError(
                f"{path} is not a readable Stable-Baselines3 checkpoint: {error}"
            ) from error
        self.policy = build_policy(weights, *sides, **options)

    def model(self, normalisation: str | None, domain: Domain) -> PolicyModel:
        """The agent with its statistics. Without any, the file must show that it needs none."""
        space = self.policy.observation_space
        if normalisation is None and space.dtype.kind == "f":
            last = self._observations("_last_obs")
            original = self._observations("_last_original_obs")
            if last is not None and not domain.could_show(last, original):
                raise SymprobeError(
                    f"{self.path} last saw observations that this task does not seem to show. If "
                    "it was trained with VecNormalize, the statistics are not in the file: save "
                    f"them with\n  {EXPORT}\nand pass --normalisation normalisation.json. If it "
                    "saw the task's own observations, pass --normalisation none."
                )
        if normalisation in (None, "none"):
            return PolicyModel(self.policy)
        return PolicyModel(self.policy, _read_normalisation(Path(str(normalisation)), space.shape))

    def _observations(self, key: str) -> Array | None:
        """A pickled array's bytes, found by listing its instructions without running any."""
        if not isinstance(entry := self._data.get(key), dict):
            return None
        instructions = pickletools.genops(base64.b64decode(entry[":serialized:"]))
        arguments: list[Any] = [argument for _, argument, _ in instructions]
        numbers = max((a for a in arguments if isinstance(a, bytes | bytearray)), key=len)
        dtype = np.float64 if "f8" in arguments else np.float32
        return np.frombuffer(numbers, dtype).reshape(-1, *self.policy.observation_space.shape)


def _space(entry: dict[str, Any]) -> spaces.Space[Any]:
    if "discrete.Discrete" in entry[":type:"]:
        return spaces.Discrete(int(re.findall(r"\d+", str(entry["n"]))[-1]))
    if "box.Box" not in entry[":type:"]:
        raise ValueError(f"only Box and Discrete spaces are read, not {entry[':type:']}")
    shape = entry["_shape"] if "_shape" in entry else entry["shape"]
    if entry["dtype"] == "uint8":
        return spaces.Box(0, 255, shape, np.uint8)
    limit = float(np.finfo(np.float32).max) / 2
    return spaces.Box(-limit, limit, shape, np.float32)


def _options(arguments: dict[str, Any]) -> dict[str, Any]:
    """Classes are stored as pickles, with their names as text beside them."""
    extractor = arguments.get("features_extractor_class")
    if extractor and "stable_baselines3.common.torch_layers" not in extractor:
        raise ValueError("it has its own feature extractor, so pass the loaded agent instead")
    options = {name: arguments[name] for name in OPTIONS if name in arguments}
    if activation := arguments.get("activation_fn"):
        if not (found := re.search(r"'torch\.nn\.modules\.activation\.(\w+)'", activation)):
            raise ValueError(f"its activation {activation} is not one of PyTorch's")
        options["activation_fn"] = getattr(torch.nn, found[1])
    return options


def _read_normalisation(path: Path, shape: tuple[int, ...]) -> Normalisation:
    if path.suffix.lower() != ".json":
        raise SymprobeError(f"Pickles are never opened. Save the statistics with\n  {EXPORT}")
    stored = read_json(path)
    try:
        mean, var = (np.array(stored.pop(name), float).reshape(shape) for name in ("mean", "var"))
        return Normalisation(mean, var, **stored)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise SymprobeError(
            f"{path} must hold a mean and a var of shape {shape}, and may hold clip and epsilon."
        ) from error
