"""Transfer between games (Section 4, Appendices F and G.5)."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations, product
from typing import Any

import numpy as np
import pandas as pd

from symprobe.atari.game import Game, GameTraining
from symprobe.atari.settings import FINAL, RETURNS, SNAPSHOT, Algorithm
from symprobe.probing import Probe
from symprobe.runs.jobs import Job, JobFolders
from symprobe.runs.outcome import Outcome
from symprobe.studies import games as game_jobs
from symprobe.studies.summaries import training_table
from symprobe.studies.transfer import tables
from symprobe.studies.transfer.settings import TransferStudy
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError
from symprobe.support.files import read_arrays, read_json

MEANINGFUL_STEPS = 1_000_000
SPREAD_OF_PUBLISHED = 0.1  # of the way from random to human play, as only their means are known


def folder_name(text: str) -> str:
    """An id such as `module:Family/Game-v0`, as every file system takes it."""
    return re.sub(r"[^\w.-]", "_", text)


@dataclass(frozen=True)
class GameRun:
    """Training on `game`, from scratch or from the encoder of the run `origin`."""

    algorithm: Algorithm
    game: str
    seed: int
    rotated: bool = False
    origin: "GameRun | None" = None
    full: bool = False

    @property
    def variant(self) -> str:
        turned = self.rotated or (self.origin is not None and self.origin.rotated)
        return "full" if self.full else "rotated" if turned else "grid"

    @property
    def task(self) -> str:
        return f"{self.game}-rotated" if self.rotated else self.game

    @property
    def condition(self) -> str:
        if self.origin is None:
            return "scratch"
        return f"from fully trained {self.origin.task}" if self.full else f"from {self.origin.task}"

    @property
    def name(self) -> str:
        route = f"{self.origin.task}-to-{self.task}" if self.origin else self.task
        return folder_name(f"{self.variant}-{self.algorithm}-{route}-{self.seed}")

    @property
    def identity(self) -> dict[str, str]:
        """Its columns in the tables."""
        return {
            "source": self.algorithm,
            "task": self.task,
            "condition": self.condition,
            "replicate": str(self.seed),
            "variant": self.variant,
        }

    @property
    def is_probed(self) -> bool:
        return self.origin is None and not self.rotated

    @property
    def probe(self) -> str:
        return folder_name(f"probe-{self.algorithm}-{self.game}-{self.seed}")


def runs(settings: TransferStudy) -> Iterator[GameRun]:
    """Seed after seed, so that an unfinished study has whole replicates."""
    games = list(dict.fromkeys(settings.games))
    for seed, algorithm in product(range(settings.seeds), dict.fromkeys(settings.algorithms)):
        baselines = {game: GameRun(algorithm, game, seed) for game in games}
        yield from baselines.values()
        for source, target in permutations(baselines.values(), 2):
            yield replace(target, origin=source)
            if seed < settings.full_seeds:
                yield replace(target, origin=source, full=True)
        if seed < settings.rotated_seeds and settings.rotates:
            source, target = (baselines[game] for game in settings.rotated_pair)
            turned_source, turned_target = (replace(run, rotated=True) for run in (source, target))
            yield from (turned_source, replace(target, origin=turned_source))
            yield from (turned_target, replace(turned_target, origin=source))


def jobs(settings: TransferStudy) -> list[Job]:
    games = game_jobs.load_games(settings.games)
    shape = games[settings.games[0]].frame.shape
    if settings.rotates and (len(shape) != 3 or shape[1] != shape[2]):
        raise SymprobeError(
            f"Only square images can be rotated, and the games show {shape}. Leave the rotated "
            "runs out with --rotated-seeds 0."
        )
    listed: dict[str, Job] = {}
    for name, game in games.items():
        if game.reference_scores is None:
            work = partial(game_jobs.record_random_play, game, 2 * settings.steps)
            listed[_random_job(name)] = Job(_random_job(name), work, uses_device=False)
    for one in runs(settings):
        encoder = (one.origin.name, FINAL if one.full else SNAPSHOT) if one.origin else None
        if one.origin and one.full and settings.full_sources == "zoo":
            zoo = f"fetch-{one.algorithm}-{one.origin.game}"
            encoder = zoo, game_jobs.FETCHED
            listed[zoo] = game_jobs.fetch_job(zoo, one.algorithm, games[one.origin.game])
        game = games[one.game]
        only_a_source = one.rotated and one.game == settings.rotated_pair[0]
        training = GameTraining(
            one.algorithm,
            game,
            getattr(settings, one.algorithm),
            settings.source_steps if only_a_source else settings.steps,
            seed=one.seed,
            rotated=one.rotated,
            snapshot_step=None if one.origin else settings.source_steps,
            checkpoint_minutes=settings.checkpoint_minutes,
        )
        listed[one.name] = game_jobs.training_job(one.name, training, encoder)
        if one.is_probed:
            agent = one.name, SNAPSHOT
            listed[one.probe] = game_jobs.play_job(one.probe, agent, game, settings.play)
    return list(listed.values())


def _random_job(game: str) -> str:
    return folder_name(f"random-{game}")


def outcome(settings: TransferStudy, folder_of: JobFolders) -> Outcome:
    games = game_jobs.load_games(settings.games)
    probe, examples, curves, rows = Probe(settings.analysis), dict[str, Array](), [], []
    for one in runs(settings):
        if not (folder := folder_of(one.name)):
            continue
        game, (returns, facts) = games[one.game], read_arrays(folder / RETURNS)
        curves.append(game_jobs.curve(returns, facts["steps"]).assign(**one.identity))
        last = {kind: pd.Series(log[-settings.window :, 1]).mean() for kind, log in returns.items()}
        origin = one.origin.task if one.origin else ""
        result = {"score": last["games"], "life_return": last["lives"], "origin": origin}
        rows.append(one.identity | result | _references(game, folder_of))
        if one.is_probed and (play := folder_of(one.probe)):
            agent = folder / SNAPSHOT, play, one.algorithm, str(one.seed)
            source, example = game_jobs.played_source(game, *agent)
            probe.add(source)
            examples |= example
    if not rows:
        raise SymprobeError("No agent has finished. Run the study's command again to go on.")
    finals = pd.DataFrame(rows)
    found = {"training": training_table(curves), "baselines": tables.baselines_table(finals)}
    if len(gains := tables.gains_table(finals)):
        found |= {
            "gains": gains,
            "table1": tables.table1(gains),
            "overall": tables.overall_table(gains),
            "comparisons": tables.comparisons_table(gains, settings.rotated_pair),
        }
    too_short = games[settings.games[0]].is_atari and settings.steps < MEANINGFUL_STEPS
    probed = probe.outcome("transfer", found, examples, {"too_short": too_short})
    return replace(probed, tables={**probed.tables, **tables.symmetry_tables(probed.tables)})


def _references(game: Game, folder_of: JobFolders) -> dict[str, Any]:
    random, human = game.reference_scores or (np.nan, np.nan)
    spread = SPREAD_OF_PUBLISHED * (human - random)
    if not game.reference_scores and (folder := folder_of(_random_job(game.name))):
        scores = read_json(folder / game_jobs.RANDOM_SCORES)
        random, spread = np.mean(scores), np.std(scores)
    return {"game": game.name, "random": random, "spread": spread, "human": human}
