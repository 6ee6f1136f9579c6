"""Cross-validated fits: what can be read out of a layer on states that the fit has not seen."""

import numpy as np
from scipy.special import softmax

from symprobe.analysis.relation import UNLABELLED
from symprobe.support.types import Floats, Ints

FOLDS = 5
TEMPERATURES = (0.003, 0.01, 0.03, 0.1, 0.3)
PRIOR_SHARES = (0.01, 0.1, 0.5, 1.0)
RIDGES = np.logspace(-7, 1, 9)


def information_bound(cosine: Floats, labels: Ints, rng: np.random.Generator) -> float:
    """A lower bound in bits: I(class; z) ≥ H(class) − E[−log₂ q(class | z)] for any decoder q.

    Ours is a soft vote of the other states, by cosine. Its two settings are chosen on one half of
    the states and scored on the other. States alone in their class cannot be decoded and are
    left out.
    """
    same = (labels[:, None] == labels) & (labels != UNLABELLED)
    kept = np.flatnonzero(same.sum(axis=1) > 1)
    same, cosine = same[np.ix_(kept, kept)], cosine[np.ix_(kept, kept)]
    np.fill_diagonal(cosine, -np.inf)
    prior = same.mean(axis=1)
    votes = [(softmax(cosine / t, axis=1) * same).sum(axis=1) for t in TEMPERATURES]
    gains = np.log2([(1 - share) * v / prior + share for v in votes for share in PRIOR_SHARES])
    half = rng.permutation(len(kept)) % 2 == 0
    held_out = sum(
        gains[gains[:, ~part].sum(axis=1).argmax(), part].sum() for part in (half, ~half)
    )
    return max(float(held_out) / len(kept), 0.0)


def equivariance_fit(vectors: Floats, image: Ints, rng: np.random.Generator) -> float:
    """Held-out R² of the ridge regression z(g·s) ≈ W·z(s), where g·s is `image[s]`.

    A state and its image share a fold, or the fit would have seen the answer in reverse.
    """
    moved = np.flatnonzero((image >= 0) & (image != np.arange(len(image))))
    if len(moved) < 2 * FOLDS:
        return np.nan
    if vectors.shape[1] > len(vectors):  # the same geometry in fewer dimensions
        spectrum, basis = np.linalg.eigh(vectors @ vectors.T)
        vectors = basis * np.sqrt(spectrum.clip(0))
    orbit = np.unique(np.minimum(moved, image[moved]), return_inverse=True)[1]
    fold = rng.permutation(orbit.max() + 1)[orbit] % FOLDS
    inputs, targets = vectors[moved], vectors[image[moved]]
    error = 0.0
    for test in (fold == k for k in range(FOLDS)):
        error += ((targets[test] - _ridge(inputs[~test], targets[~test], inputs[test])) ** 2).sum()
    total = ((targets - targets.mean(axis=0)) ** 2).sum()
    return float(1 - error / total) if total else np.nan


def _ridge(inputs: Floats, targets: Floats, queries: Floats) -> Floats:
    """Ridge predictions, with the penalty chosen by generalised cross-validation."""
    input_mean, target_mean = inputs.mean(axis=0), targets.mean(axis=0)
    left, singular, right = np.linalg.svd(inputs - input_mean, full_matrices=False)
    loadings = left.T @ (targets - target_mean)
    explained = (loadings**2).sum(axis=1)
    beyond = max(((targets - target_mean) ** 2).sum() - explained.sum(), 0.0)

    penalties = RIDGES[:, None] * max(singular[0] ** 2, 1e-12)
    kept = singular**2 / (singular**2 + penalties)
    spare = len(inputs) - 1 - kept.sum(axis=1)
    penalty = penalties[np.argmin((beyond + (1 - kept) ** 2 @ explained) / spare**2)]
    coordinates = (queries - input_mean) @ right.T * (singular / (singular**2 + penalty))
    return np.asarray(coordinates @ loadings + target_mean)
