"""What prompts share on the surface, as controls: it is no achievement of the model's.

Each control is a set of features of the text, averaged over a state's prompts. Most are taken both
from the model's tokens and from the characters, since a model knows how its tokens are spelled.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement, groupby

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.optimize import linear_sum_assignment

from symprobe.analysis.relation import encode_labels
from symprobe.analysis.space import StateSpace
from symprobe.llm.encoding import common_start
from symprobe.support.arrays import Array, Bools, Floats, Ints
from symprobe.support.groups import combined
from symprobe.tasks.states import OWN, Prompts

BAG, IN_PLACE, ORDER, LAST = "tokens", "tokens in place", "token order", "last tokens"
MOST_STRETCHES = BAG_BANDS = 10
STATES_PER_STRETCH = 8
MIN_STATES_FOR_DETAIL = 24
RUN_LENGTHS = (2, 3, 5, 8)
GAPS = (1, 2, 3, 4, 6)
ENDINGS = (1, 2, 4, 8)
CONTEXT = 2  # how much of a wording's fixed text is kept on either side of what varies


def controlled(
    space: StateSpace, prompts: Prompts, tokens: Sequence[Sequence[int]]
) -> tuple[StateSpace, Ints]:
    """The states with those controls, and each prompt's wording, which serves as its trial."""
    state, texts = np.array([space.index[own] for own in prompts.states]), prompts.texts
    if prompts.wordings is None:
        wording = _matched_wordings(encode_labels(prompts.states), tokens)
    else:
        wording = encode_labels(prompts.wordings)
    characters = [list(map(ord, text)) for text in texts]
    alphabets = [Surface(symbols, state, wording) for symbols in (tokens, characters)]
    controls: dict[str, Array] = {name: _basis(own) for name, own in alphabets[0].main.items()}
    controls["length"] = alphabets[0].lengths
    if not np.array_equal(alphabets[0].same_bag, alphabets[1].same_bag):
        controls["characters"] = _basis(alphabets[1].main[BAG])

    shapes = _shapes(texts, state)
    if shapes.max() + 1 < len(shapes):  # where all differ, it makes no two states alike
        controls["shape"] = shapes

    profiles: dict[str, list[Floats]] = {}
    seen, scrambler = set(), np.random.default_rng(0).normal(size=len(space.states))
    for alphabet in alphabets:
        for name, likeness in alphabet.likenesses():
            # Where each token that varies is one character, the alphabets give the same.
            fingerprint = f"{scrambler @ likeness @ scrambler / (np.trace(likeness) or 1):.7g}"
            if np.ptp(likeness) > 1e-9 and fingerprint not in seen:
                seen.add(fingerprint)
                profiles.setdefault(name, []).append(_basis(likeness))
    varying = {name: own for name, own in controls.items() if np.ptp(own, axis=0).max() > 1e-9}
    # A user's column never takes the place of one of these.
    given = {OWN * (name in varying) + name: own for name, own in space.controls.items()}
    both = {**space.profiles, **profiles}
    return replace(space, controls=given | varying, profiles=both, has_input=True), wording


def _matched_wordings(state: Ints, tokens: Sequence[Sequence[int]]) -> Ints:
    """Each state's prompts, matched one to one with those of a state that has the most.

    Wordings differ far more than states do. If that were taken for noise in each prompt, a state
    would seem less like itself, in another wording, than like other states in the same one.
    """
    prompt = np.repeat(np.arange(len(tokens)), list(map(len, tokens)))
    bags = sparse.csr_array((np.ones(len(prompt)), (prompt, np.concatenate(tokens))))
    patterns = bags[state == np.bincount(state).argmax()]
    # (prompts, wordings). Squared distances, less each prompt's own norm.
    distances = (patterns * patterns).sum(axis=1) - 2 * (bags @ patterns.T).toarray()
    wording = np.empty(len(state), dtype=np.int64)
    for own in range(state.max() + 1):
        rows = np.flatnonzero(state == own)
        wording[rows] = linear_sum_assignment(distances[rows])[1]
    return wording


