"""Whether a group moves a layer rigidly."""

from collections.abc import Sequence

import numpy as np

from symprobe.support.types import Floats, Ints

EQUIVARIANT = 0.9  # the least rigidity of a layer that is called so


def rigidity(gram: Floats, maps: Sequence[Ints]) -> float:
    """1 if K(g·s, g·t) = K(s, t) for every generator g, and about 0 if the two are unrelated.

    That holds just when the layer is equivariant under an orthogonal representation. Nothing is
    fitted, so width cannot fake it.
    """
    scores = []
    for image in maps:
        kept = np.flatnonzero(image >= 0)
        # Each pair that a generator merely turns round agrees with itself.
        apart = (kept[:, None] != kept) & (image[kept][:, None] != kept)
        before = gram[np.ix_(kept, kept)][apart]
        after = gram[np.ix_(image[kept], image[kept])][apart]
        if len(before):
            scores.append(1 - np.mean((before - after) ** 2) / max(2 * before.var(), 1e-12))
    return float(min(scores, default=np.nan))
