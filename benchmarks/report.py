"""The report on many sources, against plain matplotlib with a panel for each source and relation.

python benchmarks/report.py [SOURCES]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import symprobe

UNITS = 24


def outcome_of(count):
    """Each source has a layer of noise, and one that also holds a code for some relation."""
    task, rng = symprobe.load_task("room"), np.random.default_rng(0)
    states, relations = task.space.states, list(task.space.relations.values())
    sources = []
    for number in range(count):
        classes = np.unique(relations[number % len(relations)], return_inverse=True)[1]
        code = rng.normal(size=(classes.max() + 1, UNITS))[classes]
        first, second = rng.normal(size=(2, len(states), UNITS))
        layers = {"fc1": first, "fc2": second + rng.uniform(0, 2) * code}
        sources.append(symprobe.Representation(states, layers, source=f"agent-{number}"))
    return symprobe.probe(*sources, task=task)


def plain_figure(outcome, folder):
    """One of the report's four figures: the effects, as SVG and PDF."""
    summary = outcome.summary
    rows, columns = summary.source.nunique(), summary.relation.nunique()
    figure = Figure(figsize=(3 * columns, 2 * rows), layout="constrained")
    groups = summary.groupby(["source", "relation"], sort=False)
    for axes, (title, own) in zip(figure.subplots(rows, columns).flat, groups, strict=True):
        axes.errorbar(own.layer, own.effect, own.high - own.effect, fmt="s")
        axes.set_title(": ".join(title))
    for suffix in "svg", "pdf":
        figure.savefig(folder / f"effects.{suffix}")


def whole_report(outcome, folder):
    outcome.save(folder)
    return repr(outcome)


def main(count=50):
    outcome = outcome_of(int(count))
    for draw in whole_report, plain_figure:
        with tempfile.TemporaryDirectory() as folder:
            start = time.process_time()
            draw(outcome, Path(folder))
            print(f"{count} sources, {draw.__name__}: {time.process_time() - start:.1f} s of CPU")


if __name__ == "__main__":
    main(*sys.argv[1:])
