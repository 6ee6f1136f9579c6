"""A saved Stable-Baselines3 agent, with all that stood between it and its task."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from symprobe.sources.agent_kinds import STEPS
from symprobe.sources.forward import NetworkModel
from symprobe.sources.functions.arrays import flattened
from symprobe.sources.preparation import Normalise, through
from symprobe.sources.sb3.checkpoint import Checkpoint
from symprobe.sources.sb3.record import TrainingRecord, statistics_missing
from symprobe.sources.sb3.wrappers import NORMALISE, behind_wrappers, check_keywords, family
from symprobe.sources.sb3.zoo import ZooFolder
from symprobe.sources.statistics import read_statistics
from symprobe.support.errors import SymprobeError
from symprobe.support.remarks import Remark
from symprobe.tasks.examination import Examiner, Interface

DRIFT = 0.5  # standard deviations by which statistics may differ from those that an agent last had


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
    loaded = behind_wrappers(model, wrappers, statistics, record, interface, config)
    return loaded.changed(notes=[*notes, *loaded.notes])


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
