"""The one path from representations to an outcome. `probe` and every study take it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from symprobe.analysis.contrasts import Cohort
from symprobe.analysis.controls import controls_of
from symprobe.analysis.controls.remapping import across_contexts, with_remapping, without_mean_map
from symprobe.analysis.controls.time import with_trial_order
from symprobe.analysis.findings import collapse_notes, finding_tables
from symprobe.analysis.geometry.components import Sketches
from symprobe.analysis.geometry.measures import ACROSS_CONTEXTS
from symprobe.analysis.measurement import Measurer, Scores
from symprobe.analysis.onsets import TimeCourses
from symprobe.analysis.pooling import Snapshot
from symprobe.analysis.representation import UNTRAINED_STEP, Key, Representation
from symprobe.analysis.space import TIME, StateSpace
from symprobe.runs.outcome import Outcome
from symprobe.settings.analysis import AnalysisSettings
from symprobe.sources.source import Source
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.threads import one_blas_thread
from symprobe.symmetry.irreps import irrep_table

MOST_EARLIER_LAYERS = 24
UNCONTROLLED = (
    "It is not known how the states are laid out, so a code for place would pass too. Supply a "
    "task, or x and y or neighbours in --states. If the states are conditions with no layout, say "
    "so with --conditions."
)


class Probe:
    """Add sources, and get an outcome.

    Each representation is measured as it is added, and only a few are kept, for a picture. The
    design of the test is computed once, and serves for as long as the states stay the same.
    """

    def __init__(self, settings: AnalysisSettings) -> None:
        self._settings, self._measure = settings, Measurer(settings)
        self._histories: dict[Cohort, dict[str, list[Snapshot]]] = defaultdict(dict)
        self._tables: dict[str, list[pd.DataFrame]] = defaultdict(list)
        self._arrays: dict[str, Array] = {}
        self._parts: list[str] = []
        self._sketches, self._courses = Sketches(settings), TimeCourses(settings)

    @one_blas_thread()
    def add(self, source: Source, judged: bool = True) -> None:
        """
        Args:
            judged: Whether they get effects and verdicts. Similarities alone cost far less.
        """
        self._check_without(source.space)
        remapping = with_remapping(source.space)
        fitted = _worth_fitting(source.representations)
        for found in source.representations:
            group = Cohort(found.source, source.space.name, found.condition)
            history = self._histories[group].setdefault(found.replicate, [])
            if any((s.step, s.session) == (found.step, found.session) for s in history):
                raise SymprobeError(
                    f"Two representations are both {found.source!r}, replicate "
                    f"{found.replicate!r}. Give them different names."
                )
            space = remapping
            if not source.recorded:  # a recording knows its times, and has seen to this
                space, notes = with_trial_order(space, found, self._settings.relations)
                self._measure.notes += notes
            is_judged = judged and found in fitted
            measured = self._measure(found, space, is_judged)
            if asked := {name for _, name in measured}.intersection(across_contexts(space)):
                again = self._measure(without_mean_map(found), space, is_judged)
                measured |= {key: own for key, own in again.items() if key[1] in asked}
            history.append(
                Snapshot(found.replicate, found.step, measured, found.session, found.regions)
            )
            self._sketches.add(group, found, source.space)
            self._courses.add(found, space)
        for name, table in source.tables.items():
            self._tables[name].append(table)
        self._arrays |= source.arrays
        self._parts += source.parts
        irreps = irrep_table(fitted, source.space, self._settings)
        if len(irreps):
            self._tables["irreps"].append(irreps)
            self._parts.append("irreps")

    def _check_without(self, space: StateSpace) -> None:
        if not self._settings.without:
            return
        known = [*(control.name for control in controls_of(space)), *space.relations]
        # Whether time is a control differs from one session to the next.
        if unknown := set(self._settings.without) - {*known, TIME}:
            raise SymprobeError(
                f"There is no control {listing(unknown)} to drop. "
                f"Choose from {listing(dict.fromkeys(known), 30)}."
            )

    @one_blas_thread()
    def glance(self, found: Representation, space: StateSpace) -> dict[Key, Scores]:
        """The measures and effects alone, at a fraction of the cost. Nothing is added."""
        return self._measure.glance(found, space)

    def outcome(
        self,
        kind: str,
        tables: Mapping[str, pd.DataFrame] | None = None,
        arrays: Mapping[str, Array] | None = None,
        facts: Mapping[str, Any] | None = None,
    ) -> Outcome:
        """The findings so far, with what the sources brought and what the caller adds."""
        found = finding_tables(self._histories, self._settings) if self._histories else {}
        notes = list(dict.fromkeys(self._measure.notes))
        if found:
            notes += collapse_notes(found["findings"])
            if len(components := self._sketches.table(found["summary"])):
                found["components"] = components
        if found and (found["findings"].verdict == "uncontrolled").any():
            notes.append(UNCONTROLLED)
        brought = {name: pd.concat(own, ignore_index=True) for name, own in self._tables.items()}
        courses = self._courses.tables()
        parts = ["onsets"] * bool(courses) + self._parts
        if found and ACROSS_CONTEXTS.keys() & set(self._settings.measures):
            parts.append("abstraction")
        return Outcome(
            kind,
            found | courses | brought | dict(tables or {}),
            self._arrays | dict(arrays or {}),
            {"parts": list(dict.fromkeys(parts)), "without": list(self._settings.without)}
            | dict(facts or {}),
            notes,
        )


def _worth_fitting(representations: Sequence[Representation]) -> list[Representation]:
    """Each replicate's last step; and its untrained network and its checkpoints, if either has few
    layers in all. Else the fits of these would take most of the time."""
    runs: dict[tuple[str, str, str], list[Representation]] = defaultdict(list)
    for found in representations:
        runs[found.source, found.condition, found.replicate].append(found)
    fitted = set()
    for run in runs.values():
        last = max(found.time for found in run)
        untrained = [found for found in run if found.time == UNTRAINED_STEP < last]
        between = [found for found in run if UNTRAINED_STEP < found.time < last]
        fitted |= {found for found in run if found.time == last}
        for stage in untrained, between:
            if sum(len(found.layers) for found in stage) <= MOST_EARLIER_LAYERS:
                fitted |= set(stage)
    return [found for found in representations if found in fitted]
