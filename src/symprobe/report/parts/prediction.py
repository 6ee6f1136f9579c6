"""What a value learner should show in a task, predicted from the exact solution."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from symprobe.report.page import Chart, Part, Plot, Section
from symprobe.report.style import relation_colours
from symprobe.runs.outcome import Outcome

TEXT = (
    "The last hidden layer of a value learner tends to take on the geometry of its outputs. This "
    "is each relation's similarity in the exact action values, so no training is needed. These "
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
    chart = Chart("prediction", [Plot("Predicted similarity", partial(_draw, wide))], (3.2, 2.0))
    terms = ["similarity", "advantage learning"]
    section = Section("What a value learner should show", TEXT, chart, shown, terms)
    return Part([answer], after=[section])


def _draw(wide: pd.DataFrame, axes: Axes) -> None:
    widening = 1 / (1 - wide.index)
    for relation, shade in relation_colours(list(wide)).items():
        axes.plot(widening, wide[relation], "o-", color=shade, label=relation)
    axes.set(xscale="log", xlabel="advantage learning, α", ylabel="similarity")
    axes.set_xticks(widening, [f"{alpha:g}" for alpha in wide.index])
    axes.minorticks_off()
