"""The rates of each verdict on the battery of simulated codes.

python benchmarks/battery.py [--draws N] [--csv FILE] [TASK ...]
"""

import argparse

import numpy as np
import pandas as pd

import symprobe
from symprobe.analysis.battery.codes import backgrounds, planted_code, symmetric_codes
from symprobe.analysis.battery.simulation import Simulation
from symprobe.settings.analysis import AnalysisSettings
from symprobe.tasks.environments.environment import cartpole
from symprobe.tasks.states import read_states

UNITS, SAMPLED_STATES, EFFECTS = 128, 250, (0.2, 0.4)
SEED = 1_000  # the method was designed on the first few


def mirrored_grid(side=12):
    y, x = np.indices((side, side)).reshape(2, -1)
    mirror = np.minimum(x, side - 1 - x) * side + y
    return read_states(pd.DataFrame({"state": range(side**2), "x": x, "y": y, "mirror": mirror}))


def pendulum():
    return symprobe.Mirror(
        "Pendulum-v1", lambda seen: seen * [1, -1, -1], np.negative, SAMPLED_STATES
    ).space


BUILT_IN = ("room", "room-slippery", "four-rooms", "labyrinth", "labyrinth-small", "rosenberg")
TASKS = {
    **{name: lambda name=name: symprobe.load_task(name).space for name in BUILT_IN},
    "12×12 states table": mirrored_grid,
    "Pendulum": pendulum,
    "CartPole": lambda: cartpole(SAMPLED_STATES).space,
}


def simulation_of(space, draws, **options):
    """The symmetry and the policy are tested, and corrected together."""
    relations = tuple(name for name in space.relations if name not in ("value", "depth"))
    settings = AnalysisSettings(relations=relations, seed=SEED, **options)
    return Simulation(space, settings, UNITS, draws=draws)


def task_rates(space, draws, **options):
    simulation, symmetry = simulation_of(space, draws, **options), space.tested[0]
    known = [*symmetric_codes(space, symmetry).values()]
    for background in backgrounds(simulation.decoys, symmetry):
        known += [planted_code(symmetry, effect, background) for effect in EFFECTS]
    positive = simulation.rates(known)
    decoys = simulation.rates(simulation.decoys.values())
    return pd.concat(
        [decoys[decoys.mark != "partly"], positive[positive.relation == symmetry.name]]
    )


def worst(rates):
    """For one task, the worst code of each kind."""
    blind, coarser, symmetric = (rates[rates.mark == m] for m in ("blind", "coarser", "symmetric"))
    row = {
        "blind: cases": len(blind),
        "encoded": blind.found.max(),
        "invariant": blind.invariant.max(),
        "covers 0": blind.covered.min(),
        "coarser": coarser.coarser[coarser.told_apart == 1].min(),
        "symmetric": np.minimum(symmetric.found, symmetric.invariant).min(),
    }
    for effect in EFFECTS:
        row[f"planted {effect}"] = rates.found[rates.decoy.str.contains(f"at {effect}")].min()
    return pd.Series(row)


def report(rates):
    print(rates.groupby("task", sort=False).apply(worst).round(2).to_string())
    blind = rates[rates.mark == "blind"]
    print(f"\nAll {len(blind)} blind cases: {blind.found.mean():.2%} encoded, ", end="")
    print(f"{blind.covered.mean():.1%} of intervals cover 0. Those that miss a target:")
    missed = blind[(blind.found > 0.05) | (blind.invariant > 0) | (blind.covered < 0.92)]
    columns = ["task", "decoy", "relation", "effect", "found", "invariant", "covered"]
    print(missed[columns].round(2).to_string(index=False) if len(missed) else "none")


def main(tasks, rates_of):
    parser = argparse.ArgumentParser()
    parser.add_argument("tasks", nargs="*", default=list(tasks))
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--csv", help="also save every code's rates")
    arguments = parser.parse_args()
    rates = pd.concat(
        rates_of(tasks[name](), arguments.draws).assign(task=name) for name in arguments.tasks
    )
    if arguments.csv:
        rates.to_csv(arguments.csv, index=False)
    report(rates)


if __name__ == "__main__":
    main(TASKS, task_rates)
