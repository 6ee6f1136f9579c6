"""How often decoys and planted codes are called encoded: 200 draws, alone and pooled over 3.

There is no correction for several tests, so these rates are upper bounds for real use.
"""

import pandas as pd

from symprobe import load_task
from symprobe.analysis.calibration import Simulation
from symprobe.analysis.decoys import decoys, planted
from symprobe.analysis.design import Design

TASKS, RELATIONS = ("labyrinth", "room", "room-slippery"), ("mdp", "policy")
DRAWS, REPLICATES, UNITS, EFFECT = 200, 3, 128, 0.2
BACKGROUNDS = ("noise with gain", "value + place fields")


def rates(name):
    space = load_task(name).space
    simulation = Simulation(Design(space, RELATIONS), UNITS, REPLICATES, DRAWS)
    scores = simulation.decoy_scores()
    rows = scores[~scores.holds_it].to_dict("records")
    for relation in RELATIONS:
        for background in BACKGROUNDS:
            draw = planted(space.relations[relation], EFFECT, decoys(space)[background])
            found = simulation.run(draw).loc[relation]
            rows.append({"decoy": f"planted in {background}", "relation": relation, **found})
    return pd.DataFrame(rows).assign(task=name)


def main():
    table = pd.concat(map(rates, TASKS))
    table["cell"] = table.found_alone.map("{:.1%}".format) + table.found.map(" / {:.1%}".format)
    wide = table.pivot_table("cell", "decoy", ["task", "relation"], "first", sort=False)
    print("alone / pooled\n" + wide.fillna("–").to_string())


if __name__ == "__main__":
    main()
