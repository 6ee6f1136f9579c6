"""The wrappers, frame stacks and earlier layouts that an agent was trained behind, as stages."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

from symprobe.sources.forward import NetworkModel
from symprobe.sources.functions.arrays import flattened
from symprobe.sources.preparation import (
    FrameStack,
    Normalise,
    Select,
    Stage,
    TimeFeature,
    Unflatten,
    through,
)
from symprobe.sources.sb3.record import TrainingRecord
from symprobe.support.errors import SymprobeError
from symprobe.support.remarks import Remark
from symprobe.tasks.examination import Interface
from symprobe.tasks.spaces import check_shape

Wrapper: TypeAlias = tuple[str, dict[str, Any]]  # the name of its class, and its keywords
NORMALISE: Wrapper = ("VecNormalize", {})
# They change rewards, the ends of episodes or logs, and so nothing that a network sees or does.
HARMLESS = {
    *("Monitor", "VecMonitor", "RecordEpisodeStatistics", "RecordVideo", "VecVideoRecorder"),
    *("TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "VecCheckNan", "VecTransposeImage"),
    *("DoneOnSuccessWrapper", "TruncatedOnSuccessWrapper", "DelayedRewardWrapper", "ActionMasker"),
    *("NormalizeReward", "TransformReward", "ClipReward", "ClipAction", "PlotActionWrapper"),
}
# The coordinates that the zoo's NoVel tasks set to zero.
VELOCITIES = {
    "CartPole": [1, 3],
    "MountainCar": [1],
    "MountainCarContinuous": [1],
    "Pendulum": [2],
    "LunarLander": [2, 3, 5],
    "LunarLanderContinuous": [2, 3, 5],
}
DEFAULT_HORIZON = 1000
HUMANOID = (376, [*range(45, 55), *range(185, 191), *range(269, 275), *range(292, 298)], 292)
# The size that observations had, the coordinates that have been dropped for always being zero,
# and where the contact forces begin.
EARLIER: dict[str, tuple[int, list[int], int | None]] = {
    "Ant": (111, list(range(27, 33)), 27),
    "Humanoid": HUMANOID,
    "HumanoidStandup": HUMANOID,
    "InvertedDoublePendulum": (11, [9, 10], None),
    "Reacher": (11, [10], None),
}


def behind_wrappers(
    model: NetworkModel,
    wrappers: Sequence[Wrapper],
    statistics: Normalise | None,
    record: TrainingRecord,
    interface: Interface,
    config: Path | None = None,
) -> NetworkModel:
    """`config` is where the config.yml of a saved agent is looked for."""
    wanted, stages, notes = model.observation_space, list[Stage](), []
    assert wanted is not None
    for name, keywords in wrappers:
        if name != "VecNormalize":
            stages += wrapper_stages(name, keywords, interface)
        elif statistics:
            stages.append(statistics)
    is_stacked = any(isinstance(stage, FrameStack) for stage in stages)
    if interface.structure is not None and not isinstance(wanted, spaces.Box):
        stages.insert(0, Unflatten(interface.structure))
    elif wanted.shape and not is_stacked:
        size = wanted.shape[0] - sum(isinstance(stage, TimeFeature) for stage in stages)
        # Normalising leaves a coordinate that is always zero at zero.
        if earlier := earlier_layout(interface, size, record.last):
            stages, notes = [earlier[0], *stages], [earlier[1]]
    if is_stacked:
        stages = _in_order(stages, wanted)
    elif interface.wrappers is not None:
        _check_stack(wanted, stages, interface, config)
    if stages or isinstance(wanted, spaces.Dict):
        check_shape(wanted, through(stages, interface.examples[:1]), interface.name)
        model = model.behind(stages)
    return model.changed(notes=notes, recorded_score=record.score)


def check_keywords(keywords: Mapping[str, Any], interface: Interface) -> None:
    made = interface.keywords
    if made is not None and (lacking := {k: v for k, v in keywords.items() if k not in made}):
        raise SymprobeError(
            f"The agent's task was made with {lacking}, and {interface.name} was not. In Python, "
            "pass task=gym.make(...) with those keywords, set as you want them."
        )


def wrapper_stages(name: str, keywords: Mapping[str, Any], interface: Interface) -> list[Stage]:
    """Nothing for a wrapper that the task has already."""
    if name in HARMLESS or name in (interface.wrappers or ()):
        return []
    if name == "TimeFeatureWrapper":
        horizon = interface.horizon or keywords.get("max_steps", DEFAULT_HORIZON)
        return [TimeFeature(int(horizon), bool(keywords.get("test_mode")))]
    if name == "VecFrameStack":
        first = {"first": True, "last": False}.get(str(keywords.get("channels_order")))
        return [FrameStack(int(keywords["n_stack"]), first)]
    if name == "MaskVelocityWrapper" and family(interface.name) in VELOCITIES:
        sources = np.arange(interface.examples.shape[1])
        sources[VELOCITIES[family(interface.name)]] = -1
        return [Select(sources)]
    if "obs_rms" in keywords:  # Gymnasium's NormalizeObservation
        running = keywords["obs_rms"]
        moments = running.mean.copy(), running.var.copy()
        return [Normalise({None: moments}, np.inf, keywords["epsilon"], f"its {name}")]
    if name == "FlattenObservation" or interface.wrappers is None:
        return []  # every domain hands out flat rows, and a list of them shows what is missing
    raise SymprobeError(
        f"The agent was trained behind a {name}, which {interface.name} lacks and which symprobe "
        f"cannot apply. In Python, wrap the task in it: task={name}(gym.make({interface.name!r}))."
    )


def family(task: str) -> str:
    """
    >>> family("CartPoleNoVel-v1")
    'CartPole'
    """
    return task.partition("-v")[0].removesuffix("NoVel")


def _in_order(stages: Sequence[Stage], wanted: spaces.Space[Any]) -> list[Stage]:
    """The zoo normalises single frames, but statistics of the size of the stack come after it."""
    if not isinstance(stages[-1], FrameStack):
        return list(stages)
    parts: dict[Any, Any] = dict(wanted) if isinstance(wanted, spaces.Dict) else {None: wanted}

    def of_the_stack(stage: Stage) -> bool:
        return isinstance(stage, Normalise) and all(
            key in parts and mean.size == spaces.flatdim(parts[key])
            for key, (mean, _) in stage.moments.items()
        )

    return sorted(stages, key=of_the_stack)


def _check_stack(
    wanted: spaces.Space[Any], stages: Sequence[Stage], interface: Interface, config: Path | None
) -> None:
    """Refuses an agent whose observations are those that a missing frame stack would give."""
    shaping = [stage for stage in stages if not isinstance(stage, Normalise)]
    example = interface.examples[:1]
    size = flattened(through(shaping, example)).size
    if (frames := spaces.flatdim(wanted) // size) < 2:
        return
    try:
        check_shape(wanted, through([*shaping, FrameStack(frames)], example), interface.name)
    except SymprobeError:
        return
    remedy = f"write the line `frame_stack: {frames}` in {config}"
    if config is None:
        remedy = f"load it with env=VecFrameStack(venv, {frames}) and pass the agent"
    if example.ndim == 2 and not shaping:
        remedy += (
            ". Unless single frames were normalised, you can also pass Gymnasium's "
            f'task=FlattenObservation(FrameStackObservation(env, {frames}, padding_type="zero"))'
        )
    raise SymprobeError(
        f"The agent takes observations of {frames * size} numbers, but {interface.name} shows "
        f"{size}. If this is its task, it was trained on a stack of {frames} frames: {remedy}."
    )


def earlier_layout(interface: Interface, size: int, last: Any) -> tuple[Select, str] | None:
    """The way from the task's observations to `size` earlier ones, and a note that says so.

    Under mujoco-py 2, contact forces were always zero. `last` holds observations of the
    agent's, (environments, size or more), which show whether it was trained so.
    """
    if family(interface.name) not in EARLIER or interface.examples.ndim != 2:
        return None
    earlier, dropped, contacts = EARLIER[family(interface.name)]
    shown, sources = interface.examples.shape[1], np.arange(earlier)
    if size != earlier:
        return None
    if shown != earlier:
        kept = np.setdiff1d(sources, dropped)[:shown]
        sources = np.full(earlier, -1)
        sources[kept] = np.arange(len(kept))
    blind = contacts is not None and (last is None or not np.any(last[:, contacts:earlier]))
    if blind:
        sources[contacts:] = -1
    elif shown not in (earlier, earlier - len(dropped)):
        return None
    if (sources >= 0).all():
        return None
    zeros = "contact forces and other " if blind else ""
    return Select(sources), Remark(
        f"The agent takes the {earlier} coordinates of an earlier version of {interface.name}. It "
        f"gets zeros for the {zeros}coordinates that were always zero there."
    )
