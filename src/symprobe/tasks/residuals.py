"""Whether a model obeys a symmetry, where it stops doing so, and whether the map fits the data."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from symprobe.analysis.geometry.form import rigidity
from symprobe.analysis.verdict import ALPHA
from symprobe.support.arrays import Array, Floats, Ints
from symprobe.support.errors import SymprobeError, listing
from symprobe.symmetry.generator import Symmetry
from symprobe.tasks.model import Responses

# Drawn with `residuals`, by its part of the report.
FURTHER_TABLES = ("equivariance", "rigidity", "unseen")
MIN_EPISODES, STRETCHES = 5, 20  # what an interval takes to be independent
MAX_LISTED = 10_000  # outputs; of more, the worst
CONSTANT = 1e-6  # of the outputs' size: a smaller SD is rounding
OTHER_UNIT = 10  # an output that varies this many times less than the rest is on its own scale
ROUNDING = 1e-5  # of the outputs' SD: a smaller residual may be rounding
RIGIDITY_STATES = 200
AMONG_ITS_OWN = 0.95  # the share of the states that lie as near to another as an image must
BINS, MAX_PAIRED = 8, 384
UNSEEN = 0.25  # the share of the images in empty bins that is reported, beyond twice that of chance


class Outputs(NamedTuple):
    """
    Attributes:
        actions: (1 + generators, samples, ...). In the samples, and in each generator's images.
        values: (1 + generators, samples). Likewise.
        names: Of the outputs, or of the classes, where they are known.
        classifies: Whether `actions` are scores, of which the largest is the prediction.
    """

    actions: Array
    values: Floats | None
    names: Sequence[str]
    classifies: bool


def residual_tables(
    outputs: Outputs, symmetries: Sequence[Symmetry], periods: Sequence[int], ages: Ints | None
) -> dict[str, pd.DataFrame]:
    """`residuals` has f(x) − g⁻¹f(g·x) for each output, and `equivariance` sums it up.

    A discrete output counts as one indicator for each of its values.

    Args:
        periods: How often each generator must be applied to undo itself.
        ages: (samples,). The steps since the episode began, if the samples are episodes.
    """
    if not np.isfinite(outputs.actions).all():
        raise SymprobeError("The model's outputs are NaN or infinite for some of the inputs.")
    direct, listed, summed = outputs.actions[0], [], []
    for number, (symmetry, period) in enumerate(zip(symmetries, periods, strict=True), 1):
        generator = generator_name(symmetry, number)
        back = _mapped_back(symmetry, period, outputs.actions[number])
        ours, theirs, table = _as_numbers(
            direct, back, _agreed(outputs.names, symmetry.action_names)
        )
        gaps = ours - theirs
        offset, error, degrees = _mean_and_error(gaps, ages)
        margin = stdtrit(degrees, 1 - ALPHA / 2) * error
        rms = np.sqrt(np.square(gaps).mean(axis=0, dtype=float))
        table = table.assign(offset=offset, low=offset - margin, high=offset + margin, rms=rms)
        table.insert(0, "generator", generator)
        listed.append(table.nlargest(MAX_LISTED, "rms").sort_index())

        sd, pooled = _sd(ours), np.sqrt(np.mean(rms**2))
        row = {"generator": generator, "samples": len(gaps), "sd": sd, "rms": pooled}
        scales = np.full(len(rms), sd or np.nan)
        if sd and direct.dtype.kind == "f" and direct.ndim == 2 and not outputs.classifies:
            # Outputs may be in different units, and a large one must not hide a small one's fault.
            own = np.concatenate([ours, theirs]).std(axis=0, dtype=float)
            scales = np.where(rms > ROUNDING * sd, np.minimum(OTHER_UNIT * own, sd), sd)
        row |= {"share": pooled / (sd or np.nan), "largest": (rms / scales).max()}
        row["bias"] = np.mean(offset**2) / pooled**2 if pooled else 0.0
        # The largest of many offsets has to stand out further than one alone (Bonferroni).
        sure = (
            np.abs(offset) > stdtrit(degrees, 1 - ALPHA / 2 / len(offset)) * error + CONSTANT * sd
        )
        row["biased"] = (
            table.output[(sure * np.abs(offset)).round(6).argmax()] if sure.any() else np.nan
        )
        if outputs.classifies:
            row |= _changes(direct.argmax(axis=1), back.argmax(axis=1))
        elif direct.dtype.kind != "f":
            row |= _changes(direct, back)
        if outputs.values is not None:
            values, images = outputs.values[[0, number], :, None]
            row["value"] = np.sqrt(np.mean((values - images) ** 2)) / (_sd(values) or np.nan)
        summed.append(row)
    return {"residuals": pd.concat(listed, ignore_index=True), "equivariance": pd.DataFrame(summed)}


def rigidity_table(
    responses: Responses, products: Ints, symmetries: Sequence[Symmetry]
) -> dict[str, pd.DataFrame]:
    """Each layer's rigidity under each generator. The rows are one element's after another's."""
    rows = []
    for number, symmetry in enumerate(symmetries, 1):
        for name, layer in responses.layers.items():
            orbits = layer.reshape(products.shape[1], len(layer) // products.shape[1], -1)
            both = np.concatenate(
                orbits[[0, products[number - 1, 0]], :RIGIDITY_STATES], dtype=float
            )
            score = _rigidity(*np.split(both, 2))
            rows.append((generator_name(symmetry, number), name, score))
    columns = ["generator", "layer", "rigidity"]
    return {"rigidity": pd.DataFrame(rows, columns=columns)} if rows else {}


def unseen_table(
    samples: Array, symmetries: Sequence[Symmetry], names: Sequence[str]
) -> dict[str, pd.DataFrame]:
    """The coordinates, alone or in pairs, in which the samples' images lie where no sample does.

    A wrong sign or a missing swap often leaves each coordinate's distribution as it is, and shows
    only in a pair.
    """
    rows = []
    for number, symmetry in enumerate(symmetries, 1):
        both = np.array([samples, symmetry.map_observations(samples)], float)
        ours, theirs = _binned(both.reshape(2, len(samples), -1))
        shares = _unseen_share(ours.sum(axis=0), theirs.sum(axis=0), len(samples), 1)
        partners = np.arange(len(shares))
        if len(free := np.flatnonzero(shares == 0)) and len(free) <= MAX_PAIRED:
            paired = _unseen_share(_joint(ours[:, free]), _joint(theirs[:, free]), len(samples), 2)
            shares[free], partners[free] = paired.max(axis=1), free[paired.argmax(axis=1)]
        for own in np.flatnonzero(shares).tolist():
            known = names or symmetry.observation_names
            name, partner = (known[n] if known else str(n) for n in (own, partners[own]))
            partner = "" if partners[own] == own else partner
            rows.append((generator_name(symmetry, number), own, name, partner, shares[own]))
    columns = ["generator", "coordinate", "name", "paired_with", "share"]
    return {"unseen": pd.DataFrame(rows, columns=columns)} if rows else {}


def generator_name(symmetry: Symmetry, number: int) -> str:
    """A built-in one has a name. The others are numbered as in `symmetries.csv`."""
    return str(getattr(symmetry.observations, "name", number))


def visited_share(states: Array, symmetries: Sequence[Symmetry]) -> list[float]:
    """For each generator, the share of images as near to a state as states are to each other."""
    shares = []
    for symmetry in symmetries:
        both = np.concatenate([states, symmetry.map_observations(states)], dtype=float)
        both = both.reshape(len(both), -1)
        both = (both - both.mean(axis=0)) / both.std(axis=0).clip(1e-12)
        lengths, count = np.square(both).sum(axis=1), len(states)
        squares = lengths[:, None] + lengths[:count] - 2 * both @ both[:count].T
        np.fill_diagonal(squares, np.inf)
        among, across = np.split(squares.min(axis=1).round(9), 2)
        shares.append(float((across <= np.quantile(among, AMONG_ITS_OWN)).mean()))
    return shares


def _rigidity(states: Floats, images: Floats) -> float:
    """NaN for a constant layer. One that moves only by its rounding is invariant, and so rigid."""
    if not _sd(both := np.concatenate([states, images])):
        return np.nan
    if np.abs(states - images).max() <= 10 * CONSTANT * np.abs(both).max():
        return 1.0
    count, both = len(states), both - both.mean(axis=0)
    return rigidity(both @ both.T, [np.append(np.arange(count) + count, np.full(count, -1))])


def _agreed(models: Sequence[str], generators: Sequence[str]) -> Sequence[str]:
    if sorted(models) == sorted(generators) and list(models) != list(generators):
        raise SymprobeError(
            f"The model's outputs are {listing(models, 3)}, but the generators number them "
            f"as {listing(generators, 3)}. Write the generators in the model's order."
        )
    return models or generators


def _mapped_back(symmetry: Symmetry, period: int, outputs: Array) -> Array:
    """g⁻¹, which is g applied once less than its period."""
    for _ in range(period - 1):
        outputs = _mapped(symmetry, outputs)
    some = again = outputs[:RIGIDITY_STATES]
    for _ in range(period):
        again = _mapped(symmetry, again)
    if not np.allclose(again, some, atol=1e-4 * np.abs(some * 1.0).max()):
        raise SymprobeError(
            f"Applied {period} times, a generator gives the inputs back, but not the outputs. "
            "Check its map of the actions."
        )
    return outputs


def _mapped(symmetry: Symmetry, outputs: Array) -> Array:
    """A list of the images of discrete actions also moves their scores."""
    listed = symmetry.actions
    if callable(listed):
        return symmetry.map_actions(outputs)
    if not len(listed):
        return outputs
    if outputs.dtype.kind != "f":
        return symmetry.map_actions(outputs)
    everyone = np.arange(outputs[0].size)
    to = symmetry.map_actions(everyone)
    if sorted(to) != list(everyone) or (not isinstance(listed, Mapping) and len(listed) > len(to)):
        raise SymprobeError(f"{listed} is no permutation of the model's {len(to)} outputs.")
    return outputs.reshape(len(outputs), -1)[:, np.argsort(to)].reshape(outputs.shape)


def _as_numbers(
    direct: Array, back: Array, names: Sequence[str]
) -> tuple[Array, Array, pd.DataFrame]:
    """Both as (samples, outputs), and each output's number and name."""
    both = np.array([direct, back]).reshape(2, len(direct), -1)
    numbers = list(range(both.shape[2]))
    if both.dtype.kind == "f":
        names = names if len(names) == len(numbers) else [f"output {n}" for n in numbers]
    else:
        cases = [(n, int(value)) for n in numbers for value in np.unique(both[..., n])]
        if len(numbers) == 1:
            numbers = [v for _, v in cases]
            known = len(names) > 1 and set(numbers) <= set(range(len(names)))
            names = [names[v] if known else f"choice {v}" for v in numbers]
        else:
            numbers, names = [n for n, _ in cases], [f"output {n} = {v}" for n, v in cases]
        both = np.stack([both[..., n] == value for n, value in cases], axis=2).astype(np.float32)
    return both[0], both[1], pd.DataFrame({"output": numbers, "name": names})


def _mean_and_error(gaps: Array, ages: Ints | None) -> tuple[Floats, Floats, int]:
    """With the error's degrees of freedom. Neighbouring samples may depend on each other."""
    starts = np.flatnonzero(ages == 0) if ages is not None else np.zeros(0, np.int64)
    if len(starts) < MIN_EPISODES:
        starts = np.unique(np.arange(STRETCHES) * len(gaps) // STRETCHES)
    totals, sizes = np.add.reduceat(gaps, starts, dtype=float), np.diff(starts, append=len(gaps))
    mean, count = totals.sum(axis=0) / len(gaps), len(starts)
    squares = np.square(totals - np.outer(sizes, mean)).sum(axis=0) * count / (count - 1)
    return mean, np.sqrt(squares) / len(gaps), count - 1


def _sd(outputs: Array) -> float:
    """The root of the outputs' mean variance, or 0 if they are constant."""
    sd = float(np.sqrt(outputs.var(axis=0, dtype=float).mean()))
    return sd if sd > CONSTANT * np.abs(outputs).mean() else 0.0


def _changes(direct: Array, back: Array) -> dict[str, float]:
    """The share of predictions that change, and the share if the two were unrelated."""
    both = np.concatenate([direct, back]).reshape(2 * len(direct), -1)
    ours, theirs = np.unique(both, axis=0, return_inverse=True)[1].reshape(2, -1)
    counts = [np.bincount(own, minlength=len(both)) for own in (ours, theirs)]
    return {
        "changed": (ours != theirs).mean(),
        "chance": 1 - counts[0] @ counts[1] / len(ours) ** 2,
    }


def _binned(both: Floats) -> Array:
    """From (2, samples, coordinates) to the same with an indicator for each of `BINS` quantiles."""
    both = (both / (np.abs(both).max(axis=(0, 1)) + CONSTANT)).round(5)
    edges = np.quantile(both, np.arange(1, BINS) / BINS, axis=(0, 1))
    return np.asarray(np.eye(BINS, dtype=bool)[np.sum([both >= edge for edge in edges], axis=0)])


def _joint(indicators: Array) -> Array:
    """(coordinates, coordinates, bins, bins): the counts for each pair."""
    count = indicators.shape[1]
    flat = indicators.reshape(len(indicators), -1).astype(np.float32)
    counts: Array = (flat.T @ flat).reshape(count, BINS, count, BINS)
    return counts.swapaxes(1, 2)


def _unseen_share(ours: Array, theirs: Array, count: int, axes: int) -> Floats:
    """The share of images with no sample in their bin or beside it, or 0 if chance explains that.

    The last `axes` are bins. By chance, a new sample does that as often as one of them is alone
    there (Good 1953). Bins beside it count, as a lopsided gait is a little off its own image.
    """
    bins = tuple(range(-axes, 0))
    beside = np.abs(np.subtract.outer(np.arange(BINS), np.arange(BINS))) <= 1
    near = ours @ beside.astype(np.float32)
    near = near if axes == 1 else beside.astype(np.float32) @ near
    unseen, alone = (theirs * (near == 0)).sum(bins) / count, (ours * (near == 1)).sum(bins) / count
    return np.where(unseen > UNSEEN + 2 * alone + 3 / np.sqrt(count), unseen, 0.0).astype(float)
