"""From final scores to gains, and from gains to the study's answers.

The transfers of one seed share their sources and their baselines. So each seed gives one number,
and every interval is Student's over those.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from symprobe.report.tables import main_rows
from symprobe.studies.summaries import interquartile_mean

LAYER = "fc1"
VALUE_LEARNERS = ("dqn", "qrdqn")
INTERVAL = ["low", "high"]


def over_seeds(values: pd.Series) -> tuple[float, float, float]:
    """The mean and its 95% interval, which one seed does not have.

    >>> np.round(over_seeds(pd.Series([1.0, 2.0, 3.0])), 2).tolist()
    [2.0, -0.48, 4.48]
    """
    mean, margin = values.mean(), stdtrit(values.count() - 1, 0.975) * values.sem()
    return mean, mean - margin, mean + margin


def baselines_table(finals: pd.DataFrame) -> pd.DataFrame:
    """Each learner's score from scratch. `times_random` and `lead` are those of its worst seed.

    The lead over random play is in units of `spread`, so no shift of the rewards changes it.
    """
    scratch = finals[finals.condition == "scratch"].groupby(["source", "task"], as_index=False)
    table = scratch.agg(
        seeds=("score", "size"),
        score=("score", "mean"),
        lowest=("score", "min"),
        random=("random", "first"),
        spread=("spread", "first"),
    )
    return table.assign(
        times_random=table.lowest / table.random.where(table.random > 0),
        lead=(table.lowest - table.random) / table.spread,
    ).drop(columns="spread")


def gains_table(finals: pd.DataFrame) -> pd.DataFrame:
    """`gain` is the change in score, as a share of the gap from random play to a reference.

    That is human play or, where no such score is published, the mean of all baselines in the game.
    """
    scratch = finals[finals.condition == "scratch"]
    reached = scratch[scratch.variant == "grid"].groupby("game").score.mean()
    run = ["source", "task", "replicate"]
    baselines = scratch[run].assign(baseline=scratch.life_return, baseline_score=scratch.score)
    both = finals[finals.condition != "scratch"].merge(baselines, on=run)
    gap = both.human.fillna(both.game.map(reached)) - both.random
    both = both.assign(
        pretrained=both.life_return,
        pretrained_score=both.score,
        gain=(both.score - both.baseline_score) / gap.where(gap > 0),
    )
    scores = ["baseline", "pretrained", "baseline_score", "pretrained_score", "gain"]
    return both[["source", "task", "condition", "replicate", "variant", "origin", *scores]]


def table1(gains: pd.DataFrame) -> pd.DataFrame:
    """The paper's table, in clipped returns per life, with whole games' scores beside it."""
    rows = []
    for (source, task, condition), own in gains.groupby(["source", "task", "condition"]):
        row = {"source": source, "task": task, "condition": condition, "seeds": len(own)}
        for side in ("baseline", "pretrained"):
            row |= {
                side: own[side].mean(),
                f"{side}_sd": own[side].std(),
                f"{side}_score": own[f"{side}_score"].mean(),
            }
        difference = over_seeds(own.pretrained - own.baseline)
        rows.append(row | dict(zip(["difference", *INTERVAL], difference, strict=True)))
    return pd.DataFrame(rows)


def overall_table(gains: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (source, variant, len(own), *over_seeds(_seed_gains(own)[source]))
        for (source, variant), own in gains.dropna(subset="gain").groupby(["source", "variant"])
    ]
    return pd.DataFrame(rows, columns=["source", "variant", "runs", "gain", *INTERVAL])


def comparisons_table(gains: pd.DataFrame, rotated_pair: tuple[str, ...]) -> pd.DataFrame:
    """Differences in gain: value learners less PPO, and rotated transfers less the upright one."""
    known = gains.dropna(subset="gain")
    rows = [
        (comparison, source, differences.count(), *over_seeds(differences))
        for comparison, source, differences in _differences(known, *rotated_pair)
        if differences.count()
    ]
    return pd.DataFrame(rows, columns=["comparison", "source", "seeds", "difference", *INTERVAL])


def _differences(gains: pd.DataFrame, origin: str, task: str) -> Iterator[tuple[str, str, Any]]:
    """(comparison, whose, its value in each seed)."""
    grid = gains[gains.variant == "grid"]
    typical = _seed_gains(grid)
    value_learners = [source for source in typical if source in VALUE_LEARNERS]
    if value_learners and "ppo" in typical:
        ahead = typical[value_learners].sub(typical["ppo"], axis="index")
        yield from _together_and_apart("against ppo", "value learners", ahead)
    upright = _seed_gains(grid[(grid.origin == origin) & (grid.task == task)])
    rotated = gains[gains.variant == "rotated"]
    for side, own in ("source", rotated.task == task), ("target", rotated.task != task):
        changes = _seed_gains(rotated[own]) - upright
        yield from _together_and_apart(f"rotated {side}", "all learners", changes)


def _together_and_apart(
    comparison: str, together: str, values: pd.DataFrame
) -> Iterator[tuple[str, str, Any]]:
    if len(values.columns) > 1:
        yield comparison, together, values.mean(axis="columns", skipna=False)
    for source in values:
        yield comparison, source, values[source]


def _seed_gains(gains: pd.DataFrame) -> pd.DataFrame:
    """(seeds, learners): the interquartile mean of the gains.

    In an unfinished study, a seed counts only once it has as many transfers as any other.
    """
    runs = gains.groupby(["replicate", "source"]).gain
    typical = runs.agg(lambda own: interquartile_mean(own.to_numpy()))
    return typical[runs.size() == runs.size().max()].unstack("source")


def symmetry_tables(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Each source's mirror symmetry beside its mean gain in the other games."""
    if not {"findings", "gains"} <= tables.keys():
        return {}
    agent, gains = ["source", "origin", "replicate"], tables["gains"]
    gain = gains[gains.variant == "grid"].groupby(agent, as_index=False).gain.mean()
    rows = main_rows(tables["findings"]).rename(columns={"task": "origin"})
    mirror = rows[(rows.layer == LAYER) & (rows.relation == "mirror")]
    sources = mirror[[*agent, "similarity", "effect"]].merge(gain, on=agent)
    return {"sources": sources, "correlations": correlations_table(sources)} if len(sources) else {}


def correlations_table(sources: pd.DataFrame) -> pd.DataFrame:
    """Pearson's r of symmetry with gain, among all sources and among those that differ by seed.

    The first may only reflect that learners and games differ. It is taken in each seed, and
    averaged as Fisher's z. The second has each learner and game's means removed.
    """
    rows = []
    for measure in ("similarity", "effect"):
        known = sources.dropna(subset=[measure, "gain"])
        seeds = [own for _, own in known.groupby("replicate") if len(own) > 3]
        in_seeds = pd.Series([own[measure].corr(own.gain) for own in seeds], dtype=float)
        rows.append((measure, "all sources", *np.tanh(over_seeds(np.arctanh(in_seeds)))))
        alike = known.groupby(["source", "origin"])[[measure, "gain"]]
        if (degrees := len(known) - alike.ngroups - 2) > 0:
            residuals = known[[measure, "gain"]] - alike.transform("mean")
            z = np.arctanh(residuals[measure].corr(residuals.gain))
            margin = 1.96 / np.sqrt(degrees)
            rows.append((measure, "one learner and game", *np.tanh([z, z - margin, z + margin])))
    table = pd.DataFrame(rows, columns=["symmetry", "among", "correlation", *INTERVAL])
    return table.dropna(subset="correlation")
