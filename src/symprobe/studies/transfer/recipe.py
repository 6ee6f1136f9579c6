"""Transfer between games (Section 4, Appendices F and G.5)."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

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
from symprobe.studies.transfer import tables
from symprobe.studies.transfer.design import Run, folder_name, runs
from symprobe.studies.transfer.settings import Settings
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError
from symprobe.support.files import read_arrays, read_json

MEANINGFUL_STEPS = 1_000_000
SPREAD_OF_PUBLISHED = 0.1  # of the way from random to human play, as only their means are known


def jobs(settings: Settings, run: Path) -> list[Job]:
    games = load_games(settings.games)
    _check(settings, games)
    listed: dict[str, Job] = {}
    for name, game in games.items():
        if game.reference_scores is None:
            work = partial(atari_jobs.record_random_play, game, 2 * settings.steps)
            listed[_random_job(name)] = Job(_random_job(name), work, uses_device=False)
    for one in runs(settings):
        encoder = (one.origin.name, FINAL if one.full else SNAPSHOT) if one.origin else None
        if one.origin and one.full and settings.full_sources == "zoo":
            zoo = f"fetch-{one.algorithm}-{one.origin.game}"
            encoder = zoo, atari_jobs.FETCHED
            listed[zoo] = atari_jobs.fetch_job(zoo, one.algorithm, games[one.origin.game])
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
        if one.is_probed:
            agent = one.name, SNAPSHOT
            listed[one.probe] = atari_jobs.play_job(
                one.probe, agent, games[one.game], settings.play
            )
    return list(listed.values())


def _random_job(game: str) -> str:
    return folder_name(f"random-{game}")


def _check(settings: Settings, games: dict[str, Game]) -> None:
    for algorithm in settings.algorithms:
        own = getattr(settings, algorithm)
        idle = own.rollout - 1 if algorithm == "ppo" else own.learning_starts
        if settings.source_steps <= idle:
            raise SymprobeError(
                f"{algorithm} makes no update in its first {idle:,} steps, so nothing would be "
                f"learned in {settings.source_steps:,}. Raise --steps and --source-steps."
            )
    shape = games[settings.games[0]].frame.shape
    if settings.rotates and (len(shape) != 3 or shape[1] != shape[2]):
        raise SymprobeError(
            f"Only square images can be rotated, and the games show {shape}. Leave the rotated "
            "runs out with --rotated-seeds 0."
        )


def outcome(settings: Settings, run: Path) -> Outcome:
    games = load_games(settings.games)
    done = [one for one in runs(settings) if finished(run, one.name)]
    if not done:
        raise SymprobeError("No agent has finished. Run the study's command again to go on.")
    curves, rows = [], []
    for one in done:
        returns, facts = read_arrays(job_folder(run, one.name) / RETURNS)
        curves.append(atari_jobs.curve(returns, facts["steps"]).assign(**one.identity))
        last = {kind: pd.Series(log[-settings.window :, 1]).mean() for kind, log in returns.items()}
        origin = one.origin.task if one.origin else ""
        result = {"score": last["games"], "life_return": last["lives"], "origin": origin}
        rows.append(one.identity | result | _references(games[one.game], run))
    finals = pd.DataFrame(rows)
    found = {"training": training_table(curves), "baselines": tables.baselines_table(finals)}
    if len(gains := tables.gains_table(finals)):
        found |= {
            "gains": gains,
            "table1": tables.table1(gains),
            "overall": tables.overall_table(gains),
            "comparisons": tables.comparisons_table(gains, settings.rotated_pair),
        }
    probe, examples = Probe(settings.analysis), {}
    for one in done:
        if one.is_probed and finished(run, one.probe):
            source, example = _read(one, games[one.game], settings.source_steps, run)
            probe.add(source)
            if example.size:
                examples[f"example/{one.game}"] = example
    too_short = games[settings.games[0]].is_atari and settings.steps < MEANINGFUL_STEPS
    probed = probe.outcome("transfer", found, examples, {"too_short": too_short})
    return replace(probed, tables={**probed.tables, **tables.symmetry_tables(probed.tables)})


def _references(game: Game, run: Path) -> dict[str, Any]:
    random, human = game.reference_scores or (np.nan, np.nan)
    spread = SPREAD_OF_PUBLISHED * (human - random)
    if finished(run, job := _random_job(game.name)):
        scores = read_json(job_folder(run, job) / atari_jobs.RANDOM_SCORES)
        random, spread = np.mean(scores), np.std(scores)
    return {"game": game.name, "random": random, "spread": spread, "human": human}


def _read(one: Run, game: Game, step: int, run: Path) -> tuple[Source, Array]:
    """A baseline at the step at which its encoder is taken, and a screen with its mirror."""
    from symprobe.atari.play import Played, load_agent

    folder, played = job_folder(run, one.name), Played.read(job_folder(run, one.probe))
    agent, untrained = (load_agent(folder / file, game) for file in (SNAPSHOT, INITIAL))
    examination = played.examination(game, one.probe, agent)
    source = examined_source(examination, untrained, one.algorithm, str(one.seed), step)
    return source, played.example
