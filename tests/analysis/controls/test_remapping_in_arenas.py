"""In an open field, the walls around a place are the same in both contexts, as the place is."""

import numpy as np
import pandas as pd
import pytest

import symprobe

PLACES = np.indices((6, 6)).reshape(2, -1).T
STATES = pd.DataFrame(
    {"state": f"{context}{n}", "x": x, "y": y, "spot": n, "context": context}
    for context in "AB"
    for n, (x, y) in enumerate(PLACES)
)


@pytest.mark.parametrize(("kept", "share"), [(200, 1), (100, 0.5), (0, 0)])
def test_the_share_is_that_of_the_cells_that_keep_their_fields(kept, share):
    centres = np.random.default_rng(0).uniform(-1, 6, (2, 1, 200, 2))
    centres[1, :, :kept] = centres[0, :, :kept]
    maps = np.vstack(np.exp(-((PLACES[:, None] - centres) ** 2).sum(axis=3) / 2))
    found = symprobe.probe(maps, states=STATES, relations=["spot"]).summary.iloc[0]
    assert found.effect == pytest.approx(share, abs=0.12)
    assert (found.verdict == "encoded") == (kept > 0)


def test_border_cells_that_all_remap_are_not_stable():
    rng, to_walls = np.random.default_rng(0), np.hstack([PLACES, 5 - PLACES])
    draws = {
        str(draw): np.vstack([np.exp(-1.0 * to_walls[:, rng.integers(4, size=40)]) for _ in "AB"])
        for draw in range(5)
    }
    found = symprobe.probe(draws, states=STATES, relations=["spot"]).summary
    assert "encoded" not in set(found.verdict)
