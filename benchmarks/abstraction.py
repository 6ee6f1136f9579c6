"""CCGP against decodanda's, on the same trials. It needs decodanda, which is under the GPL.

python benchmarks/abstraction.py SESSIONS.csv

The file has the columns unit, state and count, for states named OBJECT_POSITION. decodanda takes
variables of two values, so each design is two objects at the upper and the lower position. A
simulated design of three variables follows.
"""

import sys
import time
from itertools import pairwise, product

import numpy as np
import pandas as pd
from decodanda import Decodanda

import symprobe
from symprobe.analysis.geometry.measures import FurtherMeasures
from symprobe.analysis.join import Join
from symprobe.settings.analysis import AnalysisSettings
from symprobe.tasks.states import read_states


def timed(function):
    start = time.process_time()
    return function(), time.process_time() - start


def compare(rows, states):
    labels = states.set_index("state").loc[rows.index]
    data = {"raster": rows.to_numpy(), "trial": np.arange(len(rows))}
    data |= {name: own.to_numpy(str) for name, own in labels.items()}
    values = {name: list(own.unique()) for name, own in labels.items()}
    source, space = {"state": rows.index, "units": rows.to_numpy()}, read_states(states)
    found, whole = timed(
        lambda: symprobe.probe(source, states=states, conditions=True, measures=["ccgp"]).summary
    )
    join = Join(
        symprobe.Representation(rows.index, {"a": source["units"]}), space, AnalysisSettings()
    )
    seconds = timed(lambda: FurtherMeasures(space, join, 0)("ccgp", source["units"], list(values)))[
        1
    ]
    (theirs, nulls), their_seconds = timed(lambda: Decodanda(data, values).CCGP())
    for row in found.itertuples():
        peer = theirs[row.relation], np.mean(nulls[row.relation]), their_seconds
        yield row.relation, row.similarity, row.baseline, seconds, *peer, whole


def main(path):
    table = pd.read_csv(path)
    table["repeat"] = table.groupby(["unit", "state"]).cumcount()
    rows = table.pivot(index=["state", "repeat"], columns="unit", values="count").dropna()
    rows = rows.droplevel("repeat")
    states = pd.DataFrame({"state": rows.index.unique()})
    states[["object", "position"]] = states.state.str.split("_", expand=True)
    results = []
    for pair in pairwise(states.object.unique()):
        own = states[states.object.isin(pair) & (states.position != "middle")]
        results += compare(rows[rows.index.isin(own.state)], own)
    show(results)
    show(list(compare(*cube(np.random.default_rng(0)))))


def cube(rng, units=200, repeats=100):
    """Three variables of two values, coded ever more weakly, beside a pattern for each state."""
    bits = np.array(list(product((0, 1), repeat=3)))
    states = pd.DataFrame(bits.astype(str), columns=list("abc")).assign(state=list("stuvwxyz"))
    centres = bits * [0.3, 0.15, 0] @ rng.normal(size=(3, units)) + rng.normal(0, 0.1, (8, units))
    rows = np.tile(centres, (repeats, 1)) + rng.normal(size=(8 * repeats, units))
    return pd.DataFrame(rows + 5, np.tile(states.state, repeats)), states


def show(results):
    columns = ["ccgp", "null", "seconds"]
    found = pd.DataFrame(
        results, columns=["relation", *columns, *(f"their_{c}" for c in columns), "whole"]
    )
    gaps = found.ccgp - found.their_ccgp
    print(found.round(2).to_string())
    print(f"mean gap {gaps.mean():+.3f}, mean size {gaps.abs().mean():.3f}")
    ratios = [(found.their_seconds / found[own]).median() for own in ("seconds", "whole")]
    print("{:.0f} times as fast, and {:.1f} times with the verdict".format(*ratios))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1])
