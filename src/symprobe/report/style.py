"""The report's look, and colours that follow whichever matplotlib style is in force."""

from collections.abc import Iterable
from typing import Any

# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
GREY = "#8A8A8A"
RELATION_COLOURS = {"policy": 0, "mdp": 1, "value": 2, "depth": 3, "mirror": 4, "orbit": 4}
VERDICT_COLOURS = {
    "encoded": "#7CCBB1",
    "confounded": "#F5D08A",
    "absent": "#EDEDED",
    "inconclusive": "#C9E4F6",
    "uncontrolled": "#E8C5D9",
    "unreliable": "#C4C4C4",
    "unidentifiable": "#FFFFFF",
}
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": "medium",
    "axes.titley": 1.0,  # or matplotlib measures every tick to place the title
    "axes.prop_cycle": f"cycler(color={PALETTE})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.markersize": 4,
    "image.interpolation": "none",
    "savefig.dpi": 150,
    "pdf.fonttype": 42,  # slower to write than Type 3, which many journals refuse
    "svg.fonttype": "none",
    "svg.hashsalt": "symprobe",
}


def colour(index: int) -> Any:
    """From the style's cycle of colours, and from our own where that runs out."""
    from matplotlib import rcParams

    cycle = rcParams["axes.prop_cycle"].by_key().get("color", ())
    return cycle[index] if index < len(cycle) else PALETTE[index % len(PALETTE)]


def colour_map(name: str | None = None) -> Any:
    """By default, that of the style."""
    from matplotlib import colormaps, rcParams

    return colormaps[name or rcParams["image.cmap"]]


def colours_for(names: Iterable[str], many: str = "viridis") -> dict[str, Any]:
    """Those of the cycle or, if they are too few, steps along the colour map `many`."""
    names = list(names)
    if len(names) < len(PALETTE):
        return {name: colour(number) for number, name in enumerate(names)}
    return {name: colour_map(many)(number / len(names)) for number, name in enumerate(names)}


def ink() -> Any:
    """The colour of text, which is white in a dark style."""
    from matplotlib import rcParams

    return rcParams["text.color"]


def relation_colour(relation: str) -> Any:
    """A task's relations have the same colours everywhere."""
    return colour(RELATION_COLOURS.get(relation, 4))


def relation_colours(relations: Iterable[str]) -> dict[str, Any]:
    """Different colours for relations that are drawn together."""
    indices = {name: RELATION_COLOURS.get(name) for name in relations}
    free = (index for index in range(2 * len(indices)) if index not in indices.values())
    return {name: colour(next(free) if index is None else index) for name, index in indices.items()}
