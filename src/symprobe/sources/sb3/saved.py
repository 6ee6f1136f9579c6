"""A saved Stable-Baselines3 agent, with all that stood between it and its task."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from symprobe.sources.agent_kinds import STEPS
from symprobe.sources.forward import NetworkModel
from symprobe.sources.functions.arrays import flattened
from symprobe.sources.preparation import Normalise, through
from symprobe.sources.sb3.checkpoint import Checkpoint
from symprobe.sources.sb3.record import TrainingRecord, statistics_missing
from symprobe.sources.sb3.wrappers import NORMALISE, behind_wrappers, check_keywords, family
from symprobe.sources.statistics import read_statistics
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.remarks import Remark
from symprobe.tasks.examination import Examiner, Interface

CONFIG, ARGUMENTS = "config.yml", "args.yml"
STATISTICS = re.compile(r"vec_?normali[sz]e.*\.pkl$", re.IGNORECASE)
DRIFT = 0.5  # standard deviations by which statistics may differ from those that an agent last had


@dataclass(frozen=True, eq=False)
class ZooFolder:
    """What RL Baselines3 Zoo or Stable-Baselines3's callbacks save with the checkpoint at `path`.

    The zoo keeps these files in a folder named after the task, and the Hub beside the zip.
    """

    path: Path

    @cached_property
    def config(self) -> dict[str, Any]:
        return _read_yaml(self.config_path)

    @property
    def config_path(self) -> Path:
        return self._folder / CONFIG

    @cached_property
    def arguments(self) -> dict[str, Any]:
        return _read_yaml(self._folder / ARGUMENTS)

    @property
    def task(self) -> str:
        """The id of the environment that it was trained in, or '' if that is not recorded."""
        names = self.arguments.get("env"), self.path.stem, self._folder.name
        found = (re.search(r"[A-Z][\w-]*-v\d+", str(name)) for name in names)
        return next((match[0] for match in found if match), "")

    @property
    def normalises(self) -> bool | None:
        """Whether the zoo's config asks for normalised observations. None without one."""
        if "n_timesteps" not in self.config:  # another tool's config.yml says nothing about it
            return None
        asked = self.config.get("normalize", False)
        return bool(asked) and not re.search(r"norm_obs['\"]?\s*[=:]\s*False", str(asked))

    @cached_property
    def statistics(self) -> Path | None:
        """The file that is named for this checkpoint, or else the only one that is for none."""
        folders = dict.fromkeys([self.path.parent, self._folder])
        files = [
            file for f in folders for file in sorted(f.iterdir()) if STATISTICS.search(file.name)
        ]
        own = [file for file in files if _owner(file) == _bare(self.path.stem)]
        others = {_bare(other.stem) for other in self.path.parent.glob("*.zip")}
        free = [f for f in files if _owner(f) not in others and not STEPS.search(f.stem)]
        if len(found := own or free) > 1:
            raise SymprobeError(
                f"{listing(found)} could each be the statistics of {self.path}. Choose with "
                "--normalisation."
            )
        return found[0] if found else None

    @property
    def statistics_are_certain(self) -> bool:
        """Whether more than lying in the same folder ties them to this checkpoint."""
        named = self.statistics is not None and _owner(self.statistics) == _bare(self.path.stem)
        return named or bool(self.normalises)

    def wrappers(self, key: str) -> list[tuple[str, dict[str, Any]]]:
        """The class names and the keywords under `env_wrapper` or `vec_env_wrapper`."""
        listed = self.config.get(key) or []
        entries = listed if isinstance(listed, list) else [listed]
        return [
            (str(name).rpartition(".")[2], keywords or {})
            for entry in entries
            for name, keywords in (entry if isinstance(entry, dict) else {entry: {}}).items()
        ]

    @cached_property
    def _folder(self) -> Path:
        here = self.path.parent
        if (here / self.path.stem).is_dir():
            return here / self.path.stem
        # For best_model.zip and the checkpoints, the folder is still named after the task.
        inside = [config.parent for config in here.glob(f"*-v[0-9]*/{CONFIG}")]
        of_the_run = self.path.stem == "best_model" or STEPS.search(self.path.stem)
        return inside[0] if of_the_run and len(inside) == 1 else here


