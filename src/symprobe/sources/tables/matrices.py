"""Matrices that compare states with states, turned into points that lie so far apart."""

from dataclasses import replace

import numpy as np
import pandas as pd

from symprobe.analysis.geometry.gram import double_centred
from symprobe.settings.analysis import MOST_TABULATED_STATES
from symprobe.settings.data import TableSettings
from symprobe.sources.population import Population
from symprobe.support.arrays import Floats
from symprobe.support.errors import SymprobeError
from symprobe.support.remarks import Remark
from symprobe.support.tables import column_name

ROUNDING = 1e-4  # of the largest eigenvalue
NEARLY = 1e-2  # likewise
FEW_NUMBERED = 20  # states, which may have zeros in the units of their own numbers by chance
MEANINGS = {
    "squared": "squared distances, as 1 − r and crossnobis are",
    "plain": "plain distances, which are squared first",
    "similarity": "inner products, as correlations are",
}


def embedded(population: Population, settings: TableSettings) -> Population:
    """Read as activity, a matrix of states against states would have its geometry squared."""
    layers, notes = dict(population.layers), []
    for layer in population.layers if not settings.units else ():
        if (square := _square(population, layer, settings)) is None:
            continue
        meaning = settings.matrix or _meaning(square, population.name)
        products = {"squared": -square / 2, "plain": -(square**2) / 2, "similarity": square}
        variances, modes = np.linalg.eigh(double_centred(products[meaning]))
        # Of all such points, these share out the variance, so that no axis passes for a loud unit.
        layers[layer] = modes * np.sqrt(variances.clip(0)) @ modes.T
        note = (
            f"{population.name} is a matrix, read as {MEANINGS[meaning]}. With no trials, its "
            "shares are of all variance, and noise that related states share counts as likeness."
        )
        if (lost := -variances.clip(max=0).sum() / (abs(variances).sum() or 1)) > 0.05:
            note += f" No points fit it exactly, and {lost:.0%} is left out."
        notes.append(Remark(note))
    if not notes:
        return population
    return replace(population, layers=layers, units={}, notes=notes, is_embedded=True)


def _square(population: Population, layer: str, settings: TableSettings) -> Floats | None:
    """The whole matrix with its columns in the order of its rows, or None if it is activity."""
    name, values, count = population.name, population.layers[layer], len(population.states)
    if values.shape != (count, count) or values.dtype.kind not in "iuf":
        if settings.matrix or _has_rows_of_distances(population, layer):
            raise SymprobeError(
                f"As a matrix, {name} needs a row and a column for each state, but has "
                f"the shape {values.shape}. Average the matrices of runs, or name them in a column "
                "'session'. If it is activity, pass --table.units '*'."
            )
        return None
    states, units = (
        pd.Index(map(column_name, x)) for x in (population.states, population.names_in(layer))
    )
    are_states = units.is_unique and set(units) == set(states)
    given = np.array(values[:, units.get_indexer(states)] if are_states else values, float)
    square = np.nan_to_num(given)
    is_named = are_states and not states.str.isdecimal().all()  # numbers match by chance
    has_unit_diagonal = np.allclose(square.diagonal(), 1) and (square < 0).any()
    is_hollow = np.allclose(square.diagonal(), 0, atol=1e-6) and np.mean(square != 0) > 0.3
    halves = [half for half in (np.triu(given, 1), np.tril(given, -1)) if np.nan_to_num(half).any()]
    are_halves_equal = len(halves) == 2 and np.allclose(square, square.T, 1e-3, 1e-6)
    is_symmetric = len(halves) == 1 or are_halves_equal
    if not (settings.matrix or ((is_hollow or has_unit_diagonal) and is_symmetric)):
        if is_named and are_halves_equal:
            raise SymprobeError(
                f"{name} is symmetric, and its columns are named after the states. "
                "Pass --table.matrix similarity if it holds correlations or covariances, or "
                "--table.units '*' if it is activity."
            )
        if is_hollow and is_named:
            raise SymprobeError(
                f"{name} compares states with states, but its two halves differ. Pass "
                "--table.matrix squared to average them, or --table.units '*' if it is activity."
            )
        return None
    if count > MOST_TABULATED_STATES:
        raise SymprobeError(f"{name} is a matrix of over {MOST_TABULATED_STATES:,} states.")
    whole = sum((half + half.T) / len(halves) for half in halves) + np.diag(square.diagonal())
    if not np.isfinite(whole).all():
        pair = population.states[np.argwhere(~np.isfinite(whole))[0]]
        raise SymprobeError(
            f"{name} does not compare {pair[0]!r} with {pair[1]!r}. Leave out the "
            "states that were not measured."
        )
    return np.asarray(whole)


def _has_rows_of_distances(population: Population, layer: str) -> bool:
    """Whether most rows have a column named after their state, with a 0 there and not elsewhere."""
    values, units = population.layers[layer], pd.Index(population.units.get(layer, ()))
    if values.ndim != 2 or units.empty or not units.is_unique:
        return False
    if ((values == 0) | np.isnan(values)).any(axis=1).mean() <= 0.5:  # quicker than the names
        return False
    state, ids = pd.factorize(population.states)
    own = units.get_indexer(pd.Index(map(column_name, ids)))[state]
    rows = np.flatnonzero(own >= 0)
    if 2 * len(rows) <= len(own) or (len(ids) < FEW_NUMBERED and "".join(ids).isdecimal()):
        return False
    return bool(not np.nan_to_num(values[rows, own[rows]]).any() and np.mean(values != 0) > 0.3)


def _meaning(square: Floats, name: str) -> str:
    """Distances are squared if no points lie that far apart. Their size says nothing.

    Where points fit both readings, only one that needs fewer dimensions is certain.
    """
    if square.diagonal().mean() > 0.5:
        return "similarity"
    as_plain = np.linalg.eigvalsh(double_centred(-(square**2)))
    # Rounding to this step adds a random matrix, whose eigenvalues stay within the bound.
    step = next((10.0**-n for n in range(6) if np.allclose(square, square.round(n), 0, 1e-9)), 0)
    bound = 1.5 * step * np.linalg.norm(square, axis=1).max()
    if square.min() < -1e-6 or as_plain[0] < -max(NEARLY * as_plain[-1], bound):
        return "squared"
    spectra = {"plain": as_plain, "squared": np.linalg.eigvalsh(double_centred(-square))}
    ranks = {key: np.count_nonzero(abs(own) > ROUNDING * own[-1]) for key, own in spectra.items()}
    for meaning, own in spectra.items():
        if own[0] > -ROUNDING * own[-1] and ranks[meaning] < max(ranks.values()):
            return meaning
    raise SymprobeError(
        f"{name} could hold plain distances or squared ones, which give different shares. Pass "
        "--table.matrix plain for Euclidean distances, as from pdist, or --table.matrix squared "
        "for their squares, 1 − r, 1 − cosine and crossnobis."
    )
