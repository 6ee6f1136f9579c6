"""The report on a repair: what it did to the return, and whose the bias was."""

from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.verdict import BOUNDS
from symprobe.report.marks import down, estimates
from symprobe.report.page import Axes, Chart, Page, Results, Section, plots_by
from symprobe.report.parts.residuals import residuals_page
from symprobe.report.style import colour
from symprobe.tasks.environments.biases import POLICY, REMOVED, REPAIR

SMALLEST = 0.01  # of a coordinate's SD: a smaller bias is not worth a sentence
MAX_NAMED, MAX_DRAWN = 3, 5
METHODS = (
    "The policy π was replaced by the mean of g⁻¹·π(g·s) over all elements g of the group, each "
    "branch with its own memory. For discrete actions, the scores were averaged."
)
IN_PLAY = (
    " Policy, mirror image and repair played from the same starts. Intervals are 95%, from "
    "Student's t over episodes. A bias was named if it passed a Bonferroni correction over the "
    "coordinates."
)
UNCHECKED = (
    "It was not checked. Averaging ruins a gait that breaks the symmetry, such as one that always "
    "leads with the same leg, so try it in a simulator before you run it on hardware."
)
BIASES = (
    "Signed means of the observations that the mirror negates, and half the differences of those "
    "that it swaps (one side), with 95% intervals. "
    "All are 0 in even play. A bias of the policy changes sign "
    "in its mirror image, and goes with the repair. What remains is the body's or the world's, "
    "which includes commands and starts that favour one side."
)


def page(results: Results) -> Page:
    facts = results.facts
    others = "its mirror image" if facts["order"] == 2 else f"its {facts['order'] - 1} images"
    where = facts["file"] or "outcome.model in Python, and is not written to a file"
    title = f"The repair of {facts['model']}"
    answer = [f"{facts['model']} was averaged with {others}. The repair is {where}."]
    if states := facts.get("states"):
        widths = (f"{name} is {n} long, not {n // facts['order']}" for name, n in states.items())
        answer.append(
            "Code that calls it must change, as each branch has its own memory: the last axis of "
            f"{', and of '.join(widths)}. Start with zeros of that size, then feed it back."
        )
    if not results.tables:
        return Page(title, [*answer, UNCHECKED], [], METHODS)
    if "scores" not in results.tables:
        answer.append("It was not scored, as there was no task. Before the repair:")
        return Page(title, answer, [], METHODS) + residuals_page(results)
    scores, biases = results.scores.set_index("player"), results.biases
    change = scores.loc["change"]
    answer = [
        f"The repair takes the return in {facts['task']} from {scores.score[POLICY]:.4g} to "
        f"{scores.score[REPAIR]:.4g}, a change of {_interval(change.score, change)}.",
        *answer,
        _blame(biases, REMOVED, "The policy's bias, which the repair removes"),
        _blame(biases, REPAIR, "The body's or the world's bias, which remains"),
    ]
    chart = Chart("biases", plots_by(biases, ["generator"], "Generator {}", _dots), (3.2, 2.6))
    section = Section("How play leans", BIASES, chart, biases, folded=True)
    return Page(title, answer, [section], METHODS + IN_PLAY, results.scores)


def _blame(biases: pd.DataFrame, player: str, subject: str) -> str:
    own = biases[biases.player == player]
    own = own.assign(size=own["mean"].abs() / own.sd).sort_values("size", ascending=False)
    sure = own[(own.p * len(own) < BOUNDS.level) & (own["size"] > SMALLEST)]
    # What is negated concerns the whole body, as a rate of turn does, and so comes first.
    whole = sure.coordinate == sure.other
    sure = pd.concat([sure[whole].head(2), sure[~whole], sure[whole].iloc[2:]])
    named = [
        f"{_name(row)} {_interval(row.mean, row)}" for row in sure.head(MAX_NAMED).itertuples()
    ]
    rest = f"; and {len(sure) - MAX_NAMED} more in biases.csv" if len(sure) > MAX_NAMED else ""
    return f"{subject}: {'; '.join(named) or 'none stands out in these episodes'}{rest}."


def _name(row: Any) -> str:
    return str(row.name if row.coordinate == row.other else f"{row.name} (one side)")


def _interval(mean: float, row: Any) -> str:
    return f"{mean:+.3g} [{row.low:z.3g}, {row.high:z.3g}]"


def _dots(biases: pd.DataFrame, axes: Axes) -> None:
    """The negated and the swapped coordinates that lean most, in their own standard deviations."""
    biases = biases[biases.player != REMOVED]
    sizes = (biases["mean"].abs() / biases.sd).groupby(biases.coordinate).max()
    whole = sizes.index.isin(biases.coordinate[biases.coordinate == biases.other])
    parts = (sizes[own].nlargest(MAX_DRAWN) for own in (whole, ~whole))
    shown, players = pd.concat(parts).index, biases.player.unique()
    for number, player in enumerate(players):
        own = biases[biases.player == player].set_index("coordinate", drop=False).loc[shown]
        places = np.arange(len(own)) + 0.6 * ((number + 0.5) / len(players) - 0.5)
        scaled = (own[column] / own.sd for column in ("mean", "low", "high"))
        estimates(axes, places, *scaled, color=colour(number), label=player)
    down(axes, [*map(_name, own.itertuples())], "signed mean, in SDs")
