"""How the test behaves on simulated codes: false alarms on decoys, and power on planted ones."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from symprobe.analysis.decoys import Draw, decoys, holds, planted
from symprobe.analysis.design import Design
from symprobe.analysis.estimate import pool
from symprobe.analysis.geometry import Geometry
from symprobe.analysis.measures import measure
from symprobe.analysis.verdicts import ALPHA

EFFECTS = (0.03, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.8)
POWER = 0.8


@dataclass(frozen=True)
class Simulation:
    design: Design
    units: int = 100
    replicates: int = 1
    draws: int = 10
    seed: int = 0

    def run(self, draw: Draw) -> pd.DataFrame:
        """For each relation with pairs: mean similarity and effect, and how often it is found.

        `found` is for the pooled replicates, and `found_alone` for single ones.
        """
        rng, rows = np.random.default_rng(self.seed), []
        for _ in range(self.draws):
            codes = [Geometry(draw(rng, self.units)) for _ in range(self.replicates)]
            estimates = [self.design.estimate(code) for code in codes if code.n_units]
            for relation, (similarity, _) in measure("cosine", codes[0], self.design).items():
                own = [found[relation] for found in estimates if relation in found]
                test = (np.nan, False, 0.0)
                if own:
                    alone = sum(estimate.p_above() < ALPHA for estimate in own) / len(own)
                    pooled = pool(own)
                    test = pooled.effect, pooled.p_above() < ALPHA, alone
                rows.append((relation, similarity, *test))
        columns = ["relation", "similarity", "effect", "found", "found_alone"]
        return pd.DataFrame(rows, columns=columns).groupby("relation", sort=False).mean()

    def decoy_scores(self) -> pd.DataFrame:
        scores = {name: self.run(draw) for name, draw in decoys(self.design.space).items()}
        table = pd.concat(scores, names=["decoy"]).reset_index()
        return table.assign(holds_it=list(map(holds, table.decoy, table.relation)))

    def detectable(self, relation: str) -> float:
        """The smallest of EFFECTS that is found often enough when planted in noise."""
        space = self.design.space
        noise = decoys(space)["noise with gain"]
        if self.design.tests[relation].weights is None:
            return np.nan
        for effect in EFFECTS:
            if self.run(planted(space.relations[relation], effect, noise)).found[relation] >= POWER:
                return effect
        return np.nan
