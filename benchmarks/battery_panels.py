"""The battery in panels against the same draws on all pairs, and in panels on far larger tasks.

python benchmarks/battery_panels.py [DRAWS [LARGE_DRAWS]]
"""

import sys

import numpy as np
import pandas as pd
from battery import EFFECTS, SEED, UNITS, mirrored_grid, task_rates, worst
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree

import symprobe
from symprobe.analysis.battery.codes import backgrounds, decoys, planted_code, symmetric_codes
from symprobe.analysis.measurer import Measurer
from symprobe.analysis.verdicts import judge
from symprobe.settings.analysis import AnalysisSettings
from symprobe.tasks.finite.builtin import room_map
from symprobe.tasks.finite.tree import tree_task

ALL_PAIRS = 1_000  # a panel size that leaves the smaller tasks undivided


def mirrored_maze(cells):
    """A random maze of this many cells a side, joined to its mirror image at the goal."""
    number = np.arange(cells**2).reshape(cells, cells)
    ends = np.hstack([[side[:-1].ravel(), side[1:].ravel()] for side in (number, number.T)])
    costs = sparse.csr_array(
        (np.random.default_rng(0).uniform(1, 2, ends.shape[1]), ends), (cells**2,) * 2
    )
    first, second = (np.divmod(end, cells) for end in minimum_spanning_tree(costs).nonzero())
    half = np.full((2 * cells - 1,) * 2, "#")
    half[::2, ::2] = half[first[0] + second[0], first[1] + second[1]] = "."
    rows = [f"{''.join(row)}{'#' if y else 'G'}{''.join(row[::-1])}" for y, row in enumerate(half)]
    return symprobe.load_task("\n".join(rows)).space


SMALLER = {
    "room": lambda: symprobe.load_task(room_map(25)).space,
    "mirrored maze": lambda: mirrored_maze(12),
    "states table": lambda: mirrored_grid(26),
}
LARGER = {
    "slippery room": lambda: symprobe.load_task(room_map(55), slip=0.1).space,
    "tree": lambda: tree_task(12).space,
    "mirrored maze": lambda: mirrored_maze(35),
    "states table": lambda: mirrored_grid(100),
    "room": lambda: symprobe.load_task(room_map(141)).space,
}


def paired(space, draws):
    dealt, whole = task_rates(space, draws), task_rates(space, draws, panel_size=ALL_PAIRS)
    keys = ["decoy", "relation"]
    gap = (dealt.set_index(keys).effect - whole.set_index(keys).effect).abs()
    table = pd.DataFrame({"panels": worst(dealt), "all pairs": worst(whole)}).T
    return table.assign(**{"mean gap in effect": gap.mean(), "largest": gap.max()})


def large(space, draws):
    """One draw of every code is one representation, so that a pass over the panels serves all."""
    symmetry, blind = space.tested[0], decoys(space)
    known = [*symmetric_codes(space, symmetry).values()]
    known += [planted_code(symmetry, e, b) for b in backgrounds(blind, symmetry) for e in EFFECTS]
    relations = tuple(name for name in space.relations if name not in ("value", "depth"))
    measure, rng = Measurer(AnalysisSettings(relations=relations)), np.random.default_rng(SEED)
    codes, rows = [*blind.values(), *known], []
    for _ in range(draws):
        layers = {code.name: code.draw(rng, UNITS).astype(np.float32) for code in codes}
        measured = measure(symprobe.Representation(space.states, layers), space)
        for code in codes:
            family = {(code.name, name): measured[code.name, name] for name in relations}
            for (_, name), judgement in judge(family).items():
                found = family[code.name, name]
                if code in known and name != symmetry.name:
                    continue
                low, high = found.estimate.interval() if found.estimate else (0, 0)
                rows.append(
                    {
                        "decoy": code.name,
                        "relation": name,
                        "mark": code.mark(space.relation(name)),
                        "found": judgement.verdict == "encoded",
                        "invariant": judgement.form == "invariant",
                        "coarser": judgement.form == "coarser",
                        "told_apart": not found.form.cannot_tell,
                        "covered": low <= 0 <= high,
                        "effect": found.estimate.effect if found.estimate else np.nan,
                    }
                )
    return pd.DataFrame(rows).groupby(["decoy", "relation", "mark"], as_index=False).mean()


def main(draws=10, large_draws=2):
    for name, load in SMALLER.items() if draws else ():
        space = load()
        print(
            f"{name}, {len(space.states):,} states\n{paired(space, draws).round(3).to_string()}",
            flush=True,
        )
    for name, load in LARGER.items() if large_draws else ():
        space = load()
        rates = large(space, large_draws)
        print(f"{name}, {len(space.states):,} states")
        print(worst(rates).to_frame().T.round(2).to_string())
        is_blind, is_symmetric = rates.mark == "blind", rates.mark == "symmetric"
        is_off = (rates.found + rates.invariant > 0) | (rates.covered < 1)
        missed = rates[(is_blind & is_off) | (is_symmetric & (rates.invariant < 1))]
        print(missed.round(2).to_string() if len(missed) else "No case is off.", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
