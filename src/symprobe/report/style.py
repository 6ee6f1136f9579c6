"""The report's look, and colours that follow whichever matplotlib style is in force."""

from typing import Any

import matplotlib
from matplotlib.colors import to_hex
from matplotlib.rcsetup import cycler

# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
GREY = "#8A8A8A"
RELATION_COLOURS = {"policy": 0, "mdp": 1, "value": 2, "depth": 3, "mirror": 4, "orbit": 4}
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": "medium",
    "axes.titley": 1.0,  # or matplotlib measures every tick to place the title
    "axes.prop_cycle": cycler(color=PALETTE),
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


def colour(index: int) -> str:
    """From the style's cycle of colours, and from our own where that runs out."""
    cycle = matplotlib.rcParams["axes.prop_cycle"].by_key().get("color", ())
    return to_hex(cycle[index]) if index < len(cycle) else PALETTE[index % len(PALETTE)]


def ink() -> str:
    """The colour of text, which is white in a dark style."""
    return to_hex(matplotlib.rcParams["text.color"])


def relation_colour(relation: str, index: int = 0) -> str:
    """A task's relations have the same colours everywhere. `index` tells others apart."""
    return colour(RELATION_COLOURS.get(relation, 4 + index))


def relation_colours(relations: list[str]) -> dict[str, str]:
    """Different colours for relations that are drawn together."""
    taken = {RELATION_COLOURS[name] for name in relations if name in RELATION_COLOURS}
    free = (index for index in range(len(relations) + len(taken)) if index not in taken)
    return {
        name: colour(RELATION_COLOURS[name] if name in RELATION_COLOURS else next(free))
        for name in relations
    }
