"""A symmetry score for each single unit, tested against other pairings of the states.

Shifting spikes in time would only show that a unit is tuned. These shuffles keep its tuning, and
ask whether any other pairing would fit it as well.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from symprobe.analysis.controls import controls_of
from symprobe.analysis.controls.kernels import distances_between, gaussian, same
from symprobe.analysis.geometry.gram import group_means
from symprobe.analysis.join import sample_states
from symprobe.analysis.relation import Pairs, Relation
from symprobe.analysis.space import VALUE, StateSpace
from symprobe.analysis.verdict import ALPHA
from symprobe.support.arrays import Bools, Floats, Ints

MAX_PAIRS, MAX_STATES = 400, 2_000
# A sham partner is as far off as the real one, give or take these shares of that distance and of
# the mean distance.
OWN_TOLERANCE, MEAN_TOLERANCE = 0.2, 0.1
# Matching is rough, so a score must beat a matched shuffle by this much.
MARGIN = 0.1
BATCH = PLAIN_FIELDS = 100
FIELD_WIDTHS = np.geomspace(0.02, 0.4, 8)  # as shares of the largest distance
SETTLED_COUNT = 20  # once so many shuffles reach a unit's score, more would not change its p much

Null = Callable[[Floats], Floats]
"""From maps (states, units) to the scores of a batch of shuffles, (BATCH, units)."""


class CellTest:
    """The test of one relation. Only states that have a partner take part."""

    def __init__(self, space: StateSpace, relation: Relation, shuffles: int, seed: int) -> None:
        self._rng, self._shuffles = np.random.default_rng(seed), shuffles
        everyone = np.arange(len(space.states))
        kept = sample_states(replace(space, tested=[relation]), everyone, MAX_STATES, seed)
        pairs = Pairs(len(kept))
        related = pairs.of_relation(relation.take(kept))
        ends = kept[[pairs.first[related], pairs.second[related]]]
        self._paired = np.unique(ends)
        # Not `return_inverse`, which NumPy 1 flattens.
        ends = np.searchsorted(self._paired, ends)
        self._ends = ends[:, np.sort(self._rng.permutation(ends.shape[1])[:MAX_PAIRS])]
        self.is_possible = 0 < ends.shape[1] < len(Pairs(len(self._paired)))
        self._matched_nulls: list[Null] = []
        self._layout: Floats | None = None
        if self.is_possible:
            if space.place is not None and np.ptp(space.place[self._paired], axis=0).any():
                self._layout = distances_between(space.place[self._paired])
            is_rival = ~np.eye(len(self._paired), dtype=bool)
            is_rival[ends[0], ends[1]] = is_rival[ends[1], ends[0]] = False
            for distances in _distances(space.take(self._paired), relation):
                ends_both_ways = self._ends, self._ends[::-1]
                shams = [_candidates(distances, is_rival, *own) for own in ends_both_ways]
                self._matched_nulls.append(partial(self._matched, shams))

    def __call__(self, rows: Floats, state: Ints, trial: Ints) -> tuple[Floats, Floats]:
        """Each unit's score and p, from rows (rows, units) in the given states and trials.

        The score is the share of its variance that related states have in common, and p compares
        it with all pairings. Pairings that are matched for a control are too few to give a small
        p, so they can only veto: where one of their tests fails, its larger p stands.
        """
        means = group_means(rows, state)
        spread = np.maximum(means.std(axis=0), means[self._paired].std(axis=0))
        spread[spread == 0] = np.inf
        maps = (means[self._paired] - means[self._paired].mean(axis=0)) / spread
        first, second = self._ends
        noise = self._shared_noise((rows - means[state]) / spread, state, trial)
        scores = (maps[first] * maps[second]).mean(axis=0) - noise
        maps = maps.astype(np.float32)
        p = self._p(self._permuted, maps, scores)
        for null in self._matched_nulls:
            matched = self._p(null, maps, scores)
            p = np.where(matched < ALPHA, p, np.maximum(p, matched))
        # The states of a large class are in most pairs, and may vary more than the rest.
        squares = (maps[self._ends] ** 2).mean(axis=(0, 1))
        return (scores / squares.clip(1)).clip(max=1), p

    def of_plain_fields(self, rows: Floats, state: Ints) -> Floats:
        """The p of place cells with one field each, as wide as these units' and placed at random.

        A field on the axis is its own mirror image, so some of them pass.
        """
        if self._layout is None:
            return np.empty(0)
        maps = group_means(rows, state)[self._paired]
        maps -= maps.mean(axis=0)
        widths, fits = self._layout.max() * FIELD_WIDTHS, []
        for width in widths:
            fields = gaussian(self._layout, width)
            fields -= fields.mean(axis=0)
            fits.append(
                (fields.T @ maps / np.linalg.norm(fields, axis=0).clip(1e-9)[:, None]).max(axis=0)
            )
        own = self._rng.choice(widths[np.argmax(fits, axis=0)], PLAIN_FIELDS)
        plain = np.zeros((state.max() + 1, PLAIN_FIELDS))
        plain[self._paired] = gaussian(
            self._layout[:, self._rng.integers(len(maps), size=PLAIN_FIELDS)] / own, 1
        )
        everyone = np.arange(len(plain))
        return self(plain, everyone, everyone)[1]

    def _shared_noise(self, residuals: Floats, state: Ints, trial: Ints) -> Floats:
        """What related states gain over other pairs by being measured in the same trials."""
        counts = np.bincount(state)
        residuals = residuals / np.sqrt(counts * (counts - 1).clip(1))[state, None]
        (trial, state), visit = np.unique([trial, state], axis=1, return_inverse=True)
        residuals = group_means(residuals, visit) * np.bincount(visit)[:, None]
        visits = sparse.csc_array((np.arange(len(state)) + 1, (trial, state)))[:, self._paired]
        first, second = (visits[:, end] for end in self._ends)
        ours, theirs = first.multiply(second > 0).tocoo(), second.multiply(first > 0).tocoo()
        related = (residuals[ours.data - 1] * residuals[theirs.data - 1]).sum(axis=0)

        is_paired = np.isin(state, self._paired)
        sums = group_means(residuals * is_paired[:, None], trial) * np.bincount(trial)[:, None]
        everyone = (sums**2).sum(axis=0) - (residuals[is_paired] ** 2).sum(axis=0)
        count = len(self._paired)
        return np.asarray(related / self._ends.shape[1] - everyone / (count * (count - 1)))

    def _p(self, null: Null, maps: Floats, scores: Floats) -> Floats:
        reached, drawn = np.zeros(len(scores)), np.zeros(len(scores))
        for _ in range(self._shuffles // BATCH):
            unsettled = reached < SETTLED_COUNT
            if not unsettled.any():
                break
            nulls = null(maps[:, unsettled])
            reached[unsettled] += (nulls >= scores[unsettled] - 1e-5).sum(axis=0)
            drawn[unsettled] += BATCH
        return (reached + 1) / (drawn + 1)

    def _permuted(self, maps: Floats) -> Floats:
        orders = self._rng.permuted(np.tile(np.arange(len(maps)), (BATCH, 1)), axis=1)
        total = np.zeros((BATCH, maps.shape[1]), maps.dtype)
        for first, second in self._ends.T:
            total += maps[orders[:, first]] * maps[orders[:, second]]
        return np.asarray(total / self._ends.shape[1])

    def _matched(self, shams: list[sparse.csr_array], maps: Floats) -> Floats:
        """Of each pair, the state that stands out more keeps its place and gets a sham partner."""
        first, second = maps[self._ends]
        first_stays = np.abs(first) >= np.abs(second)
        stayers = first * first_stays, second * ~first_stays
        total = np.zeros((BATCH, maps.shape[1]), maps.dtype)
        for stayer, candidates in zip(stayers, shams, strict=True):
            picks = self._rng.integers(
                candidates.indptr[:-1], candidates.indptr[1:], (BATCH, len(stayer))
            )
            for own, partners in zip(stayer, candidates.indices[picks].T, strict=True):
                total += own * maps[partners]
        return np.asarray(total / len(first) + MARGIN)


def _candidates(distances: Floats, is_rival: Bools, own: Ints, partner: Ints) -> sparse.csr_array:
    """(pairs, states). Each state's partner, and the unrelated states about as far from it."""
    real = distances[own, partner][:, None]
    tolerance = OWN_TOLERANCE * real + MEAN_TOLERANCE * distances.mean()
    candidates = is_rival[own] & (np.abs(distances[own] - real) <= tolerance)
    candidates[np.arange(len(own)), partner] = True
    return sparse.csr_array(candidates)


def _distances(space: StateSpace, relation: Relation) -> Iterator[Floats]:
    """(states, states), for each thing that the relation is controlled for."""
    for control in controls_of(space):
        is_own = control.name in relation.exempt or (relation.is_value and control.name == VALUE)
        if (
            not is_own
            and (distances := control.distances(np.arange(len(space.states)))) is not None
        ):
            yield distances
    for rival in relation.rivals:
        yield 1 - same(space.relations[rival])
