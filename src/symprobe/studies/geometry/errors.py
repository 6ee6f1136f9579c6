"""How far the prediction from outputs misses, beside a rival that knows only the objective."""

import numpy as np
import pandas as pd

from symprobe.settings.training import SOLVED
from symprobe.studies.geometry.settings import OPTIONS

RELATIONS = ("mdp", "policy")
# The form of the prediction was fixed on these, before any others were run.
FIXED_ON_TASK, FIXED_ON_LEARNERS = "labyrinth-small", ("dqn", "ppo")
NETWORK = ["source", "task", "layer"]


def with_rival(predictions: pd.DataFrame) -> pd.DataFrame:
    """Adds `held_out`, and `by_objective` for the agents whose option was changed.

    If the objective decides the pattern, they show what the plain learner shows in that task.
    """
    changed = predictions.setting != predictions.option.map(lambda name: OPTIONS[name].plain)
    plain = predictions.similarity.mask(changed)
    mean = plain.groupby([predictions[key] for key in (*NETWORK, "relation")]).transform("mean")
    fixed_on = (predictions.task == FIXED_ON_TASK) & predictions.source.isin(FIXED_ON_LEARNERS)
    return predictions.assign(by_objective=mean.where(changed), held_out=~fixed_on)


def errors(predictions: pd.DataFrame) -> pd.DataFrame:
    """`mean_errors` for each network in each task."""
    networks = predictions.groupby([*NETWORK, "predicted_from", "held_out"], sort=False)
    return networks.apply(mean_errors).reset_index()


def mean_errors(rows: pd.DataFrame) -> pd.Series:
    """Mean absolute errors in the paper's measure, over agents and relations.

    `error` covers all agents, and `solved_error` those that solve their task. The last two cover
    only the agents whose option was changed, for which both accounts make a prediction.
    """
    miss = (rows.predicted - rows.similarity).abs()
    return pd.Series(
        {
            "error": miss.mean(),
            "bias": np.mean(rows.predicted - rows.similarity),
            "solved_error": miss[rows.optimal_share >= SOLVED].mean(),
            "outputs_error": miss[rows.by_objective.notna()].mean(),
            "objective_error": (rows.by_objective - rows.similarity).abs().mean(),
        }
    )
