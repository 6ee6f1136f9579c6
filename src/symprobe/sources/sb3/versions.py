"""Agents for MuJoCo tasks whose observations were laid out otherwise before version 5."""

from typing import Any

import numpy as np

from symprobe.sources.preparation import Select
from symprobe.sources.sb3.wrappers import family
from symprobe.tasks.examination import Interface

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
    return Select(sources), (
        f"The agent takes the {earlier} coordinates of an earlier version of {interface.name}. It "
        f"gets zeros for the {zeros}coordinates that were always zero there."
    )
