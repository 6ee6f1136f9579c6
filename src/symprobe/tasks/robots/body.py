"""A URDF or MJCF file as a tree of rigid links, at the pose in which every joint is at 0."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from symprobe.support.arrays import Floats, Ints
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.extras import require

FREE, BALL, SLIDE, HINGE = range(4)  # as MuJoCo numbers the kinds of joint
SUFFIXES = (".urdf", ".xml", ".mjcf", ".xacro")
SHAPES = ("box", "capsule", "cylinder", "sphere")


@dataclass(eq=False)
class Link:
    """What moves as one: MuJoCo's `parts`, which hang on the `joints` of the first of them.

    Attributes:
        centre: Of its mass, in the world's frame.
        inertia: (3, 3), about that centre.
    """

    joints: list[int]
    parts: list[int] = field(default_factory=list)
    children: list["Link"] = field(default_factory=list)
    mass: float = 0.0
    centre: Floats = field(default_factory=lambda: np.zeros(3))
    inertia: Floats = field(default_factory=lambda: np.zeros((3, 3)))


class Body:
    """
    Attributes:
        joints: MuJoCo's numbers of those that move.
        links: The first is the base, and each comes after its parent.
        origin, frame: The place and the axes, as columns, of the part that carries most joints.
        size: The largest distance along an axis between two of its joints, centres or geoms.
    """

    def __init__(self, model: Any, joints: Sequence[int]) -> None:
        import mujoco

        self.model, self.data, self.joints = model, mujoco.MjData(model), list(joints)
        self.data.qpos[model.jnt_qposadr[model.jnt_type >= SLIDE]] = 0
        mujoco.mj_kinematics(model, self.data)
        trees = model.body_rootid[model.jnt_bodyid[self.joints]]
        self.links = self._linked(np.flatnonzero(np.isin(model.body_rootid, trees)).tolist())
        root = int(np.bincount(trees).argmax())
        self.origin, self.frame = self.data.xpos[root], self.orientation(root)
        geoms = np.flatnonzero(model.body_rootid[model.geom_bodyid] == root)
        reach = model.geom_rbound[geoms, None]
        points = [
            self.data.xanchor[np.array(self.joints)[trees == root]],
            self.data.xipos[model.body_rootid == root],
            *(self.data.geom_xpos[geoms] + side * reach for side in (-1, 1)),
        ]
        self.size = float(np.ptp(np.vstack(points), axis=0).max()) or 1.0

    def joint_name(self, joint: int) -> str:
        return str(self.model.joint(joint).name or f"joint {joint}")

    def link_name(self, link: Link) -> str:
        """That of the joint that carries it or, for the base, of its heaviest part."""
        if link.joints and self.model.jnt_type[link.joints[-1]] != FREE:
            return self.joint_name(link.joints[-1])
        heaviest = max(link.parts, key=self.model.body_mass.__getitem__, default=0)
        return str(self.model.body(heaviest).name or "base")

    def actuators(self, joint: int) -> Ints:
        by_joints = self.model.actuator_trntype <= 1
        return np.flatnonzero(by_joints & (self.model.actuator_trnid[:, 0] == joint))

    def sense(self, joint: int) -> int:
        """−1 if a positive control drives it backwards, as through a negative gear."""
        pushes = self.model.actuator_gear[:, 0] * self.model.actuator_gainprm[:, 0]
        return -1 if (pushes[self.actuators(joint)[:1]] < 0).any() else 1

    def orientation(self, part: int) -> Floats:
        return np.asarray(self.data.xmat[part].reshape(3, 3))

    def _linked(self, parts: list[int]) -> list[Link]:
        model, links = self.model, [Link([])]
        link_of = {0: links[0]}
        for part in parts:
            link = link_of[model.body_parentid[part]]
            if joints := [j for j in sorted(self.joints) if model.jnt_bodyid[j] == part]:
                links.append(Link(joints))
                link.children.append(links[-1])
                link = links[-1]
            link.parts.append(part)
            link_of[part] = link
        for link in links:
            if link.parts:
                self._weigh(link)
        return links

    def _weigh(self, link: Link) -> None:
        masses, centres = self.model.body_mass[link.parts], self.data.xipos[link.parts]
        link.mass, link.centre = masses.sum(), np.average(centres, axis=0, weights=masses + 1e-12)
        for part, mass, arm in zip(link.parts, masses, centres - link.centre, strict=True):
            axes = self.data.ximat[part].reshape(3, 3)
            link.inertia += axes * self.model.body_inertia[part] @ axes.T
            link.inertia += mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))


def is_body_file(task: object) -> bool:
    return isinstance(task, str | Path) and Path(task).suffix.lower() in SUFFIXES


def read_body(path: Path, joints: Sequence[str] = ()) -> Body:
    """With these joints in this order, and all others held still. By default, the file's.

    Meshes are not read.
    """
    require("mujoco")
    import mujoco

    before = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda _: None)  # it would write them to a log file
    try:
        with warnings.catch_warnings(action="ignore"):
            model, order = _compiled(path)
    except (OSError, ValueError, ElementTree.ParseError) as error:
        raise SymprobeError(f"{path} is not a readable URDF or MJCF file: {error}") from error
    finally:
        mujoco.set_mju_user_warning(before)
    moving = [j for j in range(model.njnt) if model.jnt_type[j] in (HINGE, SLIDE)]
    moving.sort(key=lambda joint: order.get(model.joint(joint).name, -1))
    if not moving:
        raise SymprobeError(f"{path} has no joint that turns or slides.")
    known = {model.joint(joint).name: joint for joint in moving}
    if unknown := [name for name in joints if name not in known]:
        raise SymprobeError(
            f"{path} has no moving joint {listing(unknown)}. It has {listing(known, 60)}."
        )
    if repeated := sorted({name for name in joints if joints.count(name) > 1}):
        raise SymprobeError(f"The joints include {listing(repeated)} more than once.")
    return Body(model, [known[name] for name in joints] or moving)


def _compiled(path: Path) -> tuple[Any, dict[str, int]]:
    """MuJoCo's model, and the place of each joint in a URDF, which MuJoCo does not keep."""
    import mujoco

    root = ElementTree.fromstring(path.read_bytes().lstrip())
    if any("xacro" in element.tag for element in root.iter()):
        raise ValueError("it has xacro macros. Expand them with `xacro FILE > robot.urdf`.")
    if root.tag == "robot":
        try:
            spec = mujoco.MjSpec.from_string(_bare_urdf(root))
        except ValueError as error:  # its line is not that of the user's file
            raise ValueError(str(error).partition(", line")[0]) from error
        spec.compiler.fusestatic = False  # or the base becomes part of the world, without a mass
        spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    elif root.tag == "mujoco":
        if path.suffix == ".xml":  # the only name by which MuJoCo opens one, with its includes
            spec = mujoco.MjSpec.from_file(str(path))
        else:
            spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, encoding="unicode"))
        _strip(spec)
    else:
        raise ValueError(f"it begins with <{root.tag}>, and not with <robot> or <mujoco>.")
    spec.compiler.boundmass, spec.compiler.boundinertia = 1e-9, 1e-12
    spec.compiler.balanceinertia = True
    order = {joint.get("name", ""): place for place, joint in enumerate(root.findall("joint"))}
    return spec.compile(), order


