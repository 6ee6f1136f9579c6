"""The report of the quotient study."""

import pandas as pd

from symprobe.report.maps import Map
from symprobe.report.page import Chart, Page, Plot, Results, Section
from symprobe.report.training import learning_curves


def page(results: Results) -> Page:
    facts, settings = results.facts, results.facts["settings"]
    name, training = results.training.task.iloc[0], results.training
    curves = [
        Plot(title, learning_curves, training, ("episodes", column), ["base", "quotient"])
        for title, column in (("Optimal actions", "optimal_share"), ("Return", "return"))
    ]
    if "place" in results.arrays:
        curves.append(Plot("Equivalent states", Map(results.arrays).by_class))
    example = [
        Plot("Four states", Map(results.arrays, "example/").by_class),
        Plot("Three classes", Map(results.arrays, "example quotient/").by_class),
    ]
    return Page(
        "Is the quotient easier to learn?",
        [_answer(results.speed.set_index("condition"))],
        [
            Section(
                "Learning curves",
                "Tabular Q-learning on the task itself (base) and on its quotient, whose policy is "
                "lifted to the task. Lines are means over seeds, with 95% bands. On the map, "
                "equivalent states share a colour.",
                Chart("curves", curves, (2.4, 2.3)),
            ),
            Section(
                "A reduction",
                "Reflecting the 2×2 world in its diagonal swaps two states, and swaps up with "
                "right and down with left. The quotient merges them. Numbers are classes.",
                Chart("example", example, (1.8, 1.6)),
            ),
        ],
        f"Tabular Q-learning started from zero, with step size {settings['learning_rate']}, ε = "
        f"{settings['epsilon']} and ties broken at random, for {settings['episodes']:,} episodes "
        f"of at most {settings['time_limit']} steps from random states. The quotient is that of "
        "the coarsest MDP homomorphism. Intervals are 95% percentile bootstraps over the seeds "
        "that reached the criterion.",
        results.speed[["condition", "seeds", "solved", "steps", "low", "high"]],
        [f"The {facts['states']:,} states of {name} reduce to {facts['classes']:,} classes."],
        ["equivalent states", "quotient"],
    )


def _answer(speed: pd.DataFrame) -> str:
    """Steps are averaged over the seeds that solved the task, so all must have."""
    if len(speed) < 2:
        return "There is nothing to compare yet."
    base, quotient = speed.loc["base"], speed.loc["quotient"]
    if (speed.solved < speed.seeds).any() or speed.seeds.min() < 2:
        return (
            f"In the time given, Q-learning solved the task in {quotient.solved:.0f} of "
            f"{quotient.seeds:.0f} seeds with equivalent states merged, and in {base.solved:.0f} "
            f"of {base.seeds:.0f} without."
        )
    if quotient.high < base.low or base.high < quotient.low:
        return (
            f"{'Yes' if quotient.steps < base.steps else 'No'}. With equivalent states merged, "
            f"Q-learning needs {quotient.steps / base.steps:.0%} as many steps to solve the task."
        )
    return (
        "These runs do not show whether merging equivalent states speeds up Q-learning: it needs "
        f"from {quotient.low / base.high:.0%} to {quotient.high / base.low:.0%} as many steps."
    )
