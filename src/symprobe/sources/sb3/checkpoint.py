"""Stable-Baselines3's .zip files, read as data: their JSON, their tensors and inert pickles."""

import base64
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from symprobe.sources.sb3 import pickles
from symprobe.sources.sb3.parameters import in_current_layout, read_member, read_parameters
from symprobe.sources.sb3.perceptrons import AgentModel, perceptrons
from symprobe.sources.sb3.record import TrainingRecord, recent_return
from symprobe.support.errors import SymprobeError

# Options that have no part in the greedy action or the value. The last two no longer exist.
TRAINING_ONLY = ("optimizer_class", "optimizer_kwargs", "device", "sde_net_arch")
DAMAGED = (OSError, RuntimeError, zipfile.BadZipFile, zlib.error, *pickles.UNREADABLE)


class Checkpoint:
    """The weights are read only when they are needed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._reading():
            self._data = dict(json.loads(self._member("data")))

    @property
    def steps(self) -> int:
        with self._reading():
            return int(self._data["num_timesteps"])

    @property
    def lineage(self) -> tuple[Any, ...]:
        """What all checkpoints of one run have in common."""
        with self._reading():
            return pickles.class_name(self._entry("policy_class")), self._data.get("seed")

    def model(self, device: str) -> AgentModel:
        if device == "cpu" and (plain := perceptrons(*self._parts)):
            return plain
        from symprobe.sources.sb3.policy import PolicyModel

        return PolicyModel(self.policy, device)

    @cached_property
    def policy(self) -> Any:
        from symprobe.sources.sb3.building import OwnCode, rebuild_policy

        try:
            with self._reading():
                return rebuild_policy(*self._parts)
        except OwnCode as cause:
            raise SymprobeError(
                f"{self.path} cannot be rebuilt without running code from it: {cause}. If you "
                "trust the file, load the agent yourself, and pass it to symprobe.probe."
            ) from cause

    @cached_property
    def record(self) -> TrainingRecord:
        with self._reading():
            episodes = getattr(self._entry("ep_info_buffer"), "contents", [])
            return TrainingRecord(
                self.steps,
                pickles.as_observations(self._entry("_last_obs")),
                pickles.as_observations(self._entry("_last_original_obs")),
                replays="buffer_size" in self._data,
                score=recent_return([float(pickles.as_numbers(own["r"])) for own in episodes]),
                environments=max(int(self._data.get("n_envs", 1)), 1),
            )

    @cached_property
    def _parts(self) -> tuple[Any, ...]:
        """The policy's class, its weights, its options, and its spaces."""
        with self._reading():
            stored = pickles.as_dict(self._entry("policy_kwargs") or {})
            options = {"use_sde": True} if self._data.get("use_sde") else {}
            options |= {name: own for name, own in stored.items() if name not in TRAINING_ONLY}
            sides = map(pickles.as_space, map(self._entry, ("observation_space", "action_space")))
            weights = in_current_layout(read_parameters(self._member("policy.pth")))
            return pickles.class_name(self._entry("policy_class")), weights, options, *sides

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except SymprobeError:
            raise
        except DAMAGED as error:
            raise SymprobeError(
                f"{self.path} is not a readable Stable-Baselines3 checkpoint: {error}"
            ) from error

    def _member(self, name: str) -> bytes:
        with zipfile.ZipFile(self.path) as archive:
            return read_member(archive, name)

    def _entry(self, key: str) -> Any:
        entry = self._data.get(key)
        if isinstance(entry, dict) and ":serialized:" in entry:
            return pickles.read_pickle(base64.b64decode(entry[":serialized:"]))
        return entry
