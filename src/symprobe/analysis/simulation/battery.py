"""How the analysis judges simulated codes: its false alarms, its misses and its errors."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.join import Join
from symprobe.analysis.measurement import Measurer
from symprobe.analysis.model.comparison import Comparison
from symprobe.analysis.pooling import Snapshot, pool_replicates
from symprobe.analysis.representation import Representation
from symprobe.analysis.simulation.codes import Code, decoys
from symprobe.analysis.space import StateSpace
from symprobe.settings.analysis import AnalysisSettings

RATES = ["similarity", "effect", "found", "ruled_out", "covered", "invariant", "coarser"]


@dataclass(frozen=True, eq=False)
class Simulation:
    """Each draw takes the path of a user's data, with the correction for several relations."""

    space: StateSpace
    settings: AnalysisSettings
    units: int = 100
    replicates: int = 1

    @cached_property
    def comparison(self) -> Comparison:
        blank = Representation(self.space.states, {"": np.zeros(len(self.space.states))})
        return self._measurer.comparison(self.space, Join(blank, self.space, self.settings))

    @cached_property
    def decoys(self) -> dict[str, Code]:
        return decoys(self.space)

    def draws(self, code: Code) -> Iterator[list[dict[str, Any]]]:
        """Without end: for each draw, a row for each relation with pairs."""
        rng = np.random.default_rng(
            [self.settings.seed, len(self.space.states), *code.name.encode()]
        )
        marks = {relation.name: code.mark(relation) for relation in self.space.tested}
        while True:
            layers = [{"": code.draw(rng, self.units)} for _ in range(self.replicates)]
            found = [Representation(self.space.states, own) for own in layers]
            pooled = pool_replicates(
                [Snapshot("", None, self._measurer(own, self.space)) for own in found]
            )
            rows = []
            for one in pooled.judged().values():
                if "cosine" not in one.measures:
                    continue
                truth = code.share if one.relation in code.knows else 0.0
                low, high = one.estimate.interval() if one.estimate else (np.nan, np.nan)
                rows.append(
                    {
                        "decoy": code.name,
                        "relation": one.relation,
                        "mark": marks[one.relation],
                        "reason": code.reason,
                        "share": np.nan if truth is None else truth,
                        "similarity": one.measures["cosine"][0],
                        "effect": one.estimate.effect if one.estimate else np.nan,
                        "low": low,
                        "high": high,
                        "p_adjusted": one.p_adjusted,
                        "found": one.verdict in ("encoded", "uncontrolled"),
                        "ruled_out": one.verdict in ("confounded", "absent"),
                        "covered": np.nan
                        if truth is None or not one.estimate
                        else low <= truth <= high,
                        "invariant": one.form.name == "invariant",
                        "coarser": one.form.name == "coarser",
                    }
                )
            yield rows

    def table(self, codes: Iterable[Code], count: int) -> pd.DataFrame:
        """The rows of this many draws of each code."""
        return pd.DataFrame(
            row for code in codes for rows in islice(self.draws(code), count) for row in rows
        )

    @cached_property
    def _measurer(self) -> Measurer:
        return Measurer(self.settings)


def rates(draws: pd.DataFrame) -> pd.DataFrame:
    """The means over the draws of each code and relation."""
    keys = ["decoy", "relation", "mark", "reason"]
    return (
        draws.astype(dict.fromkeys(RATES, float))
        .groupby(keys, sort=False)[RATES]
        .mean()
        .reset_index()
    )