class Surface:
    """The prompts as sequences of one kind of symbol. A likeness is (states, states).

    Attributes:
        main: The likenesses whose distances are controlled for in any shape.
        same_bag: (states, states). Whether they have the same symbols, in whatever order.
    """

    def __init__(self, prompts: Sequence[Sequence[int]], state: Ints, wording: Ints) -> None:
        self._state, self._count = state, int(state.max()) + 1
        self._weight = 1 / np.bincount(state)[state]
        lengths = np.array(list(map(len, prompts)))
        self.lengths: Floats = np.bincount(state, self._weight * lengths).astype(float)[:, None]
        whole = np.repeat(np.arange(len(prompts)), lengths)
        bag = self._likeness(whole, np.concatenate(prompts))

        # From here on, arrays have an entry for each symbol of the part of a prompt that varies.
        parts = _varying_parts(prompts, wording)
        sizes = np.array(list(map(len, parts)))
        self._prompt = np.repeat(np.arange(len(parts)), sizes)
        self._symbol = np.concatenate(parts).astype(np.int64) + 1  # 0 is for none
        self._from_start = np.concatenate([np.arange(size) for size in sizes])
        self._from_end = sizes[self._prompt] - 1 - self._from_start
        self._wording = wording[self._prompt]

        self.same_bag = _squared_distances(bag) < 1e-9
        self._runs = [self._of(self._run(length)) for length in RUN_LENGTHS]
        self._endings = [self._of(self._run(n), among=self._last()) for n in ENDINGS]
        self.main = {
            BAG: bag,
            IN_PLACE: self._of(self._symbol, self._from_end),
            ORDER: self._runs[0],
            LAST: self._endings[0],
        }

    def likenesses(self) -> Iterator[tuple[str, Floats]]:
        """Few states cannot afford many controls, and get only the first few."""
        from_start = self._of(self._symbol, self._from_start)
        yield from self.main.items()
        yield BAG, self.same_bag.astype(float)
        yield IN_PLACE, from_start
        if self._count < MIN_STATES_FOR_DETAIL:
            return
        for name in BAG, IN_PLACE:
            yield name, _nearness(self.main[name])
        yield IN_PLACE, _nearness(from_start)
        yield IN_PLACE, self.same_bag * _nearness(self.main[IN_PLACE])
        for band in self._bag_bands():
            yield BAG, (self.same_bag & band).astype(float)
        for ending in self._endings:
            yield LAST, ending
        for run in self._runs:
            yield ORDER, run
            yield ORDER, _nearness(run)
        for gap in GAPS:
            pair = np.sort([self._symbol, self._before(gap)], axis=0)
            yield ORDER, self._of(*pair)
        yield from self._by_stretch()

    def _bag_bands(self) -> Iterator[Bools]:
        """States by how unusual their bag is, as a code may well be louder for some bags."""
        unusual = _squared_distances(self.main[BAG]).mean(axis=1).round(9)
        levels, rank = np.unique(unusual, return_inverse=True)
        band = rank * min(len(levels), BAG_BANDS) // len(levels)
        yield from (band == own for own in np.unique(band))

    def _by_stretch(self) -> Iterator[tuple[str, Floats]]:
        """These span every code that sums its tokens with a weight for each stretch of places."""
        stretch, count = self._stretches()
        for one, other in combinations_with_replacement(range(count), 2):
            likeness = self._of(self._symbol, among=np.isin(stretch, (one, other)))
            yield IN_PLACE, likeness
            if one == other:
                yield IN_PLACE, self.same_bag * _nearness(likeness)

    def _stretches(self) -> tuple[Ints, int]:
        """Each symbol's stretch of the places that vary in its wording, or −1; and their number."""
        varies, rank = self._varies(), np.full(len(self._symbol), -1.0)
        most = 0
        for wording in np.unique(self._wording[varies]):
            own = varies & (self._wording == wording)
            places, index = np.unique(self._from_end[own], return_inverse=True)
            rank[own], most = (index + 0.5) / len(places), max(most, len(places))
        count = min(most, MOST_STRETCHES, self._count // STATES_PER_STRETCH)
        return np.floor(rank * count).astype(np.int64).clip(-1), count

    def _varies(self) -> Bools:
        place = combined(self._wording, self._from_end)
        first = np.unique(combined(place, self._symbol), return_index=True)[1]
        return np.asarray(np.bincount(place[first])[place] > 1)

    def _last(self) -> Bools:
        """Each prompt's last symbol in a place that varies."""
        varying = np.flatnonzero(self._varies())
        last = np.zeros(len(self._symbol), dtype=bool)
        last[varying[np.diff(self._prompt[varying], append=-1) != 0]] = True
        return last

    def _before(self, gap: int) -> Ints:
        return np.where(self._from_start >= gap, np.roll(self._symbol, gap), 0)

    def _run(self, length: int) -> Ints:
        """A number for the run of symbols that ends in each."""
        return combined(*(self._before(gap) for gap in range(length)))

    def _of(self, *keys: Ints, among: Bools | slice = slice(None)) -> Floats:
        return self._likeness(self._prompt[among], combined(*(key[among] for key in keys)))

    def _likeness(self, prompt: Ints, feature: Ints) -> Floats:
        """The inner products of the states' mean counts of each feature."""
        shape = self._count, int(feature.max(initial=0)) + 1
        counts = sparse.csc_array((self._weight[prompt], (self._state[prompt], feature)), shape)
        # A sparse product is slow in the features that many states have.
        common = np.diff(counts.indptr) > self._count / 16
        dense, rare = counts[:, common].toarray(), counts[:, ~common]
        dense -= dense.mean(axis=0)
        return np.asarray(dense @ dense.T + (rare @ rare.T).toarray())


def _shapes(texts: Sequence[str], state: Ints) -> Ints:
    """(states,). Labels for the runs of capitals, small letters, digits or signs in its prompts."""
    kinds = {character: _kind(character) for character in set().union(*texts)}
    shapes: dict[int, set[tuple[str, ...]]] = {row: set() for row in range(state.max() + 1)}
    for text, row in zip(texts, state.tolist(), strict=True):
        shapes[row].add(tuple(kind for kind, _ in groupby(kinds[c] for c in text)))
    return encode_labels(map(frozenset, shapes.values()))


def _kind(character: str) -> str:
    """
    >>> [_kind(character) for character in "Aaя7"]
    ['Lu LATIN', 'Ll LATIN', 'Ll CYRILLIC', 'Nd']
    """
    category = unicodedata.category(character)
    script = unicodedata.name(character, "").partition(" ")[0]
    return f"{category} {script}" if character.isalpha() else category


def _varying_parts(prompts: Sequence[Sequence[int]], wording: Ints) -> list[Sequence[int]]:
    """Without the beginning and the end that all prompts of a wording share."""
    parts = list(prompts)
    for rows in (np.flatnonzero(wording == own).tolist() for own in np.unique(wording)):
        start = max(len(common_start([prompts[row] for row in rows])) - CONTEXT, 0)
        end = max(len(common_start([prompts[row][start:][::-1] for row in rows])) - CONTEXT, 0)
        for row in rows:
            parts[row] = prompts[row][start : len(prompts[row]) - end]
    return parts


def _squared_distances(likeness: Floats) -> Floats:
    squares = np.diagonal(likeness)
    return np.asarray(squares[:, None] + squares - 2 * likeness)


def _nearness(likeness: Floats) -> Floats:
    """The likeness in a code that is sharply tuned to the same features."""
    distances = _squared_distances(likeness)
    return np.asarray(np.exp(-4 * distances / max(distances.mean(), 1e-9)))


def _basis(likeness: Floats) -> Floats:
    """(states, at most as many) features that have these inner products."""
    factor, pivots, rank, _ = lapack.dpstrf(likeness, lower=True, tol=1e-9 * likeness.max())
    return np.asarray(np.tril(factor[:, : max(rank, 1)])[np.argsort(pivots)])
