"""What a value learner should show in a task, predicted from the exact solution."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from symprobe.report.page import Part, Section
from symprobe.report.style import legend_above, panels, relation_colour
from symprobe.runs.outcome import Outcome

TEXT = (
    "The last hidden layer of a value learner tends to take on the geometry of its outputs. This "
    "is the paper's measure on the exact action values, so no training is needed. Advantage "
    "learning widens their gaps by 1 / (1 − α), and leaves the optimal policy as it is. These "
    "are similarities before any control. Where action values barely differ between states, as in "
    "a very small task, training hardly shapes the layer and the prediction is poor. The study "
    "geometry tests it by training."
)


def part(outcome: Outcome) -> Part:
    table = outcome.tables["prediction"]
    wide = table.pivot_table("predicted", "advantage_learning", "relation", sort=False)
    if wide.empty:
        return Part(["The exact action values are the same in every state, and predict nothing."])
    plain, widest = (
        ", ".join(f"{relation} {similarity:z.2f}" for relation, similarity in row.items())
        for row in (wide.iloc[0], wide.iloc[-1])
    )
    answer = (
        f"The exact action values predict these similarities for a value learner: {plain}. With "
        f"advantage learning at α = {wide.index[-1]:g}: {widest}."
    )
    shown = wide.round(2).reset_index(names="α")
    section = Section(
        "What a value learner should show", TEXT, "prediction", partial(_draw, wide), shown
    )
    return Part([answer], after=[section])


def _draw(wide: pd.DataFrame) -> Figure:
    figure, ((axes,),) = panels(1, 1, 4.6, 2.6)
    widening = 1 / (1 - wide.index)
    for index, relation in enumerate(wide):
        shade = relation_colour(relation, index)
        axes.plot(widening, wide[relation], "o-", color=shade, ms=4, label=relation)
    axes.set(xscale="log", xlabel="advantage learning, α", ylabel="predicted similarity")
    axes.set_xticks(widening, [f"{alpha:g}" for alpha in wide.index])
    axes.minorticks_off()
    legend_above(figure)
    return figure
