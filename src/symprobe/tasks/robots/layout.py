"""What a body's mirror does to a policy's observations, given the list of their terms."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from symprobe.support.arrays import Floats
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import read_table
from symprobe.symmetry.generator import ActionPermutation, SignedPermutation, Symmetry, unbounded
from symprobe.tasks.robots.mirror import BodyMirror

LayoutLike: TypeAlias = str | Path | pd.DataFrame

KINDS = (
    *("joints", "pose", "action", "vector", "axial", "even", "odd", "pair", "vector_pair"),
    *("quaternion_wxyz", "quaternion_xyzw", "grid_xy", "grid_yx", "qpos"),
)
SIZE = re.compile(r"([1-9]\d*)(?:[.,]0+|\s*[x×*]\s*([1-9]\d*))?")
MAX_COORDINATES = 100_000


@dataclass(frozen=True, eq=False)
class Robot:
    """A body with the conventions of its policy.

    Attributes:
        ordered: Whether the order of the body's joints was given, and so is that of the policy.
        default_pose: For each action, where 0 sends its joint.
        action_scale: For each action or for all, how much further an action of 1 sends it.
    """

    mirror: BodyMirror
    ordered: bool
    default_pose: Sequence[float] = ()
    action_scale: Sequence[float] = ()

    @cached_property
    def driven(self) -> list[int]:
        """The joint of each action. Unless told otherwise, actions are the actuators' controls."""
        body, partners = self.mirror.body, self.mirror.partners
        if self.ordered or not body.model.nu:
            return body.joints
        driven: list[int] = body.model.actuator_trnid[:, 0].tolist()
        images = [partners[joint][0] for joint in set(driven) if joint in body.joints]
        if (body.model.actuator_trntype > 1).any() or sorted(images) != sorted(driven):
            raise SymprobeError(
                "The file's actuators do not each drive one joint, alike on the two sides, so it "
                "is not clear what the actions are. List the joints that they move, in order, as "
                f"in --joints {' '.join(self.mirror.joints.names)}"
            )
        return driven

    @cached_property
    def joints(self) -> SignedPermutation:
        """Of a value for each action's joint."""
        return self.mirror.of_joints(self.driven)

    def symmetry(self, layout: LayoutLike | None, frames: int = 1) -> Symmetry:
        """Without a layout, it maps no observations."""
        actions = ActionPermutation(unbounded(len(self.driven)), self._actions())
        seen = None if layout is None else _repeated(self._observations(layout), frames)
        return Symmetry(actions=actions, observations=seen)

    def joint_table(self) -> pd.DataFrame:
        names, to, sign = np.array(self.joints.names), self.joints.to, self.joints.sign
        columns = {"action": range(len(to)), "joint": names, "other_joint": names[to], "sign": sign}
        return pd.DataFrame(columns)

    def notes(self) -> list[str]:
        body = self.mirror.body
        opposed = [
            body.joint_name(joint)
            for joint, (image, _) in self.mirror.partners.items()
            if body.sense(joint) < body.sense(image)
        ]
        note = (
            f"The actuators of {listing(opposed)} drive backwards, and their partners' forwards. "
            "Actions were taken to be their controls, and so take the other sign than the joints. "
            "In a layout, give earlier actions the kind `action`."
        )
        return [note] if opposed else []

    def _actions(self) -> SignedPermutation:
        joints = self.joints
        scale = self._for_each_joint(self.action_scale or [1], "--action-scale")
        if not scale.all() or not np.allclose(scale, scale[joints.to]):
            raise SymprobeError("--action-scale must be alike on the two sides, and not 0.")
        pose = self._pose(1)
        if pose.offsets.any() and not self.action_scale:
            raise SymprobeError(
                "The default pose is not symmetric, so the image of an action depends on how far "
                "it moves a joint. Give that as --action-scale."
            )
        senses = np.array([*map(self.mirror.body.sense, self.driven)])
        turned = senses[joints.to]
        return replace(pose, sign=pose.sign * senses * turned, offset=turned * pose.offsets / scale)

    def _pose(self, scale: float) -> SignedPermutation:
        """Of the joints' positions less the default pose, in which the body's zero is −default."""
        default = self._for_each_joint(self.default_pose or [0], "--default-pose")
        return self.joints.about(-scale * default)

    def _for_each_joint(self, values: Sequence[float], flag: str) -> Floats:
        if len(values) not in (1, count := len(self.driven)):
            raise SymprobeError(f"{flag} has {len(values)} values, but there are {count} joints.")
        return np.zeros(count) + values

    def _observations(self, layout: LayoutLike) -> SignedPermutation:
        table = read_table(layout, ["term", "kind", "size"], name="The layout")
        given = [column for column in ("history", "scale") if column in table.columns]
        extras = pd.DataFrame(table.numbers(given, allow_missing=True), columns=given)
        extras = extras.reindex(columns=["history", "scale"]).fillna(1)
        kinds, terms = [kind.lower() for kind in table.text("kind")], []
        rows = zip(table.text("term"), kinds, table.text("size"), extras.to_numpy(), strict=True)
        for row, (term, kind, size, (history, scale)) in enumerate(rows):
            if kind not in KINDS:
                raise table.error(row, f"the kind is {kind!r}. Write one of {listing(KINDS, 20)}.")
            if not (written := SIZE.fullmatch(size.lower())) or history < 1 or history % 1:
                raise table.error(row, "a size and a history are whole numbers from 1 upwards.")
            shape = [int(number) for number in written.groups() if number]
            if (len(shape) == 2) != kind.startswith("grid"):
                raise table.error(row, "the size of a grid, and only of a grid, is like 17x11.")
            if (count := int(np.prod(shape, dtype=object))) * history > MAX_COORDINATES:
                raise table.error(row, f"a term may have up to {MAX_COORDINATES:,} values.")
            unit = self._unit(kind, shape, scale)
            if count % len(unit.to):
                fault = f"{term} has {count} values, but one {kind!r} has {len(unit.to)}."
                if unit.names == self.joints.names:
                    fault += " If the policy has only some of the joints, name them with --joints."
                raise table.error(row, fault)
            names = [term if count == 1 else f"{term} {name}" for name in unit.names]
            terms.append(
                _repeated(replace(unit, names=names), count // len(unit.to) * int(history))
            )
        if self._pose(1).offsets.any() and "joints" in kinds and "pose" not in kinds:
            raise SymprobeError(
                f"The default pose is not symmetric. In {table.name}, give the kind `pose` to the "
                "positions that are measured from it, and `action` to earlier actions."
            )
        return SignedPermutation.joined(terms)

    def _unit(self, kind: str, shape: Sequence[int], scale: float) -> SignedPermutation:
        """The map of one value of a kind. A term may hold several, one after another."""
        if kind == "qpos":
            return self.mirror.of_joints(sorted(self.mirror.body.joints))
        if kind in ("joints", "pose"):
            if not np.array_equal(self.joints.on_axes, self.mirror.joints.on_axes):
                raise SymprobeError(
                    "The file lists its actuators otherwise than its joints, and an observation "
                    "may follow either. If it follows the actuators, pass --joints "
                    f"{' '.join(self.joints.names)}. If it follows MuJoCo's qpos and qvel, give "
                    "those terms the kind `qpos`, and earlier actions the kind `action`."
                )
            return self._pose(scale if kind == "pose" else 0)
        if kind == "action":
            return replace(actions := self._actions(), offset=scale * actions.offsets)
        if kind in ("even", "odd"):
            return _in_place([1 if kind == "even" else -1] * shape[0], range(shape[0]))
        if kind.endswith("pair"):
            one = self._unit("vector" if kind == "vector_pair" else "even", [1], 1)
            half = np.tile(one.sign, max(shape[0] // 2 // len(one.to), 1))
            both = _in_place([*half, *half], range(2 * len(half)))
            return replace(both, to=np.roll(both.to, len(half)))
        if (axis := self.mirror.plane.axis) not in "xyz":
            raise SymprobeError(f"The mirror is across {axis}, so it mixes a {kind}'s values.")
        signs = {name: -1 if name == axis else 1 for name in "xyz"}
        order = kind.partition("_")[2] or "xyz"
        if kind.startswith("grid"):
            flipped = tuple(place for place, name in enumerate(order) if name == axis)
            to = np.flip(np.arange(np.prod(shape)).reshape(shape), flipped).ravel()
            return replace(_in_place([1] * len(to), range(len(to))), to=to)
        sense = 1 if kind == "vector" else -1
        return _in_place([1 if name == "w" else sense * signs[name] for name in order], order)


def _in_place(signs: Sequence[int], names: Sequence[object]) -> SignedPermutation:
    return SignedPermutation(np.arange(len(signs)), np.array(signs), names=[*map(str, names)])


def _repeated(one: SignedPermutation, times: int) -> SignedPermutation:
    if len(one.to) * times > MAX_COORDINATES:
        raise SymprobeError(f"An observation may have up to {MAX_COORDINATES:,} values.")
    if times == 1:
        return one
    copies = [replace(one, names=[f"{name} [{n}]" for name in one.names]) for n in range(times)]
    return SignedPermutation.joined(copies)
