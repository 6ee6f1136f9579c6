"""A task's group of symmetries, or the mirror of a robot's body."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from symprobe.api.domains import DomainLike, configured, load_domain
from symprobe.api.keywords import takes
from symprobe.runs.outcome import Outcome
from symprobe.settings.base import differences, flatten
from symprobe.settings.robots import BodyOptions, DiscoverSettings
from symprobe.settings.task import SymmetryOptions
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.extras import require
from symprobe.symmetry.files import Generators, generator_table
from symprobe.symmetry.generator import Symmetry
from symprobe.tasks.robots.audit import COLUMNS, asymmetries, mistakes, skeleton
from symprobe.tasks.robots.body import is_body_file, read_body
from symprobe.tasks.robots.layout import LayoutLike, Robot
from symprobe.tasks.robots.mirror import left_and_right, unpaired

if TYPE_CHECKING:
    from symprobe.api.options import DiscoverOptions

# As the exporters of Holosoma, mjlab and Isaac Lab call them.
METADATA = {
    "joints": ("dof_names", "joint_names"),
    "default_pose": ("default_dof_pos", "default_joint_pos"),
    "action_scale": ("action_scale",),
}


@dataclass(frozen=True, eq=False, repr=False)
class Discovered(Outcome):
    """An outcome that also holds the `generators`, and the `group`'s name and `order`."""

    generators: Sequence[Symmetry] = field(kw_only=True)
    group: str = field(kw_only=True)
    order: int = field(kw_only=True)


@takes(DiscoverSettings())
def discover(task: DomainLike, **options: Unpack["DiscoverOptions"]) -> Discovered:
    """Find a task's symmetry group. With `generators`, test those instead. Writes nothing.

    >>> found = discover("room")
    >>> found.group, found.order
    ('D4', 8)

    Args:
        task: A Gymnasium environment or its id, anything that `load_task` takes, a log of
            transitions between vectors, or a robot's body as a URDF or MJCF file.

    Returns:
        The tables `symmetries`, which `generators=` takes, and `tests`. For a body,
        `symmetries`, `joints` and `asymmetries`, and with `generators` their `mistakes`.
    """
    layout = options.get("layout")
    storable = {"layout": "a DataFrame"} if isinstance(layout, pd.DataFrame) else {}
    settings, given = configured(DiscoverSettings(), {**options, **storable})
    if is_body_file(task):
        return _of_body(Path(str(task)), layout, given.generators, settings)
    for name, _, _ in differences(BodyOptions(), settings):
        raise SymprobeError(f"--{name.replace('_', '-')} is for a body, as a URDF or MJCF file.")
    domain = load_domain(task, settings, given, built_in=False)
    found = domain.discover()
    tables = {"symmetries": generator_table(found.generators), "tests": found.table()}
    arrays = domain.generator_picture(found.generators)
    if found.body:
        tables["asymmetries"] = asymmetries(found.body)
        arrays = skeleton(found.body, tables["asymmetries"])
    facts = {
        "task": domain.name,
        "finite": found.finite,
        "group": found.name,
        "order": found.order,
        "complete": found.complete,
        "searched": found.searched,
        "rejected": len(found.rejected),
        "settings": flatten(settings),
    }
    return Discovered(
        "discover",
        tables,
        arrays,
        facts,
        found.notes,
        generators=found.generators,
        group=found.name,
        order=found.order,
    )


def _of_body(
    path: Path, layout: LayoutLike | None, claims: Generators | None, settings: DiscoverSettings
) -> Discovered:
    for name, _, _ in differences(SymmetryOptions(generators=settings.generators), settings):
        raise SymprobeError(f"--{name.replace('_', '-')} does not apply to a body.")
    order = "--joints" if settings.joints else "the policy" if settings.policy else "the file"
    facts: dict[str, Any] = {"task": path.name, "order_from": order, "settings": flatten(settings)}
    settings, inputs = _with_policy(settings) if settings.policy else (settings, 0)
    body = read_body(path.expanduser(), settings.joints)
    found = left_and_right(body, settings.across)
    if not found:
        tables = {"symmetries": generator_table([]), "asymmetries": pd.DataFrame(columns=COLUMNS)}
        joints = enumerate(map(body.joint_name, body.joints))
        tables["joints"] = pd.DataFrame(joints, columns=["action", "joint"])
        facts |= {"across": settings.across, "unpaired": unpaired(body, settings.across)}
        return Discovered("body", tables, {}, facts, generators=[], group="trivial", order=1)
    mirror, audit = found[0], asymmetries(found[0])
    robot = Robot(mirror, bool(settings.joints), settings.default_pose, settings.action_scale)
    symmetry = robot.symmetry(layout, settings.frames)
    if inputs and (size := len(symmetry.observation_names)) not in (0, inputs):
        raise SymprobeError(
            f"The layout has {size} values, but {settings.policy} takes {inputs}. If it stacks "
            "whole observations, say how many with --frames."
        )
    tables = {"symmetries": generator_table([symmetry]), "asymmetries": audit}
    tables["joints"] = robot.joint_table()
    if claims is not None:
        tables["mistakes"] = mistakes(claims, symmetry)
    notes = robot.notes()
    rivals = (own for own in found[1:] if own.swapped >= mirror.swapped)
    if others := [own.plane.axis for own in rivals if own.plane.axis in "xyz"]:
        notes.append(
            f"The joints also have a mirror across {' and '.join(others)}. If that is the one from "
            f"left to right, pass --across {others[0]}."
        )
    facts["across"] = mirror.plane.axis
    if robot.driven != body.joints:
        facts["order_from"] = "the file's actuators"
    arrays = skeleton(mirror, audit)
    return Discovered(
        "body", tables, arrays, facts, notes, generators=[symmetry], group="C2", order=2
    )


def _with_policy(settings: DiscoverSettings) -> tuple[DiscoverSettings, int]:
    """What the flags leave open is taken from the metadata. Also the size of an observation."""
    require("onnx")
    from symprobe.sources.onnx_model import ports_of, read_onnx, shape_of

    model = read_onnx(Path(str(settings.policy)))
    stored = {entry.key: entry.value for entry in model.metadata_props}
    for name, keys in METADATA.items():
        texts = [stored[key] for key in keys if key in stored]
        if texts and not getattr(settings, name):
            settings = replace(settings, **{name: _values(texts[0])})
    if not settings.joints:
        raise SymprobeError(
            f"{settings.policy} does not name its joints, as {listing(METADATA['joints'])} in its "
            "metadata would. Give their order with --joints."
        )
    shape = shape_of(ports_of(model).observation)
    return settings, prod(shape[1:] or shape)


def _values(text: str) -> Any:
    """A list in JSON, or numbers or names between commas."""
    try:
        return json.loads(f"[{text.strip('[] ')}]")
    except ValueError:
        return [word.strip("[]'\" ") for word in text.split(",")]
