"""The two leading principal components of a few layers, for a picture of them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.contrasts import Cohort
from symprobe.analysis.findings import FEW_UNITS, most_telling
from symprobe.analysis.geometry.gram import group_means
from symprobe.analysis.join import sample_states
from symprobe.analysis.relation import UNLABELLED, Relation
from symprobe.analysis.representation import INPUT_LAYER, Representation
from symprobe.analysis.space import StateSpace
from symprobe.settings.analysis import AnalysisSettings
from symprobe.support.arrays import Array, Floats, Ints

MAX_SOURCES, MAX_STATES = 4, 500
SEARCHED_DIMENSIONS, POWER_STEPS = 12, 8
LABELS = "label."
"""With a relation's name, the column of each state's class under it."""


class Sketches:
    """Keeps a sample of the states of the first few sources, until it is known which layers tell.

    Of each source it keeps the first replicate, at its latest step.
    """

    def __init__(self, settings: AnalysisSettings) -> None:
        self._seed = settings.seed
        self._kept: dict[Cohort, tuple[Representation, StateSpace]] = {}

    def add(self, group: Cohort, found: Representation, space: StateSpace) -> None:
        if group in self._kept:
            earlier, _ = self._kept[group]
            if found.replicate != earlier.replicate or found.time <= earlier.time:
                return
        elif len(self._kept) == MAX_SOURCES:
            return
        where = _rows_in(space, found)
        present = np.unique(where)
        if len(present) > MAX_STATES:
            chosen = sample_states(space, present, MAX_STATES, self._seed)
            found = found.take(np.flatnonzero(np.isin(where, chosen)))
        self._kept[group] = replace(found, fresh=None, surrogates=()), space

    def table(self, summary: pd.DataFrame) -> pd.DataFrame:
        """A row for each state in each layer that an answer may name, and the last hidden one."""
        trained = summary[(summary.stage == "trained") & (summary.measure == summary.measure[0])]
        findings, frames = trained.groupby(list(Cohort._fields), sort=False), []
        for group, (found, space) in self._kept.items():
            states, state_of_row = np.unique(_rows_in(space, found), return_inverse=True)
            about = dict(_descriptions(space, states))
            for layer in _layers(found, findings.get_group(tuple(group))):
                rows = found.layers[layer].reshape(len(state_of_row), -1)
                if len(states) < len(rows):
                    rows = group_means(rows, state_of_row)
                else:
                    rows = rows[np.argsort(state_of_row)]
                scores, shares = leading_components(rows)
                where = {**group._asdict(), "replicate": found.replicate, "layer": layer}
                numbers = {"pc1": scores[:, 0], "pc2": scores[:, 1]}
                numbers |= {"pc1_share": shares[0], "pc2_share": shares[1]}
                frames.append(pd.DataFrame(where | about | numbers))
        table = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()
        return table.fillna({column: "" for column in table if column.startswith(LABELS)})


def leading_components(rows: Array) -> tuple[Floats, Floats]:
    """Scores (states, 2) in units of the RMS distance from the mean, and their shares of variance.

    They are found by subspace iteration, at a cost that is linear in states and in units.

    >>> leading_components(np.array([[3, 0], [-3, 0], [0, 1], [0, -1]]))[1].round(2).tolist()
    [0.9, 0.1]
    """
    centred = rows - rows.mean(axis=0, dtype=np.result_type(rows, np.float32))
    centred /= np.abs(centred).max() or 1
    centred = centred.astype(np.float32, copy=False)
    total = float(np.einsum("su,su->", centred, centred, dtype=float)) or 1.0
    basis = np.random.default_rng(0).standard_normal((len(rows), SEARCHED_DIMENSIONS), np.float32)
    for _ in range(POWER_STEPS):
        basis = np.linalg.qr(centred @ (basis.T @ centred).T).Q
    projected = (basis.T @ centred).astype(float)
    variances, directions = np.linalg.eigh(projected @ projected.T)
    variances, directions = variances[:-3:-1].clip(0), directions[:, :-3:-1]
    scores = basis @ directions * np.sqrt(variances * len(rows) / total)
    scores *= np.where((scores**3).sum(axis=0) < 0, -1, 1)  # a component's sign is arbitrary
    return scores.round(4), (variances / total).round(4)


def _rows_in(space: StateSpace, found: Representation) -> Ints:
    return np.array([space.index[state] for state in found.states])


def _layers(found: Representation, findings: pd.DataFrame) -> list[str]:
    varied = findings[findings.layer.isin(found.layers) & (findings.units > 0)]
    chosen = {most_telling(rows).layer for _, rows in varied.groupby("relation")}
    hidden = varied[~varied.layer.isin([INPUT_LAYER, *found.outputs]) & (varied.units >= FEW_UNITS)]
    chosen |= set(hidden.layer if found.regions else hidden.layer[-1:])
    return [layer for layer in found.layers if layer in chosen]


def _descriptions(space: StateSpace, states: Ints) -> Iterator[tuple[str, Any]]:
    """The columns that a picture can be coloured by. Labels are the user's words, if any."""
    names = [space.states[state] for state in states]
    yield "state", names
    if space.value is not None:
        yield "value", space.value[states]
    for relation in space.tested:
        if relation.points is not None:
            yield "action", relation.points[states, 0]
        elif not relation.is_value:
            words = space.descriptions.get(relation.name, {})
            labels = zip(names, relation.labels[states], strict=True)
            column = [_label(relation, number, words.get(name)) for name, number in labels]
            yield LABELS + relation.name, column


def _label(relation: Relation, number: int, written: str | None) -> str:
    if number == UNLABELLED:
        return ""
    if written is not None:
        return written
    return relation.label_names[number] if relation.label_names else f"#{number}"
