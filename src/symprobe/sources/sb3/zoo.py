"""What is saved beside a checkpoint, by RL Baselines3 Zoo or by Stable-Baselines3's callbacks."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from symprobe.sources.agent_kinds import STEPS
from symprobe.support.errors import SymprobeError, listing

CONFIG, ARGUMENTS = "config.yml", "args.yml"
STATISTICS = re.compile(r"vec_?normali[sz]e.*\.pkl$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class ZooFolder:
    """The zoo keeps these files in a folder named after the task, and the Hub beside the zip."""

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
