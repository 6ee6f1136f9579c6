"""The planes in which a body is its own mirror image, from the places and axes of its joints."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from symprobe.support.arrays import Floats
from symprobe.symmetry.generator import SignedPermutation
from symprobe.tasks.robots.body import BALL, FREE, HINGE, SLIDE, Body, Link

# How far a joint may be from its partner's image. Lengths are shares of the body's size.
MAX_SHIFT, MAX_TILT = 0.03, np.radians(6)
MAX_DISTANCE = 0.1  # of a link, along its joint's axis, where the joint itself says nothing
OTHER_RANGE = 0.3  # a joint whose range is this far from its partner's image bends the other way
STAYING = 0.3  # the misfit of being one's own image, so that like limbs in one place are swapped
NORMALS = {"y": (0, 1, 0), "x": (1, 0, 0), "z": (0, 0, 1), "x − y": (1, -1, 0), "x + y": (1, 1, 0)}


class Plane(NamedTuple):
    """`axis` names its `normal` in the frame of the body's base."""

    axis: str
    normal: Floats
    point: Floats

    @property
    def reflection(self) -> Floats:
        return np.asarray(np.eye(3) - 2 * np.outer(self.normal, self.normal))

    def image(self, points: Floats) -> Floats:
        return np.asarray(self.point + (points - self.point) @ self.reflection)


class Match(NamedTuple):
    """Links that are each other's images, with all that hangs on them.

    Attributes:
        misfit: Summed over the joints, each of which is within its limits up to 1.
    """

    misfit: float
    links: list[tuple[Link, Link]]


@dataclass(frozen=True, eq=False)
class BodyMirror:
    """`links` has each pair once. A link on the midline is paired with itself."""

    body: Body
    plane: Plane
    links: list[tuple[Link, Link]]

    @cached_property
    def partners(self) -> dict[int, tuple[int, int]]:
        """For each joint, its image and the sign that its position takes."""
        partners = {}
        for one, other in self.links:
            for joint, image in _joint_pairs(self.body, self.plane, one, other):
                along = _axis_image(self.body, self.plane, joint) @ self.body.data.xaxis[image]
                sign = 1 if along > 0 else -1
                partners[joint], partners[image] = (image, sign), (joint, sign)
        return partners

    @property
    def joints(self) -> SignedPermutation:
        return self.of_joints(self.body.joints)

    def of_joints(self, order: list[int]) -> SignedPermutation:
        """Of a value for each of these joints, whose partners must be among them."""
        images, signs = zip(*map(self.partners.__getitem__, order), strict=True)
        to, names = np.array([*map(order.index, images)]), [*map(self.body.joint_name, order)]
        return SignedPermutation(to, np.array(signs), names=names)

    @property
    def swapped(self) -> int:
        """How many pairs of links change places."""
        return sum(one is not other for one, other in self.links)

    def range_gap(self, joint: int) -> float:
        """How far the image of its range is from its partner's, as a share of the two together."""
        model, (image, sign) = self.body.model, self.partners[joint]
        if not (limited := model.jnt_limited[[joint, image]]).all():
            return float(limited.any())
        both = np.array([np.sort(sign * model.jnt_range[joint]), model.jnt_range[image]])
        return float(np.ptp(both, axis=0).max() / (np.ptp(both) or 1))

    def state(self, qpos: Floats, qvel: Floats) -> tuple[Floats, Floats]:
        """The image of MuJoCo's positions and velocities. Needs a body with all its joints."""
        model, positions, velocities = self.body.model, qpos.copy(), qvel.copy()
        for joint, (image, sign) in self.partners.items():
            p, image_p = model.jnt_qposadr[[joint, image]]
            v, image_v = model.jnt_dofadr[[joint, image]]
            if model.jnt_type[joint] >= SLIDE:
                positions[image_p], velocities[image_v] = sign * qpos[p], sign * qvel[v]
                continue
            ours, theirs = map(self.body.orientation, model.jnt_bodyid[[joint, image]])
            turn = -theirs.T @ self.plane.reflection @ ours  # of axes in the two links' frames
            rest: Any = np.eye(4)[[0, 0]]
            if model.jnt_type[joint] == FREE:
                positions[image_p : image_p + 3] = self.plane.image(qpos[p : p + 3])
                velocities[image_v : image_v + 3] = self.plane.reflection @ qvel[v : v + 3]
                p, image_p, v, image_v = p + 3, image_p + 3, v + 3, image_v + 3
                rest = model.qpos0[p : p + 4], model.qpos0[image_p : image_p + 4]
            local = _times(rest[0]).T @ qpos[p : p + 4]
            positions[image_p : image_p + 4] = _times(rest[1]) @ [local[0], *(turn @ local[1:])]
            velocities[image_v : image_v + 3] = turn @ qvel[v : v + 3]
        return positions, velocities


def mirrors(body: Body) -> Iterator[BodyMirror]:
    """At most one for each direction. It may leave every joint as it is, as in a planar body."""
    middle = body.data.xanchor[body.joints].mean(axis=0)
    for axis, direction in NORMALS.items():
        normal = body.frame @ direction / np.linalg.norm(direction)
        planes = [Plane(axis, normal, point) for point in (body.origin, middle)]
        base = body.links[0]
        found = [(plane, own) for plane in planes if (own := _match(body, plane, base, base))]
        if found:
            # The plane goes through the base, unless another fits clearly better.
            plane, match = min(found, key=lambda own: own[1].misfit + (own[0] is planes[1]))
            yield BodyMirror(body, plane, match.links)


