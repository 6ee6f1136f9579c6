"""Whether a learner's symmetry comes before its performance (the paper's Figure 8)."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from symprobe.report.page import Chart, Plot, Section
from symprobe.report.style import GREY, relation_colour

RELATIONS = ("mdp", "policy")
LEAST_RISE = 0.1


def crossing(steps: pd.Series, values: pd.Series, share: float) -> float:
    """The step from which on a curve stays past this share of its way from first to last value.

    >>> crossing(pd.Series([0, 10, 20, 30]), pd.Series([0, 0.9, 0.0, 1.0]), 0.5)
    25.0
    """
    x, y = steps.to_numpy(float), values.to_numpy(float)
    if not y[-1] - y[0] >= LEAST_RISE:
        return np.nan
    level = y[0] + share * (y[-1] - y[0])
    last = np.flatnonzero(y < level)[-1]
    return float(np.interp(level, y[last : last + 2], x[last : last + 2]))


def emergence_section(findings: pd.DataFrame, layer: str) -> Section:
    rows = findings[(findings.layer == layer) & (findings.measure == findings.measure.iloc[0])]
    rows = rows[rows.relation.isin(RELATIONS)].assign(excess=rows.similarity - rows.baseline)
    timings, sentences = [], []
    for source, runs in rows.groupby("source", sort=False):
        relation = (
            runs[runs.stage == "trained"].groupby("relation").excess.mean().fillna(0).idxmax()
        )
        own = pd.DataFrame(
            {
                "source": source,
                "seed": seed,
                "relation": relation,
                "symmetry halfway": crossing(run.step, run.excess, 0.5),
                "performance halfway": crossing(run.step, run.optimal_share, 0.5),
                "performance at 95%": crossing(run.step, run.optimal_share, 0.95),
            }
            for seed, run in runs[runs.relation == relation].groupby("replicate")
        )
        timings.append(own)
        peak, half = (
            int((own["symmetry halfway"] < own[mark]).sum())
            for mark in ("performance at 95%", "performance halfway")
        )
        sentences.append(
            f"In {source}, {relation} similarity has made half its rise before performance has in "
            f"{half} of {len(own)} seeds, and before performance nears its peak in {peak}."
        )
    text = (
        "Does the symmetry come before good play? Each line is one seed: the similarity in "
        f"{layer} less its baseline, beside the share of optimal actions. Any rising curve is "
        "halfway before another one peaks, so the fair test compares halfway with halfway. The "
        f"table has those steps, interpolated between checkpoints. {' '.join(sentences)}"
    )
    plots = [
        Plot(source, partial(_draw, runs)) for source, runs in rows.groupby("source", sort=False)
    ]
    chart = Chart("emergence", plots, (3.3, 2.1), share_y=True)
    return Section("Emergence", text, chart, pd.concat(timings), folded=True)


def _draw(runs: pd.DataFrame, axes: Axes) -> None:
    for (relation, _), run in runs.groupby(["relation", "replicate"]):
        axes.plot(run.step, run.excess, ".-", color=relation_colour(relation), lw=1, label=relation)
    for _, run in runs.drop_duplicates(["replicate", "step"]).groupby("replicate"):
        axes.plot(run.step, run.optimal_share, "--", color=GREY, lw=1, label="optimal actions")
    axes.set_xscale("symlog", linthresh=max(runs.step.max() / 100, 1))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set(xlabel="environment steps", ylabel="similarity, or share", xlim=(0, None))
