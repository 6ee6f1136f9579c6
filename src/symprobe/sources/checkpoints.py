"""The checkpoints of one training run, in the order of their steps."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from symprobe.sources.agent_kinds import STEPS, TORCH_FILES, files_in
from symprobe.sources.network import Network
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.extras import require
from symprobe.support.remarks import Remark

BEST = "best_model.zip"


class Checkpoints(NamedTuple):
    """`agents` by their steps. A single agent's step is None."""

    agents: dict[int | None, Any]
    notes: tuple[str, ...] = ()


def checkpoints_of(source: Any) -> Checkpoints:
    if isinstance(source, Network) and isinstance(source.agent, str | Path):
        inner = checkpoints_of(Path(source.agent))
        own = {step: replace(source, agent=agent) for step, agent in inner.agents.items()}
        return Checkpoints(own, inner.notes)
    if isinstance(source, Path) and source.is_dir():
        return _in_folder(source)
    if isinstance(source, Mapping | list | tuple):
        _refuse_repeats(list(source.values() if isinstance(source, Mapping) else source))
    if isinstance(source, Mapping):
        if not all(isinstance(step, int | np.integer) and step >= 0 for step in source):
            raise SymprobeError(
                "A dict of agents is one run, by its steps, as in {0: first, 1000: second}. Pass "
                "different agents as separate sources, with names=[...]."
            )
        return Checkpoints({int(step): source[step] for step in sorted(source)})
    if not isinstance(source, list | tuple):
        return Checkpoints({None: source})
    if None in map(_steps, source):
        note = "The checkpoints are numbered from 1. Give their steps as a dict: {0: first, ...}."
        return Checkpoints(dict(enumerate(source, 1)), (note,))
    return Checkpoints(_ordered(list(source)))


def _refuse_repeats(agents: list[Any]) -> None:
    if len({id(getattr(agent, "__self__", agent)) for agent in agents}) < len(agents):
        raise SymprobeError(
            "Several checkpoints are one and the same object, which has only its latest weights. "
            "Keep a copy.deepcopy at each step, or use symprobe.Tracker."
        )


def _in_folder(folder: Path) -> Checkpoints:
    if not (files := files_in(folder, [".zip"])):
        raise SymprobeError(
            f"{listing(file.name for file in files_in(folder, TORCH_FILES))} in {folder} are "
            "pickles, which could run code, so they are never opened. Load them yourself, and "
            "pass the modules by their steps: symprobe.probe({0: first, 1000: second}, task=...)."
        )
    notes: tuple[str, ...] = ()
    if len(files) > 1 and folder / BEST in files:
        files.remove(folder / BEST)
        notes = (Remark(f"{folder / BEST} is left out. It can be probed by itself."),)
    if len(files) == 1:
        return Checkpoints({None: files[0]}, notes)
    # Where the last checkpoint and the final agent are of one step, the final one has learned more.
    final = {_steps(file) for file in files if not STEPS.search(file.stem)}
    files = [f for f in files if not STEPS.search(f.stem) or _steps(f) not in final]
    return Checkpoints(_ordered(files), notes)


def _steps(agent: Any) -> int | None:
    agent = agent.agent if isinstance(agent, Network) else agent
    is_file = isinstance(agent, str | Path)
    return _checkpoint(agent).steps if is_file else getattr(agent, "num_timesteps", None)


def _ordered(agents: list[Any]) -> dict[int | None, Any]:
    ordered = sorted(((_steps(agent) or 0, agent) for agent in agents), key=lambda pair: pair[0])
    for (step, one), (later, other) in pairwise(ordered):
        files = isinstance(one, str | Path) and isinstance(other, str | Path)
        if step == later or (files and _checkpoint(one).lineage != _checkpoint(other).lineage):
            why = f"both are at step {step}" if step == later else "their policies or seeds differ"
            raise SymprobeError(
                f"{one} and {other} are not checkpoints of one run: {why}. Pass them as separate "
                "sources, with --replicates if they are seeds of one kind."
            )
    return dict(ordered)


def _checkpoint(path: str | Path) -> Any:
    require("sb3")
    from symprobe.sources.sb3.checkpoint import Checkpoint

    return Checkpoint(Path(path))
