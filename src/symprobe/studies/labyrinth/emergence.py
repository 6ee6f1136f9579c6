"""Whether a learner's symmetry comes before its performance (the paper's Figure 8)."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from symprobe.report.page import Section
from symprobe.report.style import GREY, legend_above, panels, relation_colour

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
            f"In {source}, {relation} similarity is halfway before performance peaks in {peak} of "
            f"{len(own)} seeds, and before performance is halfway in {half}."
        )
    text = (
        f"The paper's measure in {layer}, less its baseline, beside competence. Any rising curve "
        "is halfway before another one peaks, so the fair test compares halfway with halfway. "
        f"Steps are interpolated between checkpoints. {' '.join(sentences)}"
    )
    return Section("Emergence", text, "emergence", partial(_draw, rows), pd.concat(timings))


def _draw(rows: pd.DataFrame) -> Figure:
    sources = rows.groupby("source", sort=False)
    figure, (axes,) = panels(1, len(sources), 4.2, 2.8, sharey=True)
    for panel, (source, runs) in zip(axes, sources, strict=True):
        for (relation, _), run in runs.groupby(["relation", "replicate"]):
            panel.plot(
                run.step, run.excess, ".-", color=relation_colour(relation), lw=1, label=relation
            )
        for _, run in runs.drop_duplicates(["replicate", "step"]).groupby("replicate"):
            panel.plot(run.step, run.optimal_share, "--", color=GREY, lw=1, label="optimal actions")
        panel.set_xscale("symlog", linthresh=max(runs.step.max() / 100, 1))
        panel.xaxis.set_major_formatter(EngFormatter())
        panel.set(title=source, xlabel="environment steps", xlim=(0, None))
    axes[0].set_ylabel("similarity, or share")
    legend_above(figure)
    return figure
