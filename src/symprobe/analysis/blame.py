"""Which control accounts for a relation's raw effect."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from symprobe.analysis.regression import Fit, Moments, Stratified
from symprobe.support.types import Floats


class SingleControl(NamedTuple):
    """The regression with one control alone. The effect is `row` · the outcome's moments."""

    fit: Fit
    row: Floats

    @classmethod
    def of(cls, fit: Fit, target: int) -> "SingleControl":
        contrast = fit.contrast(target)
        return cls(fit, contrast / (contrast @ fit.model.gram[target]))


def blames(
    controls: Mapping[str, SingleControl], moments: Mapping[Stratified, Moments], pairs: int
) -> tuple[Floats, dict[str, Floats]]:
    """For each outcome: the raw effect, and the share of it that each control removes × its fit.

    Many controls overlap with a relation. The fit tells the one that the layer follows.
    """
    effects, errors = {}, {}
    for name, (fit, row) in controls.items():
        products, squares = moments[fit.model]
        effects[name] = row @ products
        explained = (products * fit.coefficients(products)).sum(axis=0)
        errors[name] = (squares - explained) / (pairs - fit.rank)
    raw, total = effects.pop(""), errors.pop("").clip(1e-12)
    return raw, {
        name: np.clip(1 - effect / raw.clip(1e-12), 0, 1) * (1 - errors[name] / total)
        for name, effect in effects.items()
    }
