"""Transfer between games (Section 4, Appendices F and G.5)."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.bootstrap import bootstrap, interquartile_mean
from symprobe.atari import jobs as atari_jobs
from symprobe.atari.catalogue import load_games
from symprobe.atari.game import Game
from symprobe.atari.settings import RETURNS, SNAPSHOT, GameTraining
from symprobe.probing import Probe
from symprobe.runs.jobs import Job, finished, job_folder
from symprobe.runs.outcome import Outcome
from symprobe.sources.examined import examined_source
from symprobe.sources.sb3.files import FINAL, INITIAL
from symprobe.sources.source import Source
from symprobe.studies.curves import training_table
from symprobe.studies.transfer.design import Run, folder_name, runs
from symprobe.studies.transfer.settings import Settings
from symprobe.support.errors import SymprobeError
from symprobe.support.files import read_arrays

MEANINGFUL_STEPS = 1_000_000


def jobs(settings: Settings, run: Path) -> list[Job]:
    games = load_games(settings.games)
    _check(settings, games)
    listed = {
        _random_job(name): Job(_random_job(name), partial(atari_jobs.record_random_play, game))
        for name, game in games.items()
        if game.reference_scores is None
    }
    for one in runs(settings):
        encoder = (one.origin.name, FINAL if one.full else SNAPSHOT) if one.origin else None
        if one.origin and one.full and settings.full_sources == "zoo":
            zoo = f"fetch-{one.algorithm}-{one.origin.game}"
            encoder = zoo, atari_jobs.FETCHED
            listed[zoo] = Job(zoo, partial(atari_jobs.fetch, one.algorithm, games[one.origin.game]))
        only_a_source = one.rotated and one.game == settings.rotated_pair[0]
        training = GameTraining(
            one.algorithm,
            games[one.game],
            getattr(settings, one.algorithm),
            settings.source_steps if only_a_source else settings.steps,
            seed=one.seed,
            rotated=one.rotated,
            snapshot_step=None if one.origin else settings.source_steps,
            checkpoint_minutes=settings.checkpoint_minutes,
        )
        listed[one.name] = atari_jobs.training_job(one.name, training, encoder)
        if not one.origin and not one.rotated:
            work = partial(
                atari_jobs.record_play, one.name, SNAPSHOT, games[one.game], settings.play
            )
            listed[one.probe] = Job(one.probe, work, (one.name,))
    return list(listed.values())


def _random_job(game: str) -> str:
    return folder_name(f"random-{game}")


def _check(settings: Settings, games: dict[str, Game]) -> None:
    shape = games[settings.games[0]].frame.shape
    if settings.rotates and (len(shape) != 3 or shape[1] != shape[2]):
        raise SymprobeError(
            f"Only square images can be rotated, and the games show {shape}. Leave the rotated "
            "runs out with --rotated-seeds 0."
        )


def outcome(settings: Settings, run: Path) -> Outcome:
    from symprobe.atari.play import Played

    done = {
        r: read_arrays(job_folder(run, r.name) / RETURNS)
        for r in runs(settings)
        if finished(run, r.name)
    }
    curves = [
        atari_jobs.curve(returns, facts["steps"]).assign(**_identity(one), variant=one.variant)
        for one, (returns, facts) in done.items()
    ]
    finals = {
        one: {kind: pd.Series(log[-settings.window :, 1]).mean() for kind, log in returns.items()}
        for one, (returns, _) in done.items()
    }
    probed = [
        one for one in done if one == one.baseline and not one.rotated and finished(run, one.probe)
    ]
    probe, examples = Probe(settings.analysis), {}
    for one in probed:
        probe.add(_read(one, settings, run))
        examples[f"example/{one.game}"] = Played.read(job_folder(run, one.probe)).example
    tables = {"training": training_table(curves)}
    gains = pd.DataFrame(
        _gain(one, finals) for one in finals if one.origin and one.baseline in finals
    )
    if len(gains):
        tables |= {"gains": gains, "table1": _table1(gains), "overall": _overall(gains)}
    facts = {"too_short": settings.steps < MEANINGFUL_STEPS}
    return probe.outcome("transfer", tables, examples, facts)


def _identity(one: Run) -> dict[str, Any]:
    return {
        "source": one.algorithm,
        "task": one.task,
        "condition": one.condition,
        "replicate": str(one.seed),
    }


def _gain(one: Run, finals: dict[Run, dict[str, float]]) -> dict[str, Any]:
    """`gain` is the change in score, as a share of the gap from random play to human play."""
    from symprobe.atari.games import GAMES

    ours, theirs, game = finals[one], finals[one.baseline], GAMES[one.game]
    return {
        **_identity(one),
        "variant": one.variant,
        "origin": one.origin.task if one.origin else "",
        "baseline": theirs["lives"],
        "pretrained": ours["lives"],
        "baseline_score": theirs["games"],
        "pretrained_score": ours["games"],
        "gain": (ours["games"] - theirs["games"]) / (game.human_score - game.random_score),
    }


def _table1(gains: pd.DataFrame) -> pd.DataFrame:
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
        difference = bootstrap([own.pretrained - own.baseline])
        rows.append(row | dict(zip(("difference", "low", "high"), difference, strict=True)))
    return pd.DataFrame(rows)


def _overall(gains: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (source, variant), own in gains[np.isfinite(gains.gain)].groupby(["source", "variant"]):
        strata = [route.gain for _, route in own.groupby(["task", "condition"])]
        rows.append((source, variant, len(own), *bootstrap(strata, interquartile_mean)))
    return pd.DataFrame(rows, columns=["source", "variant", "runs", "gain", "low", "high"])


def _read(one: Run, settings: Settings, run: Path) -> Source:
    from symprobe.atari.games import GAMES
    from symprobe.atari.play import Played, load_agent

    game = GAMES[one.game]
    agent, untrained = (
        load_agent(job_folder(run, one.name) / f, game) for f in (SNAPSHOT, INITIAL)
    )
    examination = Played.read(job_folder(run, one.probe)).examination(game, one.probe, agent)
    seed, step = str(one.seed), settings.source_steps
    return examined_source(examination, untrained, one.algorithm, seed, step)
