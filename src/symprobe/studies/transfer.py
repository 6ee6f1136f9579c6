"""Transfer between Atari games (Section 4, Appendices F and G.5)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.bootstrap import bootstrap, interquartile_mean
from symprobe.runs.jobs import Job, finished, job_folder
from symprobe.runs.results import Results, training_table
from symprobe.settings.atari import (
    FINAL,
    INITIAL,
    RETURNS,
    SNAPSHOT,
    Algorithm,
    AtariTraining,
    GameName,
)
from symprobe.settings.transfer import Settings
from symprobe.sources.source import Source
from symprobe.studies import atari
from symprobe.studies.mirrors import mirror_results
from symprobe.support.extras import require
from symprobe.support.files import read_arrays

MEANINGFUL_STEPS = 1_000_000


@dataclass(frozen=True)
class Run:
    """Training on `game`, from scratch or from the encoder of the run `origin`."""

    algorithm: Algorithm
    game: GameName
    seed: int
    rotated: bool = False
    origin: "Run | None" = None
    full: bool = False

    @property
    def variant(self) -> str:
        turned = self.rotated or (self.origin is not None and self.origin.rotated)
        return "full" if self.full else "rotated" if turned else "grid"

    @property
    def task(self) -> str:
        return self.game + "-rotated" * self.rotated

    @property
    def condition(self) -> str:
        return (
            f"from {'fully trained ' * self.full}{self.origin.task}" if self.origin else "scratch"
        )

    @property
    def name(self) -> str:
        route = f"{self.origin.task}-to-{self.task}" if self.origin else self.task
        return f"{self.variant}-{self.algorithm}-{route}-{self.seed}"

    @property
    def baseline(self) -> "Run":
        return replace(self, origin=None, full=False)

    @property
    def probe(self) -> str:
        return f"probe-{self.algorithm}-{self.game}-{self.seed}"


def runs(settings: Settings) -> Iterator[Run]:
    games = list(dict.fromkeys(settings.games))
    for algorithm, seed in product(dict.fromkeys(settings.algorithms), range(settings.seeds)):
        baselines = {game: Run(algorithm, game, seed) for game in games}
        yield from baselines.values()
        for source, target in permutations(baselines.values(), 2):
            yield replace(target, origin=source)
            if seed < settings.full_seeds:
                yield replace(target, origin=source, full=True)
        if seed < settings.rotated_seeds and {"SpaceInvaders", "Pong"} <= baselines.keys():
            source, target = baselines["SpaceInvaders"], baselines["Pong"]
            turned_source, turned_target = (replace(run, rotated=True) for run in (source, target))
            yield from (turned_source, replace(target, origin=turned_source))
            yield from (turned_target, replace(turned_target, origin=source))


def jobs(settings: Settings, run: Path) -> list[Job]:
    require("atari")
    listed: dict[str, Job] = {}
    for one in runs(settings):
        encoder = (one.origin.name, FINAL if one.full else SNAPSHOT) if one.origin else None
        if one.origin and one.full and settings.full_sources == "zoo":
            encoder = zoo, _ = f"fetch-{one.algorithm}-{one.origin.game}", atari.FETCHED
            listed[zoo] = Job(zoo, partial(atari.fetch, one.algorithm, one.origin.game))
        only_a_source = one.rotated and one.game != "Pong"
        training = AtariTraining(
            one.algorithm,
            one.game,
            getattr(settings, one.algorithm),
            settings.source_steps if only_a_source else settings.steps,
            seed=one.seed,
            rotated=one.rotated,
            snapshot_step=None if one.origin else settings.source_steps,
            checkpoint_minutes=settings.checkpoint_minutes,
        )
        listed[one.name] = atari.training_job(one.name, training, encoder)
        if not one.origin and not one.rotated:
            work = partial(atari.play, one.name, SNAPSHOT, one.game, settings.play)
            listed[one.probe] = Job(one.probe, work, (one.name,))
    return list(listed.values())


def results(settings: Settings, run: Path) -> Results:
    from symprobe.sources.atari import PLAYED

    done = {
        r: read_arrays(job_folder(run, r.name) / RETURNS)
        for r in runs(settings)
        if finished(run, r.name)
    }
    curves = [
        atari.curve(returns, facts["steps"]).assign(**_identity(one), variant=one.variant)
        for one, (returns, facts) in done.items()
    ]
    finals = {
        one: {kind: pd.Series(log[-settings.window :, 1]).mean() for kind, log in returns.items()}
        for one, (returns, _) in done.items()
    }
    probed = [
        one for one in done if one == one.baseline and not one.rotated and finished(run, one.probe)
    ]
    found = Results("transfer", {"training": training_table(curves)})
    if probed:
        found = mirror_results(
            "transfer", (_read(one, settings, run) for one in probed), curves, settings.analysis
        )
    gains = pd.DataFrame(
        _gain(one, finals) for one in finals if one.origin and one.baseline in finals
    )
    tables = (
        {"gains": gains, "table1": _table1(gains), "overall": _overall(gains)} if len(gains) else {}
    )
    examples = {
        f"example/{r.game}": read_arrays(job_folder(run, r.probe) / PLAYED)[0]["example"]
        for r in probed
    }
    return replace(
        found,
        tables={**found.tables, **tables},
        arrays=examples,
        facts={"too_short": settings.steps < MEANINGFUL_STEPS},
    )


def _identity(one: Run) -> dict[str, Any]:
    return {
        "source": one.algorithm,
        "task": one.task,
        "condition": one.condition,
        "replicate": str(one.seed),
    }


def _gain(one: Run, finals: dict[Run, dict[str, float]]) -> dict[str, Any]:
    """`gain` is the change in score, as a share of the gap from random play to human play."""
    from symprobe.tasks.atari import GAMES

    ours, theirs, game = finals[one], finals[one.baseline], GAMES[one.game]
    return {
        **_identity(one),
        **{"variant": one.variant, "origin": one.origin.task if one.origin else ""},
        **{"baseline": theirs["lives"], "pretrained": ours["lives"]},
        **{"baseline_score": theirs["games"], "pretrained_score": ours["games"]},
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
    from symprobe.sources.atari import load_agent, played_source
    from symprobe.tasks.atari import GAMES

    game = GAMES[one.game]
    agent, untrained = (
        load_agent(job_folder(run, one.name) / f, game) for f in (SNAPSHOT, INITIAL)
    )
    identity = {"source": one.algorithm, "replicate": str(one.seed), "step": settings.source_steps}
    return played_source(agent, untrained, game, job_folder(run, one.probe), **identity)
