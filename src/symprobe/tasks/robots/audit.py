"""Where the two sides of a body differ, and where a user's map differs from its mirror."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from symprobe.support.arrays import Array, Floats
from symprobe.support.errors import SymprobeError
from symprobe.symmetry.files import Generators, vector_generators
from symprobe.symmetry.generator import Symmetry, unbounded
from symprobe.symmetry.group import Elements, Map
from symprobe.tasks.robots.body import FREE, SLIDE, Link
from symprobe.tasks.robots.mirror import BodyMirror, joint_shift

COLUMNS = ["joint", "other_joint", "quantity", "gap", "values"]
DIGITS = 4  # a smaller gap is the rounding of the file's numbers
NEGLIGIBLE = 1e-6  # of the body's mass: links that only carry a frame have a token mass
CONTACT = ("condim", "priority", "solref", "solimp", "margin")
Gap = tuple[str, float, str]


def asymmetries(mirror: BodyMirror) -> pd.DataFrame:
    """Largest first. A gap is a share of the larger value or, for places, of the body's size."""
    body, rows = mirror.body, []
    # Among equal gaps, those of heavy links come first.
    for one, other in sorted(mirror.links, key=lambda pair: -pair[0].mass):
        if one.parts:
            names = body.link_name(one), body.link_name(other)
            rows += [(*names, *gap) for gap in _link_gaps(mirror, one, other)]
        for joint in one.joints:
            names = body.joint_name(joint), body.joint_name(mirror.partners[joint][0])
            if body.model.jnt_type[joint] != FREE:
                rows += [(*names, *gap) for gap in _joint_gaps(mirror, joint)]
    table = pd.DataFrame(rows, columns=COLUMNS)
    table["gap"] = table.gap.astype(float).clip(upper=1).round(DIGITS)
    return table[table.gap > 0].sort_values(
        "gap", ascending=False, kind="stable", ignore_index=True
    )


def difference(row: Any) -> str:
    """A row of `asymmetries`, in words."""
    where = row.joint if row.joint == row.other_joint else f"{row.joint} and {row.other_joint}"
    return f"the {row.quantity} of {where}, by {100 * row.gap:.3g}%"


def skeleton(mirror: BodyMirror, table: pd.DataFrame) -> dict[str, Array]:
    """For `report.bodies`: each link's parent, joint and centre, and its largest gap.

    Places are in metres, across the mirror's plane and then along it, horizontally and upwards.
    """
    body, plane = mirror.body, mirror.plane
    upwards = np.eye(3)[2 if abs(plane.normal[2]) < 0.5 else 1]
    axes = np.array([plane.normal, np.cross(plane.normal, upwards), upwards]).T
    parents = {child: link for link in body.links for child in link.children}

    def place(link: Link) -> Floats:
        return np.asarray(body.data.xanchor[link.joints[0]] if link.joints else body.origin)

    def largest_gap(link: Link) -> float:
        names = [body.link_name(link), *map(body.joint_name, link.joints)]
        return max(table.gap[table.joint.isin(names) | table.other_joint.isin(names)], default=0)

    links = [link for link in body.links if link.parts]
    bones = np.array([[place(parents.get(own, own)), place(own), own.centre] for own in links])
    return {
        "bones": (bones - plane.point) @ axes,
        "gaps": np.array([*map(largest_gap, links)], float),
    }


def mistakes(claims: Generators, right: Symmetry) -> pd.DataFrame:
    """The coordinates of an image that the claim fills wrongly: with what, and what is right."""
    seen, actions = right.observation_names, right.action_names
    given = vector_generators(claims, len(seen) or None, unbounded(len(actions)))
    if len(given) != 1:
        raise SymprobeError(f"Give one map to compare with the mirror, not {len(given)}.")
    rows = list[tuple[object, ...]]()

    def compare(kind: str, names: Sequence[str], *maps: Map) -> None:
        entries = enumerate(zip(names, *(_sources(own, names) for own in maps), strict=True))
        rows.extend((kind, place, *entry) for place, entry in entries if entry[1] != entry[2])

    if seen:
        compare("observation", seen, given[0].map_observations, right.map_observations)
    compare("action", actions, given[0].map_actions, right.map_actions)
    return pd.DataFrame(rows, columns=["kind", "to", "name", "given", "right"])


def _sources(apply: Map, names: Sequence[str]) -> list[str]:
    """What each coordinate of an image holds, in words."""
    image = Elements.of([apply], np.array([[1, 0]]), (len(names),))
    return [
        f"{'−' if sign < 0 else ''}{names[source]} ({source}){f' {offset:+.3g}' if offset else ''}"
        for source, sign, offset in zip(
            image.source[1], image.sign[1], image.offset[1].round(4), strict=True
        )
    ]


def _link_gaps(mirror: BodyMirror, one: Link, other: Link) -> Iterator[Gap]:
    body, flip = mirror.body, mirror.plane.reflection
    least = NEGLIGIBLE * body.model.body_mass.sum()
    yield _compared("mass", one.mass, other.mass, least)
    if min(one.mass, other.mass) > least:
        yield _apart("centre", mirror, mirror.plane.image(one.centre), other.centre)
    if max(one.mass, other.mass) > least:
        gap = _gap(flip @ one.inertia @ flip, other.inertia, 1e-10)
        _, in_size, sizes = _compared(
            "", *(own.inertia.trace().round(9) / 3 for own in (one, other))
        )
        yield "inertia", gap, f"mean {sizes}" if in_size > gap / 4 else "in its axes or proportions"
    yield _compared(
        "gravcomp", *(body.model.body_gravcomp[own.parts].max() for own in (one, other))
    )
    yield from _geom_gaps(mirror, one, other)


