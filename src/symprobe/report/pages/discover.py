"""The report on a task's symmetry group."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from symprobe.report.maps import ALONE, MAP_SIZE, Map
from symprobe.report.marks import bare
from symprobe.report.page import Axes, Chart, Page, Plot, Results, Section
from symprobe.report.pages.body import audit_section
from symprobe.report.style import GREY, colour, ink
from symprobe.support.arrays import Array, Ints

MAX_SENTENCES, MAX_DESCRIPTION = 6, 160
FINITE_METHODS = (
    "A symmetry is a permutation of the states, with one permutation of the actions for all of "
    "them, that keeps every transition probability and expected reward. Generators were found by "
    "individualisation and refinement, and each was checked on every state and action. "
    "Permutations that move no non-terminal state were not counted."
)
VECTOR_METHODS = (
    "The search covered the signed permutations of the coordinates of observations and actions. "
    "Those that kept the first and second moments of the transitions were tested. Where the state "
    "could be set, the simulator was stepped from states across the observation space and from "
    "their images. Otherwise a model that was fitted to some episodes predicted the transitions "
    "of others and their images. Errors are shares of a typical step of random play."
)
TWINS = (
    "Mirrors were proposed by the joints of the MuJoCo model. Episodes from states of random play, "
    "and from states all over the joints' ranges, were played again with state and actions "
    "mirrored. The map of observations was read off from these twins, and tested on them. Errors "
    "are shares of a typical step of random play."
)
ARROWS, MAX_TICKS = 6, 18
SIGNS = {1: ("keeps its sign", 0, "-"), -1: ("is negated", 1, "--")}
ON_THE_MAP = (
    "In the first panel, states that the symmetries lead to one another share a colour. Then, for "
    "each generator, arrows lead from a few states to their images. The states that it leaves in "
    "place are dark grey."
)
WIRING = (
    "What each generator does to the coordinates of an observation and of an action. A line leads "
    "from each coordinate, above, to the place that it takes in the image, below. Coordinates that "
    "stay as they are have no line."
)


def page(results: Results) -> Page:
    facts, symmetries, tests = results.facts, results.symmetries, results.tests
    finite, accepted = facts["finite"], tests.generator != ""
    shown = tests[accepted] if facts["searched"] else tests
    details = [_sentence(row, finite) for row in shown.head(MAX_SENTENCES).itertuples()]
    if facts["searched"] and not accepted.any() and len(tests):
        details.append(f"The nearest miss: {_sentence(next(tests.itertuples()), finite)}")
    sections = [_generators(symmetries, results.arrays), audit_section(results)]
    if accepted.any():
        text = (
            "What each generator does, and how well it holds. symmetries.csv has them in full, and "
            "--generators takes that file."
        )
        sections.append(Section("Their tests", text, table=tests[accepted].drop(columns="reason")))
    if not accepted.all():
        text = f"{facts['rejected']:,} in all. These failed their test, or it could not judge them."
        failed = tests[~accepted].drop(columns="generator")
        sections.append(Section("Maps that were turned down", text, table=failed))
    methods = FINITE_METHODS if finite else TWINS if "bones" in results.arrays else VECTOR_METHODS
    return Page(
        f"The symmetry group of {facts['task']}",
        [_headline(facts, list(tests.holds[accepted]))],
        sections,
        methods,
        details=details,
        terms=["symmetry", "group", "generator"],
    )


def _headline(facts: Mapping[str, Any], holds: list[str]) -> str:
    task, order = facts["task"], facts["order"]
    if holds:
        size = f", with {order:,} elements" if order and "order" not in facts["group"] else ""
        least = "" if facts["complete"] else "at least "
        verb = "the group is" if facts["searched"] else "the maps that hold make the group"
        finding = "is symmetric" if set(holds) == {"exactly"} else "looks symmetric in these data"
        finding = "is nearly symmetric" if "approximately" in holds else finding
        return f"{task} {finding}: {verb} {least}{facts['group']}{size}."
    if not facts["searched"]:
        return f"{task}: none of the given maps was shown to be a symmetry."
    if not facts["complete"]:
        return f"{task}: the data cannot tell whether there is a symmetry."
    if facts["finite"]:
        return f"{task} has no symmetry that permutes the actions alike in every state."
    return f"No symmetry of {task} was found among the maps that swap and negate coordinates."


def _sentence(row: Any, finite: bool) -> str:
    states = row.states if len(row.states) <= MAX_DESCRIPTION else "see the report"
    maps = f"{'States' if finite else 'Observation'}: {states}. Action: {row.actions}."
    error = f"{row.error:.2g}" if finite else f"{row.error:.1%} of a typical step"
    tested = f"{row.transitions:,} {'states and actions' if finite else 'transitions'}"
    verdict = {
        "exactly": f"It holds exactly in {tested}.",
        "approximately": f"It holds approximately in {tested}"
        + (f". {row.reason}" if row.reason else f", with an error of up to {error}."),
        "statistically": f"It holds statistically in {tested}, with an error under {error}.",
        "no": f"It does not hold. {row.reason}",
        "undecided": f"The data cannot tell whether it holds. {row.reason}",
    }[row.holds]
    return f"Generator {row.generator}. {maps} {verdict}" if row.generator else f"{maps} {verdict}"


def _generators(symmetries: pd.DataFrame, arrays: Mapping[str, Array]) -> Section | None:
    """Each as a picture: arrows on a task's map, or lines between coordinates."""
    if "images" in arrays:
        task, images = Map(arrays), enumerate(arrays["images"], 1)
        plots = [Plot(f"Generator {number}", _arrows, task, image) for number, image in images]
        plots.insert(0, Plot("Orbits", task.by_class))
        text, chart = ON_THE_MAP, Chart("generators", plots, MAP_SIZE)
    elif (symmetries.kind == "observation").any():
        text, chart = WIRING, _wiring(symmetries)
    else:
        return None
    return Section("The generators", text, chart, terms=["generator"])


