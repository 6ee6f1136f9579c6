"""The report of the quotient study."""

from functools import partial

from matplotlib.figure import Figure

from symprobe.report.maps import Map
from symprobe.report.page import Page, Section
from symprobe.report.style import colour, legend_above, panels
from symprobe.report.training import band
from symprobe.runs.outcome import Outcome
from symprobe.settings.training import SOLVED


def page(outcome: Outcome) -> Page:
    facts, settings = outcome.facts, outcome.facts["settings"]
    name = outcome.tables["training"].task.iloc[0]
    answer = [f"The {facts['states']:,} states of {name} reduce to {facts['classes']:,} classes."]
    for row in outcome.tables["speed"].itertuples():
        cost = f", after a mean of {row.steps:,.0f} steps [{row.low:,.0f}, {row.high:,.0f}]"
        answer.append(
            f"On the {row.condition} MDP, Q-learning acts optimally in {SOLVED:.0%} of states in "
            f"{row.solved} of {row.seeds} seeds{cost if row.solved > 1 else ''}."
        )
    return Page(
        "Is the quotient easier to learn?",
        answer,
        [
            Section(
                "Learning curves",
                "Means over seeds, with 95% bands. The quotient's policy is lifted to the task.",
                "curves",
                partial(_curves, outcome),
            ),
            Section(
                "A reduction",
                "Reflecting the 2×2 world in its diagonal swaps two states, and swaps up with "
                "right and down with left. The quotient merges them. Numbers are classes.",
                "example",
                partial(_example, outcome),
            ),
        ],
        f"Tabular Q-learning started from zero, with step size {settings['learning_rate']}, ε = "
        f"{settings['epsilon']} and ties broken at random, for {settings['episodes']:,} episodes "
        f"of at most {settings['time_limit']} steps from random states. The quotient is that of "
        "the coarsest MDP homomorphism. Intervals are 95% percentile bootstraps over the seeds "
        "that reached the criterion.",
    )


def _curves(outcome: Outcome) -> Figure:
    figure, (axes,) = panels(1, 2 + ("place" in outcome.arrays), 3.2, 2.9)
    for number, (condition, runs) in enumerate(outcome.tables["training"].groupby("condition")):
        for panel, y in zip(axes, ("optimal_share", "return"), strict=False):
            band(panel, runs, "episodes", y, colour(number), condition)
            panel.set(xlabel="episodes", ylabel=y.replace("_share", " actions"))
    if "place" in outcome.arrays:
        Map(outcome.arrays).by_class(axes[2])
    legend_above(figure)
    return figure


def _example(outcome: Outcome) -> Figure:
    figure, ((left, right),) = panels(1, 2, 2.4, 2.0)
    Map(outcome.arrays, "example/").by_class(left, "Four states")
    Map(outcome.arrays, "example quotient/").by_class(right, "Three classes")
    return figure
