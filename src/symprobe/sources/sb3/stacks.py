"""Frame stacks, of which a saved agent keeps no sign but the size of its observations."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gymnasium import spaces

from symprobe.sources.functions.forms import flattened
from symprobe.sources.preparation import FrameStack, Normalise, Stage, through
from symprobe.support.errors import SymprobeError
from symprobe.tasks.examination import Interface
from symprobe.tasks.matching import check_shape


def in_order(stages: Sequence[Stage], wanted: spaces.Space[Any]) -> list[Stage]:
    """The zoo normalises single frames, but statistics of the size of the stack come after it."""
    if not stages or not isinstance(stages[-1], FrameStack):
        return list(stages)
    parts: dict[Any, Any] = dict(wanted) if isinstance(wanted, spaces.Dict) else {None: wanted}

    def of_the_stack(stage: Stage) -> bool:
        return isinstance(stage, Normalise) and all(
            key in parts and mean.size == spaces.flatdim(parts[key])
            for key, (mean, _) in stage.moments.items()
        )

    return sorted(stages, key=of_the_stack)


def check_stack(
    wanted: spaces.Space[Any], stages: Sequence[Stage], interface: Interface, config: Path | None
) -> None:
    """Refuses an agent whose observations are those that a missing frame stack would give.

    Args:
        config: Where the config.yml of a saved agent is looked for.
    """
    if interface.wrappers is None or any(isinstance(stage, FrameStack) for stage in stages):
        return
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