def _arrows(task: Map, image: Ints, axes: Axes) -> None:
    moved = image != np.arange(len(image))
    task.paint(axes, [ALONE if own else GREY for own in moved])
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(moved))[:ARROWS]
    for number, state in enumerate(chosen):
        style = {"arrowstyle": "-|>", "color": colour(number), "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", task.place[image[state]], task.place[state], arrowprops=style)
        axes.plot(*task.place[state], "o", color=colour(number), zorder=4)


def _wiring(symmetries: pd.DataFrame) -> Chart:
    moves = symmetries.astype({"from": int, "to": int})
    spans = {}
    for kind in "observation", "action":
        ends = moves[moves.kind == kind][["from", "to"]].to_numpy()
        spans[kind] = range(ends.min(initial=0), ends.max(initial=0) + 1)
    plots = [
        Plot(f"Generator {number}: {kind}", _wires, own[own.kind == kind], span)
        for number, own in moves.groupby("generator", sort=False)
        for kind, span in spans.items()
    ]
    width = float(np.clip(0.2 * len(spans["observation"]), 2.2, 3.7))
    return Chart("generators", plots, (width, 1.1), columns=2)


def _wires(moves: pd.DataFrame, span: range, axes: Axes) -> None:
    for origin, to, sign in moves[["from", "to", "sign"]].to_numpy():
        label, shade, dashes = SIGNS[sign]
        axes.plot([origin, to], [1, 0], dashes, color=colour(shade), label=label)
    axes.plot([*span, *span], np.repeat([0, 1], len(span)), ".", color=ink())
    axes.set(xlim=(span[0] - 0.7, span[-1] + 0.7), yticks=[], xlabel="coordinate")
    axes.locator_params(axis="x", nbins=MAX_TICKS, integer=True, min_n_ticks=1)
    axes.tick_params(labelsize="small")
    bare(axes)