def _geom_gaps(mirror: BodyMirror, one: Link, other: Link) -> Iterator[Gap]:
    """Each geom is compared with the one that is most like its image."""
    model, data, flip = mirror.body.model, mirror.body.data, mirror.plane.reflection
    ours, theirs = (
        np.flatnonzero(np.isin(model.geom_bodyid, own.parts)).tolist() for own in (one, other)
    )
    if len(ours) != len(theirs):
        yield _compared("geoms", len(ours), len(theirs))
        return

    def extent(geom: int) -> Floats:
        axes = data.geom_xmat[geom].reshape(3, 3)
        return np.asarray(axes * model.geom_aabb[geom, 3:] @ axes.T)

    def unlike(geom: int, image: int) -> Gap:
        place = mirror.plane.image(data.geom_xpos[geom])
        shape = _gap(flip @ extent(geom) @ flip, extent(image))
        differs = model.geom_type[geom] != model.geom_type[image]
        return max(
            _apart("geoms", mirror, place, data.geom_xpos[image]),
            ("geoms", max(shape, float(differs)), "in shape, size or direction"),
            key=lambda gap: gap[1],
        )

    pairs = [(geom, min(theirs, key=lambda image: unlike(geom, image)[1])) for geom in ours]
    frictions = [_compared("friction", *model.geom_friction[[*pair]]) for pair in pairs]
    # Which bits are set may rightly differ, as where each leg collides only with the other.
    solid = (model.geom_contype | model.geom_conaffinity).astype(bool).astype(int)
    settings = {"collides": solid} | {name: getattr(model, f"geom_{name}") for name in CONTACT}
    contacts = [_setting("contact", settings, [*pair]) for pair in pairs]
    for gaps in [unlike(*pair) for pair in pairs], frictions, contacts:
        yield from sorted(gaps, key=lambda gap: -gap[1])[:1]


def _joint_gaps(mirror: BodyMirror, joint: int) -> Iterator[Gap]:
    body, model, (image, sign) = mirror.body, mirror.body.model, mirror.partners[joint]
    both = [joint, image]
    dofs, shift = model.jnt_dofadr[both], joint_shift(body, mirror.plane, joint, image)
    yield "position", shift, f"{1000 * shift * body.size:.3g} mm apart"
    yield _compared("spring", *model.jnt_stiffness[both])
    yield _compared("damping", *model.dof_damping[dofs])
    yield _compared("armature", *model.dof_armature[dofs])
    yield _compared("frictionloss", *model.dof_frictionloss[dofs])
    yield _compared("effort", *np.abs(model.jnt_actfrcrange[both]).max(axis=1))
    if model.jnt_type[joint] < SLIDE:
        return
    ours, theirs = body.data.xaxis[both]
    tilt = float(np.linalg.norm(np.cross(mirror.plane.reflection @ ours, theirs)))
    yield "axis", tilt, f"{np.degrees(np.arcsin(tilt)):.2g}° apart"
    ranges = np.sort(sign * model.jnt_range[joint]), model.jnt_range[image]
    yield "range", mirror.range_gap(joint), " against ".join(map(_shown, ranges))
    if model.jnt_stiffness[both].all():
        rests = model.qpos_spring[model.jnt_qposadr[both]] * [sign, 1]
        yield _compared("springref", rests[0], rests[1], 1e-3)
    motors = [body.actuators(own) for own in both]
    yield _compared("actuators", len(motors[0]), len(motors[1]))
    for pair in map(list, zip(*motors, strict=False)):
        yield _compared("gear", *np.abs(model.actuator_gear[pair, 0]))
        gain, (_, kp, kv) = model.actuator_gainprm[:, 0], np.abs(model.actuator_biasprm.T[:3])
        lag = model.actuator_dynprm[:, 0] * (model.actuator_dyntype > 0)
        yield _setting("gain", {"gain": np.abs(gain), "kp": kp, "kv": kv, "dynprm": lag}, pair)
        on_force = sign * np.sign(model.actuator_gear[pair, 0].prod())
        for name, turn in ("ctrlrange", np.sign(gain[pair].prod())), ("forcerange", 1):
            ours, theirs = getattr(model, f"actuator_{name}")[pair]
            yield _compared(name, np.sort(on_force * turn * ours), theirs)


def _setting(quantity: str, settings: Mapping[str, Array], pair: list[int]) -> Gap:
    """The one of these that differs most."""
    gaps = (_compared(name, *values[pair]) for name, values in settings.items())
    name, gap, values = max(gaps, key=lambda own: own[1])
    return quantity, gap, f"{name} {values}"


def _compared(quantity: str, ours: Any, theirs: Any, least: float = 1e-12) -> Gap:
    return quantity, _gap(ours, theirs, least), f"{_shown(ours)} against {_shown(theirs)}"


def _apart(quantity: str, mirror: BodyMirror, image: Floats, place: Floats) -> Gap:
    distance = float(np.linalg.norm(image - place))
    return quantity, distance / mirror.body.size, f"{1000 * distance:.3g} mm apart"


def _gap(ours: Any, theirs: Any, least: float = 1e-12) -> float:
    larger = max(np.linalg.norm(ours), np.linalg.norm(theirs))
    return float(np.linalg.norm(ours - theirs) / larger) if larger > least else 0.0


def _shown(values: Array | float) -> str:
    return " ".join(f"{value:z.4g}" for value in np.ravel(values))