def load_saved(path: Path, stated: str | None, examiner: Examiner, device: str) -> NetworkModel:
    """`stated` is the user's word on its normalisation."""
    checkpoint, folder, interface = Checkpoint(path), ZooFolder(path), examiner.interface
    model, record, config = checkpoint.model(device), checkpoint.record, folder.config_path
    wrappers = [*folder.wrappers("env_wrapper"), *folder.wrappers("vec_env_wrapper"), NORMALISE]
    if "NoVel" in folder.task:
        wrappers.insert(0, ("MaskVelocityWrapper", {}))
    if frames := folder.config.get("frame_stack"):
        wrappers.append(("VecFrameStack", {"n_stack": frames}))
    notes, seen, chosen = list(_task_notes(folder, interface)), model.observation_space, stated
    assert seen is not None
    if stated is None:
        record.check_normaliser(str(path), seen, interface)
    if stated is None and folder.normalises is not False:
        found, needed = folder.statistics, folder.statistics_are_certain
        if not needed:
            raw = behind_wrappers(model, wrappers, None, record, interface, config)
            # If it has kept no observations, nothing speaks against statistics that lie beside it.
            unrecorded = found is not None and record.steps > 0 and record.last is None
            needed = unrecorded or record.may_be_normalised(examiner, seen, raw)
        if needed and found is None:
            raise statistics_missing(str(path), "Put its vecnormalize.pkl beside it, or pass")
        chosen = str(found) if needed else None
    if statistics := read_statistics(chosen):
        doubt = _doubt(statistics, path, record)
        if doubt and not stated:
            raise SymprobeError(
                f"{doubt} Give its own with --normalisation FILE, or name these there to use them."
            )
        # In the same words for all checkpoints of a run.
        origin = "the statistics saved with it" if STEPS.search(path.stem) else statistics.origin
        notes.append(Remark(doubt or f"Its observations were normalised by {origin}."))
    wrapped = behind_wrappers(model, wrappers, statistics, record, interface, config)
    return wrapped.changed(notes=[*notes, *wrapped.notes])


def _task_notes(folder: ZooFolder, interface: Interface) -> Iterator[str]:
    trained, name = folder.task, interface.name
    if trained and trained.replace("NoVel", "") != name and "-v" in name:
        note = f"The agent was trained in {trained}, and is probed in {name}"
        if family(trained) == family(name):
            yield Remark(f"{note}, whose dynamics and rewards can differ in details.")
        else:
            yield f"{note}. Check that this is the --task that you mean."
    keywords = folder.arguments.get("env_kwargs") or folder.config.get("env_kwargs") or {}
    check_keywords(keywords, interface)
    if keywords != {key: (interface.keywords or {}).get(key) for key in keywords}:
        yield f"The agent's task was made with {keywords}. Check that this one should differ."


def _doubt(statistics: Normalise, path: Path, record: TrainingRecord) -> str:
    """What speaks against their being the statistics that the agent had, if anything does."""
    if (step := STEPS.search(path.stem)) and step[0] not in statistics.origin:
        return (
            f"{statistics.origin} was not saved with each checkpoint, and statistics change during "
            "training."
        )
    # An agent with a replay buffer keeps its last observations, both raw and normalised.
    if record.replays and record.last is not None and record.original is not None:
        last = flattened(record.last)
        if last.shape == flattened(record.original).shape:
            ours = flattened(through([statistics], record.original))
            if np.abs(ours - last).mean() >= DRIFT:
                return f"{statistics.origin} does not give the observations that it last saw."
    return ""


def _owner(statistics: Path) -> str:
    """
    >>> _owner(Path("rl_model_vecnormalize_500_steps.pkl")) == _bare("rl_model_500_steps")
    True
    """
    return _bare(re.sub("vec_?normali[sz]e", "", statistics.stem, flags=re.IGNORECASE))


def _bare(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name))


class _DataLoader(yaml.SafeLoader):  # type: ignore[misc]
    """Python's tags are passed over, and what stands under them is kept as plain data."""


def _untagged(loader: yaml.SafeLoader, tag: str, node: yaml.Node) -> Any:
    if isinstance(node, yaml.MappingNode):
        return loader.construct_mapping(node, deep=True)
    if not isinstance(node, yaml.SequenceNode):
        return tag.partition(":")[2]  # a class, by its name
    items = loader.construct_sequence(node, deep=True)
    return dict(*items) if tag.endswith("OrderedDict") else items


_DataLoader.add_multi_constructor("tag:yaml.org,2002:python/", _untagged)


def _read_yaml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        return dict(yaml.load(path.read_bytes(), _DataLoader) or {})
    except (OSError, yaml.YAMLError, TypeError, ValueError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise SymprobeError(
            f"{path} says how the agent beside it was trained, but cannot be read: {cause}. "
            "Restore it, or move it away if it is not the agent's."
        ) from error
