"""One look for every figure, in colours that colour-blind readers can tell apart."""

from typing import Any

from matplotlib.figure import Figure

# Okabe and Ito's palette.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
GREY = "#8A8A8A"
RELATION_COLOURS = {
    "policy": PALETTE[0],
    "mdp": PALETTE[1],
    "value": PALETTE[2],
    "depth": PALETTE[3],
}
VERDICT_COLOURS = {
    "encoded": "#8FD3BD",
    "confounded": "#F5D08A",
    "absent": "#F2F2F2",
    "inconclusive": "#C9E4F6",
    "uncontrolled": "#E8C5D9",
    "unreliable": "#D9D9D9",
    "unidentifiable": "#FFFFFF",
}
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "image.interpolation": "none",
    "svg.fonttype": "none",
    "svg.hashsalt": "symprobe",
    "pdf.fonttype": 42,
    "text.parse_math": False,  # a layer may be called $x_$
}


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def relation_colour(relation: str, index: int = 0) -> str:
    return RELATION_COLOURS.get(relation, PALETTE[4 + index % 4])


def panels(
    rows: int, columns: int, width: float = 3.0, height: float = 2.4, **shared: Any
) -> tuple[Figure, Any]:
    """A figure and its rows × columns array of axes, each about `width` × `height` inches."""
    figure = Figure(figsize=(columns * width + 0.5, rows * height + 0.5), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **shared)


def legend_above(figure: Figure) -> None:
    """One legend for all panels."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    if entries:
        columns = min(len(entries), 5)
        figure.legend(
            list(entries.values()), list(entries), loc="outside upper center", ncols=columns
        )
