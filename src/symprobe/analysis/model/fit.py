"""One layer's inner products as a sum of a design's kernels.

This is pattern component modelling (Diedrichsen, Yokoi and Arbuckle 2018), fitted by least squares
that are whitened by the model itself. Whitening gives the method its power: fine detail that two
distant states share is no chance, however little of the variance it has.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.linalg import lu_factor, lu_solve
from scipy.special import stdtrit

from symprobe.analysis.geometry.gram import Geometry
from symprobe.analysis.geometry.repeats import Surrogate
from symprobe.analysis.model.design import REST, Design, Part, Test
from symprobe.analysis.model.estimate import Estimate, Statistic, Variance
from symprobe.analysis.model.least_squares import (
    NonNegative,
    imitation,
    inner_products,
    weighted_sum,
)
from symprobe.support.arrays import Array, Bools, Floats, Ints

RIDGE = 0.01  # of the mean variance. Whitening amplifies nothing that is fainter.
NO_WEIGHT = 1e-5  # as a share of all weights: what a constraint to zero leaves
LEAST_DEGREES = 3


class Fit:
    """The layer is scaled to a variance of 1, of which trial-to-trial noise is a known part.

    Attributes:
        degrees: How many more inner products there are than kernels in use.
    """

    def __init__(self, design: Design, layer: Geometry) -> None:
        self._design, self._units, self._spare_visits = design, layer.n_units, layer.spare_visits
        gram, noise = design.centred(layer.gram), design.centred(layer.noise)
        self._scale = float(np.trace(gram) + np.trace(noise)) or 1.0
        self._gram, self._noise = ((x / self._scale).astype(np.float32) for x in (gram, noise))
        self._ridge = RIDGE / len(gram)
        self._floor = self._noise + self._ridge * np.eye(len(gram), dtype=np.float32)
        self._known_variances: dict[bytes, Floats] = {}
        self._known_modes: dict[bytes, tuple[Array, Array]] = {}

        everything = np.ones(len(design.parts), bool)
        weights = NonNegative(design.normal, self._products(self._gram), everything).weights
        weights = (weights + self._refit(weights, ~everything)) / 2
        tested = np.any([~everything, *(test.own for test in design.tests.values())], axis=0)
        self._weights = self._refit(weights, tested)
        self._white_noise = self._root @ self._noise @ self._root
        self.degrees = len(gram) * (len(gram) - 1) // 2 - int(np.count_nonzero(self._weights))

    def shares(self) -> dict[Part, float]:
        """The layer's reliable variance, divided among all parts at once."""
        return self._by_part(self._variances(self._weights))

    def effect(self, test: Test) -> float:
        return self._share(self._best(test.own | test.controls), test)

    def estimate(self, test: Test, surrogates: Sequence[Surrogate] = ()) -> Estimate:
        """`surrogates` are null versions of the layer, on its scale, that it has to exceed."""
        weights = self._best(test.own | test.controls)
        variances = self._variances(weights)
        effect, signals = self._share(weights, test), self._signals(weights)
        slack = 2 / signals * float(stdtrit(self.degrees, 0.975)) ** 2
        extremes = self._solver(test.own | test.controls).extremes(test.own, slack)
        low, high = (self._share(own, test) for own in extremes)
        accounted = variances * test.likeness.clip(0) * ~test.own
        return Estimate(
            effect,
            below=max(effect - low, 0.0),
            above=max(high - effect, 0.0),
            evidence=self._evidence(test, weights, signals, surrogates),
            raw=self._raw_effect(test.related),
            blame={
                part.name: own for part, own in self._by_part(accounted).items() if part != REST
            },
        )

    def unexplained(self, test: Test) -> Array:
        """(states, states). What the controls alone leave, whitened by them alone."""
        weights = self._best(test.controls)
        root = self._power(weights, -0.5)
        return np.asarray(root @ (self._gram - self._design.combined(weights)) @ root)

    def _refit(self, weights: Floats, wanted: Bools) -> Floats:
        """Whitened by the model with these weights.

        Whitening a kernel is what costs, so only those are whitened that are `wanted`, are in use
        or would improve the fit.
        """
        design, root = self._design, self._power(weights, -0.5)
        self._whitening, self._root, precision = weights, root, root @ root
        gains = self._products(precision @ (self._gram - design.combined(weights)) @ precision)
        self._working = wanted | (weights > 0) | (gains > 0) | design.of_part(REST)
        stack = np.empty((self._working.sum() + 1, *root.shape), np.float32)
        self._whitened = stack[:-1]
        for number, whitened in zip(np.flatnonzero(self._working), self._whitened, strict=True):
            features = root @ design.factor(int(number))
            np.matmul(features, features.T.copy(), out=whitened)  # the copy is the faster way
        self._target = stack[-1] = root @ self._gram @ root
        self._normal, self._moments = np.eye(len(weights)), np.zeros(len(weights))
        products = inner_products(stack)
        self._normal[np.ix_(self._working, self._working)] = products[:-1, :-1]
        self._moments[self._working] = products[-1, :-1]
        return self._solver(self._working).weights

    def _evidence(
        self, test: Test, weights: Floats, signals: float, surrogates: Sequence[Surrogate]
    ) -> Statistic:
        """Look along the relation's fitted part, less all that controls of either sign imitate."""
        shape = weights * test.own
        if not shape.any():
            shape[test.indicator] = 1
        imitated = imitation(self._normal, shape, test.controls & self._working)
        direction = self._white(shape - imitated)
        null = self._white(self._best(test.controls))
        score = float(np.einsum("ij,ij->", direction, self._target - null, dtype=float))
        expected = direction
        observed: Array = self._target - null
        if not test.is_smooth:
            # Whitening shrinks the few contrasts between large classes to the size of one state's
            # noise. How far they rest on single states shows only if the controls alone whiten.
            change = self._power(weights * test.controls, -0.5) @ self._power(self._whitening, 0.5)
            expected, observed = (change @ x @ change.T for x in (self._white(shape), observed))
        by_state = np.einsum("ij,ij->i", expected, observed, dtype=float)
        by_state *= score / (by_state.sum() or 1.0)
        information = np.einsum("ij,ij->i", expected, expected, dtype=float)

        # A layer of few signals can line up with the relation by chance.
        # Products across trials leave out each visit's own, so with few visits noise counts more.
        of_noise = direction @ self._white_noise
        of_all = direction @ null + of_noise
        squares = np.vdot(of_all, of_all.T) + np.vdot(of_noise, of_noise.T) / self._spare_visits
        chance = Variance(2 / signals * abs(float(squares)), self.degrees)
        if surrogates:
            weighing = self._root @ direction @ self._root / self._scale
            nulls = [np.vdot(weighing, surrogate.gram) for surrogate in surrogates]
            score -= max(float(np.mean(nulls)), 0.0)
            chance = max(chance, Variance(float(np.var(nulls, ddof=1)), len(nulls) - 1))

        # So can a few classes, or one strip of the layout.
        residuals = by_state - information * by_state.sum() / (information.sum() or 1.0)
        spreads = [_clustered(residuals, information, groups) for groups in test.groupings]
        spread = Variance(max(spreads).value, spreads[0].degrees)
        residuals *= np.sqrt(spread.value / (residuals @ residuals or 1.0))
        return Statistic(score, chance, self._design.space.states, residuals, spread.degrees)

    def _signals(self, weights: Floats) -> float:
        """How many independent units would leave this misfit. A poor model lowers it too."""
        fitted = self._white(weights)
        misfit = float(np.square(self._target - fitted, dtype=float).sum())
        misfit *= 1 + np.count_nonzero(weights) / max(self.degrees, 1)
        fitted += self._white_noise
        expected = float(np.trace(fitted) ** 2 + np.vdot(fitted, fitted))
        return float(np.clip(expected / (misfit or 1e-30), 1, self._units))

    def _variances(self, weights: Floats) -> Floats:
        """(kernels,). The share of the layer's own variance that a Wiener filter gives to each.

        Unlike the weights, these follow the few large signals that this very layer happens to have.
        """
        if (key := weights.tobytes()) not in self._known_variances:
            covariance = lu_factor(self._covariance(weights), check_finite=False)
            filtered = lu_solve(covariance, self._gram + self._noise, check_finite=False).T
            variances = np.zeros(len(weights))
            for number in np.flatnonzero(weights):
                variances[number] = weights[number] * np.vdot(
                    self._design.kernels[number], filtered
                )
            variances[self._design.of_part(REST)] += self._ridge * np.trace(filtered)
            self._known_variances[key] = variances.clip(0) / (variances.clip(0).sum() or 1.0)
        return self._known_variances[key]

    def _share(self, weights: Floats, test: Test) -> float:
        is_used = weights[test.own].sum() > NO_WEIGHT * weights.sum()
        return float(self._variances(weights)[test.own].sum()) if is_used else 0.0

    def _raw_effect(self, related: Bools) -> float:
        """The effect with no controls: the intraclass correlation."""
        others = self._gram[~related & ~np.eye(len(related), dtype=bool)].mean()
        spread = np.diagonal(self._gram).mean() - others
        return (
            min(float((self._gram[related].mean() - others) / spread), 1.0)
            if spread > 0
            else np.nan
        )

    def _by_part(self, amounts: Floats) -> dict[Part, float]:
        totals: dict[Part, float] = defaultdict(float)
        for part, amount in zip(self._design.parts, amounts.tolist(), strict=True):
            totals[part] += amount
        return dict(totals)

    def _solver(self, allowed: Bools) -> NonNegative:
        return NonNegative(self._normal, self._moments, allowed & self._working)

    def _best(self, allowed: Bools) -> Floats:
        """The weights of a fit with these kernels alone. Often the whole fit uses no others."""
        return self._solver(allowed).weights if self._weights[~allowed].any() else self._weights

    def _white(self, weights: Floats) -> Array:
        return weighted_sum(weights[self._working], self._whitened)

    def _products(self, matrix: Array) -> Floats:
        return np.tensordot(self._design.kernels, matrix).astype(float)

    def _covariance(self, weights: Floats) -> Array:
        return np.asarray(self._design.combined(weights) + self._floor)

    def _power(self, weights: Floats, exponent: float) -> Array:
        """Of the model's covariance. A symmetric root keeps each state's evidence near it."""
        if (key := weights.tobytes()) not in self._known_modes:
            self._known_modes[key] = np.linalg.eigh(self._covariance(weights))
        variances, modes = self._known_modes[key]
        return np.asarray(modes * variances.clip(self._ridge) ** exponent @ modes.T)


def _clustered(residuals: Floats, information: Floats, groups: Ints) -> Variance:
    """The variance of a sum whose terms are independent only between groups."""
    sizes = np.bincount(groups, information)
    count = max(float(sizes.sum() ** 2 / (sizes @ sizes or 1.0)), 2.0)
    return Variance(
        float(np.square(np.bincount(groups, residuals)).sum()) * count / (count - 1), count - 1
    )
