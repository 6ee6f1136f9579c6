import numpy as np
import pandas as pd
import pytest

import symprobe

CLASSES, COPIES = 8, 6


def copied_task():
    """Each state spreads its class's chances over the copies of the next class in its own way."""
    rng, rows = np.random.default_rng(0), []
    for kind in range(CLASSES):
        onward = rng.uniform(0.3, 0.9)
        for copy in range(COPIES):
            state = f"{kind}.{copy}x"
            rows.append((state, "go", "end", 1 - onward, kind))
            for other, share in enumerate(rng.dirichlet(np.ones(COPIES))):
                rows.append((state, "go", f"{(kind + 1) % CLASSES}.{other}x", onward * share, 0))
    return pd.DataFrame(rows, columns=["state", "action", "next_state", "probability", "reward"])


@pytest.mark.parametrize("decimals", [6, 9, 12, 17])
def test_rounded_probabilities_give_the_classes_of_the_exact_ones(decimals):
    outcome = symprobe.reduce(copied_task().round({"probability": decimals}))
    kinds = outcome.classes.state.str[0]
    assert outcome.classes["class"].nunique() == CLASSES
    assert (outcome.classes["class"].groupby(kinds).nunique() == 1).all()
    assert any("rounded" in note for note in outcome.notes) == (decimals < 17)


def test_a_real_difference_above_the_rounding_still_counts():
    table = copied_task()
    table.loc[[0, 1], "probability"] += [1e-4, -1e-4]
    outcome = symprobe.reduce(table.round({"probability": 6}))
    classes = outcome.classes.set_index("state")["class"]
    assert classes["0.0x"] != classes["0.1x"]
