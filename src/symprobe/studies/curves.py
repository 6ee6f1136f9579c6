"""The table of training curves, which every study saves."""

from collections.abc import Sequence

import pandas as pd

TRAINING_COLUMNS = ("source", "task", "condition", "replicate", "step", "return", "optimal_share")


def training_table(curves: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """training.csv, whose standard columns stay empty where a study has nothing for them."""
    table = pd.concat(curves, ignore_index=True) if curves else pd.DataFrame()
    return table.reindex(columns=list(dict.fromkeys([*TRAINING_COLUMNS, *table.columns])))
