"""What the studies of mirror symmetry share."""

from collections.abc import Iterable, Iterator

import pandas as pd

from symprobe.analysis.findings import analyse
from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.runs.results import Results, training_table
from symprobe.settings.analysis import AnalysisSettings
from symprobe.sources.source import Source


def mirror_results(
    kind: str, sources: Iterable[Source], curves: list[pd.DataFrame], analysis: AnalysisSettings
) -> Results:
    """Only one agent's activations are held at a time."""
    pairs = []

    def representations() -> Iterator[tuple[Representation, StateSpace]]:
        for source in sources:
            assert source.space is not None
            pairs.append(source.tables["pairs"])
            yield from ((found, source.space) for found in source.representations)

    findings = analyse(representations(), analysis)
    tables = {"pairs": pd.concat(pairs, ignore_index=True), "training": training_table(curves)}
    return Results(kind, findings.tables | tables, notes=findings.notes)
