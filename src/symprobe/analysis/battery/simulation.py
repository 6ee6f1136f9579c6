"""How the analysis judges simulated codes: its false alarms, and its power."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.battery.codes import Code, backgrounds, decoys, planted_code
from symprobe.analysis.measurement import Bench, Measurer
from symprobe.analysis.pooling import Snapshot, pool_replicates
from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.analysis.verdicts import judge
from symprobe.settings.analysis import AnalysisSettings

RATES = ["similarity", "effect", "found", "invariant", "coarser", "told_apart", "covered"]


@dataclass(frozen=True, eq=False)
class Simulation:
    """Each draw takes the path of a user's data, with the correction for several relations."""

    space: StateSpace
    settings: AnalysisSettings
    units: int = 100
    replicates: int = 1
    draws: int = 10

    @cached_property
    def bench(self) -> Bench:
        return self._measurer.bench(self.space, np.arange(len(self.space.states)))

    @cached_property
    def decoys(self) -> dict[str, Code]:
        return decoys(self.space)

    def rates(self, codes: Iterable[Code]) -> pd.DataFrame:
        """For each code and each relation with pairs: its mark, and the means over the draws.

        `found` is the share that is encoded, and `covered` the share whose interval holds 0.
        """
        rows = []
        for code in codes:
            draws = pd.DataFrame(self._draws(code), columns=["relation", *RATES])
            for name, means in draws.groupby("relation", sort=False).mean().iterrows():
                mark = code.mark(self.space.relation(name))
                rows.append((code.name, name, mark, code.reason, *means))
        return pd.DataFrame(rows, columns=["decoy", "relation", "mark", "reason", *RATES])

    def power(self, relation: str, effect: float) -> float:
        """How often a planted effect is found, in the background that hides it best."""
        tested = self.space.relation(relation)
        if self.bench.design.tests[relation].weights is None or tested.points is not None:
            return np.nan
        codes = [planted_code(tested, effect, code) for code in backgrounds(self.decoys, tested)]
        rates = self.rates(codes)
        return float(rates.found[rates.relation == relation].min())

    @cached_property
    def _measurer(self) -> Measurer:
        return Measurer(self.settings)

    def _draws(self, code: Code) -> Iterator[dict[str, Any]]:
        rng = np.random.default_rng(self.settings.seed)
        for _ in range(self.draws):
            layers = ({"code": code.draw(rng, self.units)} for _ in range(self.replicates))
            snapshots = [
                Snapshot(
                    "", None, self._measurer(Representation(self.space.states, own), self.space)
                )
                for own in layers
            ]
            pooled = pool_replicates(snapshots, self.settings.conditions).measurements
            for key, judgement in judge(pooled).items():
                found = pooled[key]
                if "cosine" not in found.measures:
                    continue
                low, high = found.estimate.interval() if found.estimate else (0.0, 0.0)
                yield {
                    "relation": found.relation,
                    "similarity": found.measures["cosine"][0],
                    "effect": found.estimate.effect if found.estimate else np.nan,
                    "found": judgement.verdict in ("encoded", "uncontrolled"),
                    "invariant": judgement.form == "invariant",
                    "coarser": judgement.form == "coarser",
                    "told_apart": not found.form.cannot_tell,
                    "covered": low <= 0 <= high,
                }
