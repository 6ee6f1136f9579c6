"""The report on a robot's body."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from symprobe.report.marks import GUIDE
from symprobe.report.page import Axes, Chart, Page, Plot, Results, Section
from symprobe.report.style import GREY, colour
from symprobe.report.wording import first_few, joined
from symprobe.support.arrays import Array
from symprobe.tasks.robots.audit import difference

METHODS = (
    "With every joint at 0, the body was reflected in planes along the axes of its base. Links "
    "were paired from the base outwards, where each joint's axis lay within 6° and 3% of the "
    "body's size of its partner's image. Names and meshes were not used, so a mass that MuJoCo "
    "would derive from a mesh was not compared. Parts that are fixed to each other were taken as "
    "one link. The analysis used symprobe."
)
JOINTS = (
    "The joints in the order of the actions. In the mirror image, a joint takes the position of "
    "the other joint, times the sign."
)
MAP = "The whole map. It is in symmetries.csv, which --generators and Augmenter take."
MISTAKES = "For each wrong coordinate of an image: what the given map puts there, and what should."
CLASSES = ((0.1, "differs by 10% or more", 1), (0.01, "differs by 1% to 10%", 4))
SKELETON = (
    "The body with every joint at 0. Lines join the joints, dots are the links' centres of mass, "
    "and the dashed line is the mirror. A gap is the difference between one side's image and the "
    "other side, as a share of the larger value, or for places of the body's size. A link goes by "
    "the name of the joint that carries it. One on the midline is compared with its own image."
)


def page(results: Results) -> Page:
    facts, joints, audit = results.facts, results.joints, results.asymmetries
    title = f"The mirror of {facts['task']}"
    order = [
        f"The order of the joints is that of {facts['order_from']}: {', '.join(joints.joint)}."
    ]
    if results.symmetries.empty:
        return Page(title, _no_mirror(facts), [], METHODS, details=order)
    pairs, negated = (joints.joint != joints.other_joint).sum() // 2, (joints.sign < 0).sum()
    answer = [
        f"{facts['task']} has a mirror across {facts['across']}. Of its {len(joints)} joints, "
        f"{2 * pairs} change places and {negated} change sign.",
        f"Its two sides differ most in {difference(audit.iloc[0])}."
        if len(audit)
        else "Its two sides are alike in all that was compared.",
    ]
    if seen := (results.symmetries.kind == "observation").sum():
        order.append(f"symmetries.csv maps {seen} values of an observation, and the actions.")
    else:
        order.append("symmetries.csv maps only the actions. For observations, give a --layout.")
    sections = [
        audit_section(results),
        Section("The joints", JOINTS, table=joints),
        Section("The map", MAP, table=results.symmetries.drop(columns="generator"), folded=True),
    ]
    if (mistakes := results.tables.get("mistakes")) is not None:
        answer = [*_verdict(mistakes, "actions and observations" if seen else "actions"), *answer]
        sections.insert(0, Section("Mistakes in the given map", MISTAKES, table=mistakes))
    return Page(title, answer, sections, METHODS, audit.head(5), order)


def _no_mirror(facts: Mapping[str, Any]) -> list[str]:
    across = f" across {facts['across']}" if facts["across"] else ""
    answer = [f"{facts['task']} has no mirror{across} that moves a joint, with all joints at 0."]
    if alone := facts["unpaired"]:
        answer.append(
            f"No joint lies at the image of {joined(alone)}. To hold those still, list the others "
            "with --joints."
        )
    return answer


def _verdict(mistakes: pd.DataFrame, compared: str) -> list[str]:
    if mistakes.empty:
        return [f"The given map of the {compared} is right in every entry."]
    entries = [
        f"In the image, {row.kind} {row.to}, {row.name}, should be {row.right}, not {row.given}."
        for row in mistakes.itertuples()
    ]
    count = "1 entry" if len(entries) == 1 else f"{len(entries)} entries"
    return [f"The given map is wrong in {count}.", *first_few(entries, "mistakes.csv")]


def audit_section(results: Results) -> Section | None:
    """A body's asymmetries, drawn on its skeleton."""
    if "bones" not in (arrays := results.arrays):
        return None
    plots = [
        Plot(view, _skeleton, arrays["bones"][..., [0, axis]], arrays["gaps"], label)
        for view, axis, label in (("Upright", 2, "height (m)"), ("From above", 1, "along (m)"))
    ]
    chart = Chart("body", plots, (2.6, 2.6))
    return Section("Where the sides differ", SKELETON, chart, results.asymmetries)


def _skeleton(bones: Array, gaps: Array, label: str, axes: Axes) -> None:
    axes.axvline(0, ls="--", **GUIDE)
    axes.plot(*bones.transpose(2, 1, 0), color=GREY, linewidth=1)
    left = np.ones(len(gaps), bool)
    for least, name, shade in CLASSES:
        if (own := left & (gaps >= least)).any():
            axes.plot(
                *bones[own, 2].T, "o", ms=6, color=colour(shade), label=name, zorder=3 + least
            )
            left &= ~own
    axes.plot(*bones[left, 2].T, "o", ms=3, color=colour(0), label="alike within 1%", zorder=3)
    axes.set(xlabel="across the mirror (m)", ylabel=label)
    axes.set_aspect("equal", "datalim")
