"""Whether a relation's classes are coded alike across contexts (Bernardi et al. 2020).

Each score comes first in its result, and draws of its null follow.
"""

from itertools import chain

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from symprobe.analysis.geometry.gram import NUMBERS_AT_ONCE, group_means, square_root
from symprobe.analysis.relation import UNLABELLED, Classes
from symprobe.analysis.space import StateSpace
from symprobe.support.arrays import Array, Bools, Floats, Ints
from symprobe.support.groups import combined, distinct_counts, repeat_numbers

NULL_DRAWS = 100
MOST_FOLDS = 10
LEAST_SHRINKAGE = 0.01


def contexts_of(space: StateSpace, relation: str) -> Ints | None:
    """(states,). The combinations of the other labellings, as far as each holds several classes."""
    own = Classes(space.relations[relation])
    contexts: Ints = np.zeros(len(space.states), np.int64)
    labellings = [*space.relations.values(), *(x for x in space.controls.values() if x.ndim == 1)]
    for other in sorted(map(Classes, labellings), key=lambda other: len(other.sizes)):
        crossed = combined(contexts, other.of)
        if np.median(distinct_counts(own.of, crossed)) > 1 and not own.refines(other):
            contexts = crossed
    return contexts if contexts.any() else None


def ccgp(
    rows: Array, state: Ints, labels: Ints, contexts: Ints | None, rng: np.random.Generator
) -> Floats:
    """The balanced accuracy of a linear discriminant in a context that it was not trained on.

    In the null, each state's mean moves to a random direction, and its trials go with it.

    Args:
        rows: (trials, units).
        state: (trials,). Places in `labels` and `contexts`, each of which occurs.
        contexts: Without any, one state of each class is held out at a time.
    """
    classes = Classes(labels).of
    folds = (repeat_numbers(classes) if contexts is None else contexts) % MOST_FOLDS
    rows = _standardised(rows)
    means = group_means(rows, state)
    noise, is_labelled = rows - means[state], labels != UNLABELLED
    # Every fold sees the same random geometries, as it sees the same real one.
    directions = rng.standard_normal((NULL_DRAWS, *means.shape), np.float32)
    directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    batches = np.array_split(directions, min(directions.size // NUMBERS_AT_ONCE + 1, NULL_DRAWS))
    scores = []
    for fold in np.unique(folds):
        trained = is_labelled & (folds != fold)
        tested = is_labelled & (folds == fold) & np.isin(classes, classes[trained])
        if not tested.any() or len(np.unique(classes[trained])) < 2:
            continue
        root = _noise_root(noise[trained[state]], int(trained.sum()))
        centres, scatter = (
            solve_triangular(root, own.T, lower=True).T for own in (means, noise[tested[state]])
        )
        own = state[tested[state]]
        weights = 1 / (np.bincount(own)[own] * np.bincount(classes[tested])[classes[own]])
        lengths = np.linalg.norm(centres, axis=1, keepdims=True)
        geometries = chain([centres[None]], (batch * lengths for batch in batches))
        decided = [_decided(batch, classes, trained, scatter, own) for batch in geometries]
        hits = np.vstack(decided) == classes[own]
        scores.append(np.average(hits, axis=1, weights=weights))
    return np.mean(scores, axis=0) if scores else np.empty(0)


def parallelism(
    rows: Array, state: Ints, labels: Ints, contexts: Ints | None, rng: np.random.Generator
) -> Floats:
    """The mean cosine between the vectors from one class to another, in two different contexts.

    In the null, the trials are shuffled over the states. The arguments are those of `ccgp`.
    """
    if contexts is None:
        return np.empty(0)
    rows, classes = _standardised(rows), Classes(labels).of
    cell = combined(contexts, classes)
    table = np.full((contexts.max() + 1, classes.max() + 1), -1)
    table[contexts, classes] = cell
    if len(quads := _matched_pairs(table)) == 0:
        return np.empty(0)
    start, end, other_start, other_end = quads.T
    scores = []
    for shuffled in state, *(rng.permutation(state) for _ in range(NULL_DRAWS)):
        means = group_means(group_means(rows, shuffled), cell)
        gram = means @ means.T
        squares = np.diagonal(gram)[:, None] + np.diagonal(gram) - 2 * gram
        products = gram[end, other_end] + gram[start, other_start]
        products -= gram[end, other_start] + gram[start, other_end]
        lengths = np.sqrt((squares[start, end] * squares[other_start, other_end]).clip(1e-24))
        scores.append(np.mean(products / lengths))
    return np.array(scores)


def _matched_pairs(table: Ints) -> Ints:
    """(n, 4). The corners of every rectangle in a table of cells that has −1 in its gaps."""
    upper, lower = (table[own] for own in np.triu_indices(len(table), 1))
    quads = [np.empty((0, 4), np.int64)]
    for one, other in zip(upper, lower, strict=True):
        shared = np.flatnonzero((one >= 0) & (other >= 0))
        pairs = shared[np.transpose(np.triu_indices(len(shared), 1))]
        quads.append(np.hstack([one[pairs], other[pairs]]))
    return np.vstack(quads)


def _standardised(rows: Array) -> Floats:
    """Centred, and with one scale for all units, as for the verdict.

    More units than rows give way to coordinates of the same points.
    """
    rows = rows.reshape(len(rows), -1)
    scaled = rows[:, rows.max(axis=0) > rows.min(axis=0)].astype(float)
    scaled -= scaled.mean(axis=0)
    scaled /= scaled.std()
    return scaled if scaled.shape[1] <= len(scaled) else square_root(scaled @ scaled.T)


def _noise_root(noise: Floats, states: int) -> Floats:
    """The Cholesky factor of its covariance, shrunk as Chen et al. (2010) estimate is best."""
    degrees, units = len(noise) - states, noise.shape[1]
    covariance = noise.T @ noise / max(degrees, 1)
    trace, squares = np.trace(covariance), np.vdot(covariance, covariance)
    if trace < 1e-12:  # a network has no noise
        return np.eye(units)
    shrinkage = (squares + trace**2) / ((degrees + 1) * max(squares - trace**2 / units, 1e-12))
    shrinkage = np.clip(shrinkage, LEAST_SHRINKAGE, 1)
    shrunk = (1 - shrinkage) * covariance + shrinkage * trace / units * np.eye(units)
    return np.asarray(cholesky(shrunk, lower=True))


def _decided(centres: Floats, classes: Ints, trained: Bools, scatter: Floats, state: Ints) -> Ints:
    """(geometries, trials). The class of each, which lies at its state's centre plus `scatter`.

    The noise is white by now. How the states of a class differ is a few more directions of it.

    Args:
        centres: (geometries, states, units).
    """
    known, own = np.unique(classes[trained], return_inverse=True)
    templates = (np.eye(len(known))[own] / np.bincount(own)).T @ centres[:, trained]
    spread = centres[:, trained] - templates[:, own]
    across = spread.swapaxes(1, 2)
    inner = spread @ across + len(own) * np.eye(len(own))
    weights = templates.swapaxes(1, 2)
    weights = weights - across @ np.linalg.solve(inner, spread @ weights)
    at_centres = centres @ weights - np.einsum("gcu,guc->gc", templates, weights)[:, None] / 2
    evidence = at_centres[:, state] + np.tensordot(scatter, weights, (1, 1)).swapaxes(0, 1)
    return np.asarray(known[evidence.argmax(axis=2)])
