"""How the analysis judges simulated codes: its false alarms, and its power."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import ndtri

from symprobe.analysis.battery.codes import Code, backgrounds, decoys, planted_code
from symprobe.analysis.bench import Bench, Sitting
from symprobe.analysis.comparison import LAYERS_AT_ONCE
from symprobe.analysis.estimate import MISFIT, SMALLEST_EFFECT
from symprobe.analysis.join import Join
from symprobe.analysis.measurement import Key, Measurement
from symprobe.analysis.pooling import Snapshot, pool_replicates
from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.analysis.verdicts import ALPHA, judge
from symprobe.settings.analysis import AnalysisSettings
from symprobe.support.types import Floats

RATES = ["similarity", "effect", "found", "invariant", "coarser", "told_apart", "covered"]

Replicates: TypeAlias = Mapping[str, Floats]
"""One draw: a (states, units) layer for each replicate, under a name of its own."""


@dataclass(frozen=True, eq=False)
class Simulation:
    """Each draw takes the path of a user's data, with the correction for several relations.

    Attributes:
        thorough: Whether to work out intervals also where none could change the verdict. Without
            it, `covered` and `told_apart` are unknown.
    """

    space: StateSpace
    settings: AnalysisSettings
    units: int = 100
    replicates: int = 1
    draws: int = 10
    thorough: bool = True

    @cached_property
    def bench(self) -> Bench:
        return Bench(self.space, np.arange(len(self.space.states)), self.settings)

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

    def power(self, relation: str, effect: float, enough: float = 0.0) -> float:
        """How often a planted effect is found, in the background that hides it best.

        Once that is known to be less than `enough`, no further background is tried.
        """
        tested, least = self.space.relation(relation), 1.0
        if not self.bench.comparison.outlines[relation].identifiable or tested.points is not None:
            return np.nan
        for background in reversed(backgrounds(self.decoys, tested)):
            least = min(
                least, self._found_share(planted_code(tested, effect, background), relation)
            )
            if least < enough:
                break
        return least

    def _found_share(self, code: Code, relation: str) -> float:
        """The other relations count for the correction as if none of them passed."""
        rows = [
            row
            for draws in self._batches(code)
            for row in self._judged(draws, [[relation]] * len(draws))
        ]
        return float(np.mean([row["found"] for row in rows]))

    def _draws(self, code: Code) -> Iterator[dict[str, Any]]:
        for draws in self._batches(code):
            in_doubt = []
            for draw in draws:
                settled = {} if self.thorough else dict(self._settled(draw))
                yield from settled.values()
                in_doubt.append([r for r in self.bench.comparison.relations if r not in settled])
            yield from self._judged(draws, in_doubt)

    def _batches(self, code: Code) -> Iterator[list[Replicates]]:
        """Several draws are measured together, as the layers of one representation."""
        rng = np.random.default_rng(self.settings.seed)
        size = max(LAYERS_AT_ONCE // self.replicates, 1)
        for start in range(0, self.draws, size):
            yield [
                {f"{draw}/{one}": code.draw(rng, self.units) for one in range(self.replicates)}
                for draw in range(start, min(start + size, self.draws))
            ]

    def _judged(
        self, draws: Sequence[Replicates], relations: Sequence[Sequence[str]]
    ) -> Iterator[dict[str, Any]]:
        """Each draw, for its own list of relations."""
        asked = [(draw, own) for draw, own in zip(draws, relations, strict=True) if own]
        if not asked:
            return
        sitting = self._sitting({name: draw[name] for draw, _ in asked for name in draw})
        measured = sitting.measure(list(dict.fromkeys(r for _, own in asked for r in own)))
        for draw, own in asked:
            others = [r for r in self.bench.comparison.relations if r not in own]
            replicates = [{("", r): measured[name, r] for r in own} for name in draw]
            yield from self._verdicts(replicates, others)

    def _settled(self, draw: Replicates) -> Iterator[tuple[str, dict[str, Any]]]:
        """The relations whose effect is too small for any interval, and whose states lie apart."""
        sitting = self._sitting(draw)
        glances, coinciding = zip(*map(sitting.screen, draw), strict=True)
        misfit = 0.0 if self.settings.conditions else MISFIT
        least = SMALLEST_EFFECT + ndtri(1 - ALPHA / 2) * misfit
        for relation in self.bench.comparison.relations:
            scores = [glance[relation] for glance in glances]
            may_have_form = any(relation in own for own in coinciding)
            if may_have_form or any("similarity" not in own for own in scores):
                continue
            effect = float(np.mean([own.get("effect", np.nan) for own in scores]))
            if not effect > least:
                similarity = float(np.mean([own["similarity"] for own in scores]))
                row = {"relation": relation, "similarity": similarity, "effect": effect}
                yield relation, row | dict.fromkeys(("found", "invariant", "coarser"), False)

    def _verdicts(
        self, replicates: Sequence[dict[Key, Measurement]], settled: Sequence[str]
    ) -> Iterator[dict[str, Any]]:
        snapshots = [Snapshot("", None, measurements) for measurements in replicates]
        pooled = pool_replicates(snapshots, self.settings.conditions).measurements
        hopeless = sum(self.bench.comparison.outlines[name].identifiable for name in settled)
        for key, judgement in judge(pooled, hopeless).items():
            found = pooled[key]
            if "cosine" not in found.measures:
                continue
            low, high = found.estimate.interval() if found.estimate else (0.0, 0.0)
            row = {
                "relation": found.relation,
                "similarity": found.measures["cosine"][0],
                "effect": found.estimate.effect if found.estimate else np.nan,
                "found": judgement.verdict in ("encoded", "uncontrolled"),
                "invariant": judgement.form == "invariant",
                "coarser": judgement.form == "coarser",
            }
            if self.thorough:
                row |= {"told_apart": not found.form.cannot_tell, "covered": low <= 0 <= high}
            yield row

    def _sitting(self, layers: Mapping[str, Floats]) -> Sitting:
        return Sitting(self.bench, Representation(self.space.states, layers), self._join)

    @cached_property
    def _join(self) -> Join:
        blank = Representation(self.space.states, {"": np.zeros(len(self.space.states))})
        return Join(blank, self.space, self.settings)