def _bare_urdf(robot: ElementTree.Element) -> str:
    robot[:] = [element for element in robot if element.tag in ("link", "joint")]
    for link in robot.findall("link"):
        solid = [own for shape in SHAPES for own in link.findall(f"collision/*/{shape}/../..")]
        link[:] = [*link.findall("inertial"), *solid]
    for inertia in robot.iterfind("link/inertial/inertia"):
        # MuJoCo refuses a negative moment, which many published files have in some small part.
        entries = [[f"i{min(a, b)}{max(a, b)}" for a in "xyz"] for b in "xyz"]
        moments, axes = np.linalg.eigh([[float(inertia.get(e, 0)) for e in row] for row in entries])
        values = axes * moments.clip(1e-12) @ axes.T
        inertia.attrib = dict(zip(np.ravel(entries).tolist(), map(str, values.flat), strict=True))
    return ElementTree.tostring(robot, encoding="unicode")


def _strip(spec: Any) -> None:
    """Of an MJCF, drop all that needs further files or plugins, and all that refers to that."""
    shaped_by_files = [geom for geom in spec.geoms if geom.meshname or geom.hfieldname]
    unused = "sensors pairs keys tuples skins meshes hfields textures".split()  # noqa: SIM905
    for element in [*shaped_by_files, *(own for kind in unused for own in getattr(spec, kind))]:
        spec.delete(element)
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