def left_and_right(body: Body, across: str | None = None) -> list[BodyMirror]:
    """Those that move a joint. First the one that swaps most, and among equals that of y."""
    moving = [m for m in mirrors(body) if len(m.joints.moved) and across in (None, m.plane.axis)]
    # Ranges that were copied from left to right, and not mirrored, are for the audit to find.
    usual = [mirror for mirror in moving if mirror.plane.axis == (across or "y") and mirror.swapped]
    return sorted([*filter(_is_plausible, moving)] or usual, key=lambda mirror: -mirror.swapped)


def unpaired(body: Body, across: str | None = None) -> list[str]:
    """The joints with nothing at their image, in the plane through the base that pairs most."""
    found = []
    for axis in across or "yx":
        plane = Plane(axis, body.frame @ NORMALS[axis], body.origin)
        fits = np.array(
            [[_misfit(body, plane, a, b) is not None for b in body.links] for a in body.links]
        )
        paired = fits.any(axis=1)
        alone = [joint for link in np.flatnonzero(~paired) for joint in body.links[link].joints]
        found.append((-(paired & ~fits.diagonal()).sum(), len(alone), alone))
    return [*map(body.joint_name, min(found)[-1])]


def _match(body: Body, plane: Plane, one: Link, other: Link) -> Match | None:
    if len(one.children) != len(other.children):
        return None
    if (misfit := _misfit(body, plane, one, other)) is None:
        return None
    candidates = [
        own
        for (first, ours), (second, theirs) in product(
            *map(enumerate, (one.children, other.children))
        )
        if (one is not other or first <= second) and (own := _match(body, plane, ours, theirs))
    ]
    links, left = [(one, other)], {*one.children, *other.children}
    for own in sorted(candidates, key=lambda own: own.misfit):
        if left >= set(own.links[0]):
            left -= set(own.links[0])
            misfit, links = misfit + own.misfit, links + own.links
    unlike = abs(one.mass - other.mass) / (max(one.mass, other.mass) or 1)
    return None if left else Match(misfit + (STAYING if one is other else unlike), links)


def _misfit(body: Body, plane: Plane, one: Link, other: Link) -> float | None:
    kinds, anchors, axes = body.model.jnt_type, body.data.xanchor, body.data.xaxis
    if kinds[one.joints].tolist() != kinds[other.joints].tolist():
        return None
    misfits = []
    for joint, image in _joint_pairs(body, plane, one, other):
        shift, distance = joint_shift(body, plane, joint, image), 0.0
        if kinds[joint] == HINGE or one.children:  # a loose object may lie anywhere
            places = (anchors[joint], anchors[image]), (one.centre, other.centre)
            distance = min(float(np.linalg.norm(plane.image(a) - b)) for a, b in places)
        cosine = abs(_axis_image(body, plane, joint) @ axes[image]) if kinds[joint] >= SLIDE else 1
        tilt = np.arccos(min(cosine, 1))
        misfits += [shift / MAX_SHIFT, distance / body.size / MAX_DISTANCE, tilt / MAX_TILT]
    return sum(misfits) if max(misfits, default=0) <= 1 else None


def joint_shift(body: Body, plane: Plane, joint: int, image: int) -> float:
    """From a joint's image to its partner. A hinge is the same anywhere along its axis."""
    kind, axis = body.model.jnt_type[joint], body.data.xaxis[image]
    gap = plane.image(body.data.xanchor[joint]) - body.data.xanchor[image]
    across = {HINGE: gap - gap @ axis * axis, BALL: gap}.get(kind, 0.0)
    return float(np.linalg.norm(across)) / body.size


def _joint_pairs(body: Body, plane: Plane, one: Link, other: Link) -> Iterator[tuple[int, int]]:
    """The order of a link's hinges matters, and that of its slides does not."""
    slides = [joint for joint in other.joints if body.model.jnt_type[joint] == SLIDE]
    for joint, image in zip(one.joints, other.joints, strict=True):
        if body.model.jnt_type[joint] == SLIDE:
            along = np.abs(body.data.xaxis[slides] @ _axis_image(body, plane, joint))
            image = slides.pop(along.argmax())
        yield joint, image


def _axis_image(body: Body, plane: Plane, joint: int) -> Floats:
    """A mirror reverses the sense of a turn."""
    sense = -1 if body.model.jnt_type[joint] == HINGE else 1
    return np.asarray(sense * plane.reflection @ body.data.xaxis[joint])


def _is_plausible(mirror: BodyMirror) -> bool:
    """The joints of a straight leg are their own images from front to back, but the leg is not.

    Its knee bends one way, and its foot sticks out. Only where limbs pair up are a few such
    differences taken for mistakes in the file, and left to the audit.
    """
    body, plane = mirror.body, mirror.plane
    limited = [
        joint
        for joint, partner in mirror.partners.items()
        if partner != (joint, 1) and body.model.jnt_limited[joint]
    ]
    bent_otherwise = sum(mirror.range_gap(joint) > OTHER_RANGE for joint in limited)
    if abs(plane.normal[2]) > 0.5 and 3 * mirror.swapped < len(body.links):
        return False  # up and down, unless most limbs pair up, as in a file whose y is upwards
    if mirror.swapped:
        return bent_otherwise <= len(limited) / 3
    centres = np.array([link.centre for link in body.links[1:]])
    off_plane = np.abs((centres - plane.point) @ plane.normal).max() / body.size
    return not bent_otherwise and off_plane <= MAX_SHIFT


def _times(quaternion: Floats) -> Floats:
    """The matrix that multiplies by it from the left."""
    w, x, y, z = quaternion
    return np.array([[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]])
