"""How far the images of transitions are from the real ones on average, and what that shows.

Both stages of the statistical test, `prediction` and `means`, are judged here.
"""

from typing import NamedTuple

import numpy as np

from symprobe.support.types import Bools, Floats
from symprobe.symmetry.evidence import Evidence
from symprobe.symmetry.experience import Experience, in_words, refuted
from symprobe.symmetry.predictor import Predictor

AMONG_THE_DATA = 0.95  # the share of real transitions that lie as near to others as an image must
REFUTING = 4.5  # standard errors


def among_the_data(moved: Bools, real: Floats, mapped: Floats) -> tuple[Bools, Bools]:
    """The transitions that count, and the images that do, given each one's distance from the data.

    Far from the data, a model errs whether or not the map is a symmetry.
    """
    radius = np.quantile(real, AMONG_THE_DATA)
    return moved & (real <= radius), moved & (mapped <= radius)


class Gaps(NamedTuple):
    """Differences between the mean errors of a model on `tested` and on `image`.

    Attributes:
        size: (weightings, outcomes), in typical steps.
        noise: The standard error of each.
        missed: (transitions, outcomes): how far off each image is, or -1 if it does not count.
    """

    tested: Experience
    image: Experience
    size: Floats
    noise: Floats
    missed: Floats

    @property
    def bound(self) -> float:
        """The largest gap that the data leave room for."""
        return float(np.max(self.size + 2 * self.noise))

    def refutation(self, model: Predictor, tolerance: float) -> Evidence | None:
        least = (self.size - REFUTING * self.noise).max(axis=0)
        column = int(least.argmax())
        if least[column] <= tolerance:
            return None
        tested, image, row = self.tested, self.image, int(self.missed[:, column].argmax())
        reason = (
            f"Over {len(tested):,} transitions, {model.outcome_name(tested, column)} differs on "
            f"average from that of the images by at least {least[column]:.0%} of a typical step. "
            f"The image that fits worst is that of this one: {in_words(tested, row)}."
        )
        return refuted(float(least[column]), tested, row, image.observations[row], reason)
