"""False alarms, misses and errors of the effect, on simulated codes whose truth is known.

python benchmarks/battery.py [--draws N] [--csv FILE] [TASK ...]

The held-out tasks have codes of their own, on which the method was never designed.
"""

import argparse

import numpy as np
import pandas as pd
import torch
from battery_codes import FURTHER_TASKS, further_codes
from battery_held_out import HELD_OUT_TASKS, held_out_codes, held_out_symmetric_codes

import symprobe
from symprobe.analysis.relation import classes_of
from symprobe.analysis.simulation.battery import Simulation
from symprobe.analysis.simulation.codes import Code, symmetric_codes
from symprobe.analysis.simulation.draws import unit_power
from symprobe.analysis.verdict import BOUNDS
from symprobe.settings.analysis import AnalysisSettings
from symprobe.tasks.states import read_states

UNITS, SAMPLED_STATES, SHARES = 128, 250, (0.2, 0.5)
SEED = 1_000  # the method was designed on the first few


def mirrored_grid(side=12):
    y, x = np.indices((side, side)).reshape(2, -1)
    mirror = np.minimum(x, side - 1 - x) * side + y
    return read_states(pd.DataFrame({"state": range(side**2), "x": x, "y": y, "mirror": mirror}))


def mirrored(name, observations, actions):
    return lambda: symprobe.Mirror(name, observations, actions, SAMPLED_STATES).space


BUILT_IN = ("room", "room-slippery", "four-rooms", "labyrinth", "labyrinth-small", "rosenberg")
BUILT_IN_TASKS = {
    **{name: lambda name=name: symprobe.load_task(name).space for name in BUILT_IN},
    "12×12 states table": mirrored_grid,
    "Pendulum": mirrored("Pendulum-v1", lambda seen: seen * [1, -1, -1], np.negative),
    "CartPole": mirrored("CartPole-v1", np.negative, [1, 0]),
}
TASKS = BUILT_IN_TASKS | FURTHER_TASKS | HELD_OUT_TASKS


def trained_code(space, relation):
    """The last hidden layer of a network that learned each state's class from its coordinates."""
    inputs = torch.tensor(unit_power(space.place), dtype=torch.float32)
    classes = torch.tensor(classes_of(relation.labels))

    def draw(rng, units):
        torch.manual_seed(rng.integers(2**31))
        layers = torch.nn.Linear(inputs.shape[1], units), torch.nn.Linear(units, units)
        body = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU())
        network = torch.nn.Sequential(body, torch.nn.Linear(units, int(classes.max()) + 1))
        optimiser = torch.optim.Adam(network.parameters(), 0.01, weight_decay=1e-4)
        for _ in range(400):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(network(inputs), classes).backward()
            optimiser.step()
        return body(inputs).detach().numpy()

    return Code("trained on the classes", "trained", draw, (relation.name,))


def task_draws(space, draws, kinds=(), symmetric=symmetric_codes, **options):
    """The symmetry and the policy are tested, and corrected together."""
    relations = tuple(name for name in space.relations if name not in ("value", "depth"))
    settings = AnalysisSettings(relations=relations, seed=SEED, **options)
    simulation, symmetry = Simulation(space, settings, UNITS), space.tested[0]
    decoys = [*simulation.decoys.values(), *(Code(kind.__name__, "blind", kind) for kind in kinds)]
    blind = simulation.table(decoys, draws).query("mark != 'partly'").assign(kind="blind")
    known = [code for share in SHARES for code in symmetric(space, symmetry, share).values()]
    found = simulation.table(known, draws).assign(
        kind=lambda rows: "share " + rows.share.astype(str)
    )
    if len(space.states) <= 1_000:
        trained = simulation.table([trained_code(space, symmetry)], min(draws, 3))
        found = pd.concat([found, trained.assign(kind="trained")])
    return pd.concat([blind, found[found.relation == symmetry.name]])


def report(rows):
    rows = rows.assign(error=(rows.effect - rows.share).abs(), covered=rows.covered.astype(float))
    means = {name: (name, "mean") for name in ("found", "ruled_out", "effect", "error", "covered")}
    for title, own in ("All tasks", rows), ("Held out", rows[rows.task.isin(HELD_OUT_TASKS)]):
        table = own.groupby("kind").agg(draws=("found", "size"), **means)
        print(f"\n{title}:\n{table.round(3).to_string()}")
    print("\nFound, with other bounds on the interval's lower end:")
    passes = {b: (rows.p_adjusted < BOUNDS.level) & (rows.low > b) for b in (0, 0.02, 0.05, 0.1)}
    print(pd.DataFrame(passes).groupby(rows.kind.to_numpy()).mean().round(3).to_string())
    blind = rows[rows.kind == "blind"]
    print("\nThe blind cases and codes that pass most often, and the symmetric ones least:")
    for keys in ["task", "decoy", "relation"], ["decoy"], ["task"]:
        print(blind.groupby(keys).found.mean().nlargest(5).round(3).to_string())
    print(
        rows[rows.kind == "share 0.5"]
        .groupby("decoy")[["found", "effect"]]
        .mean()
        .nsmallest(4, "found")
        .round(2)
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--csv", help="also save every draw")
    arguments, tables = parser.parse_args(), []
    for name in arguments.tasks or TASKS:
        space, options = TASKS[name](), {}
        if name in FURTHER_TASKS:
            options = {"kinds": further_codes(space)}
        if name in HELD_OUT_TASKS:
            options = {"kinds": held_out_codes(space), "symmetric": held_out_symmetric_codes}
        tables.append(task_draws(space, arguments.draws, **options).assign(task=name))
    rows = pd.concat(tables, ignore_index=True)
    if arguments.csv:
        rows.to_csv(arguments.csv, index=False)
    report(rows)


if __name__ == "__main__":
    main()
