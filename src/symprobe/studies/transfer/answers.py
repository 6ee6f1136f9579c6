"""The transfer study's results in words."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from symprobe.report.wording import interval, joined

Tables: TypeAlias = Mapping[str, pd.DataFrame]
COMPETENT = 0.5  # the lead over random play, in the spread of its games' scores


def answers(tables: Tables) -> list[str]:
    if "overall" not in tables:
        return ["No transfer has finished."]
    overall = tables["overall"]
    grid = overall[overall.variant == "grid"]
    warnings = _weak_baselines(tables["baselines"]) if "baselines" in tables else []
    if grid.empty:
        return [
            *warnings,
            "No gain can be given: the baselines finished no game, or beat no random player.",
        ]
    if "gains" in tables:
        warnings += _left_out(tables["gains"])
    if grid.low.isna().all():
        return [*warnings, "One seed cannot tell a gain from chance. Pass --seeds 5 or more."]
    sentences = [_who_gains(grid)]
    if "comparisons" in tables:
        sentences += [*_against_ppo(tables["comparisons"]), *_rotation(tables["comparisons"])]
    if "correlations" in tables:
        sentences += _symmetry(tables["correlations"])
    return [*sentences, *warnings]


def key_numbers(tables: Tables) -> pd.DataFrame | None:
    """The numbers behind `answers`."""
    if "overall" not in tables:
        return None
    rows = [
        (f"gain of {row.source}", interval(row.gain, row.low, row.high))
        for row in tables["overall"].itertuples()
        if row.variant == "grid"
    ]
    if "comparisons" in tables:
        for row in tables["comparisons"].drop_duplicates("comparison").itertuples():
            rotated = row.comparison.startswith("rotated")
            name = f"{row.comparison} less upright" if rotated else f"{row.source} less ppo"
            rows.append((name, interval(row.difference, row.low, row.high)))
    if "correlations" in tables:
        rows += [
            (
                f"correlation with symmetry, {row.among}",
                interval(row.correlation, row.low, row.high),
            )
            for row in tables["correlations"].itertuples()
            if row.symmetry == "effect"
        ]
    return pd.DataFrame(rows, columns=["quantity", "estimate"]) if rows else None


def _word(row: Any, above: str, below: str, unclear: str) -> str:
    """By where the row's interval lies from 0."""
    if row.low > 0:
        return above
    return below if row.high < 0 else unclear


def _weak_baselines(baselines: pd.DataFrame) -> list[str]:
    weak = baselines[~(baselines.lead > COMPETENT)]
    if weak.empty:
        return []
    names = joined([f"{row.source} in {row.task}" for row in weak.itertuples()], most=3)
    return [f"From scratch, a seed of {names} is not far above random play, which weakens this."]


def _left_out(gains: pd.DataFrame) -> list[str]:
    games = list(gains.task[gains.gain.isna()].unique())
    reason = "the baselines finished no game there, or did not beat random play"
    return [f"Transfers to {joined(games, most=3)} are left out: {reason}."] if games else []


def _who_gains(grid: pd.DataFrame) -> str:
    words = [
        _word(row, "helps", "hurts", "makes no clear difference to") for row in grid.itertuples()
    ]
    sized = grid.source + grid.gain.map(" (a gain of {:+.2f})".format)
    clauses = [f"{word} {joined(own)}" for word, own in sized.groupby(np.array(words), sort=False)]
    return f"Starting from another game's encoder {', and '.join(clauses)}."


def _against_ppo(comparisons: pd.DataFrame) -> list[str]:
    rows = comparisons[comparisons.comparison == "against ppo"]
    if rows.empty:
        return []
    row = rows.iloc[0]
    who = "Value learners transfer" if len(rows) > 1 else f"{row.source} transfers"
    how = _word(row, "better", "worse", "neither clearly better nor clearly worse")
    return [f"{who} {how} than ppo."]


def _rotation(comparisons: pd.DataFrame) -> list[str]:
    rows = comparisons[comparisons.comparison.str.startswith("rotated")]
    changes = {
        row.comparison.removeprefix("rotated "): _word(
            row, "raises", "lowers", "does not clearly change"
        )
        for row in rows.drop_duplicates("comparison").itertuples()
    }
    if len(set(changes.values())) == 1:
        changes = {" or the ".join(changes): min(changes.values())}
    clauses = [f"turning the {side} game by 90° {verb} the gain" for side, verb in changes.items()]
    return [f"{', and '.join(clauses).capitalize()}."] if clauses else []


def _symmetry(correlations: pd.DataFrame) -> list[str]:
    where = {
        "all sources": "across learners and games",
        "one learner and game": "among the seeds of one learner and game",
    }
    links = {
        where[row.among]: _word(row, "more", "less", "")
        for row in correlations[correlations.symmetry == "effect"].itertuples()
    }
    if not any(links.values()):
        return ["A source's mirror symmetry shows no clear link with its gain."] if links else []
    clear = joined([f"{link} {among}" for among, link in links.items() if link])
    unclear = "".join(f", but not clearly {among}" for among, link in links.items() if not link)
    return [f"Sources with more mirror symmetry gain {clear}{unclear}."]
