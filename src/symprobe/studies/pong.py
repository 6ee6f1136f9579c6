"""Pong's mirror symmetry in DQN and PPO (Appendices E and G.3)."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from symprobe.runs.jobs import Job, finished, job_folder
from symprobe.runs.results import Results
from symprobe.settings.atari import FINAL, INITIAL, RETURNS, AtariTraining, GameName
from symprobe.settings.pong import Settings
from symprobe.sources.source import Source
from symprobe.studies import atari
from symprobe.studies.mirrors import mirror_results
from symprobe.support.errors import SymprobeError
from symprobe.support.extras import require
from symprobe.support.files import read_arrays

GAME: GameName = "Pong"


class Player(NamedTuple):
    """`job` leaves its weights in `file`."""

    source: str
    replicate: str
    job: Job
    file: str

    @property
    def play(self) -> str:
        return f"play-{self.job.name.partition('-')[2]}"


def players(settings: Settings) -> Iterator[Player]:
    if settings.checkpoints:
        paths = [Path(name) for name in settings.checkpoints]
        distinct = len({path.stem for path in paths}) == len(paths)
        for number, path in enumerate(paths, 1):
            job = Job(f"fetch-{number}", partial(atari.fetch, path.resolve(), GAME))
            yield Player(
                path.stem if distinct else f"{path.stem}-{number}", "0", job, atari.FETCHED
            )
        return
    for name in dict.fromkeys(settings.algorithms):
        if settings.agents == "zoo":
            yield Player(
                name, "0", Job(f"fetch-{name}", partial(atari.fetch, name, GAME)), atari.FETCHED
            )
            continue
        budget = settings.steps, settings.cpu_minutes
        for seed in range(settings.seeds):
            training = AtariTraining(
                name,
                GAME,
                getattr(settings, name),
                *budget,
                seed,
                checkpoint_minutes=settings.checkpoint_minutes,
            )
            yield Player(
                name, str(seed), atari.training_job(f"train-{name}-{seed}", training), FINAL
            )


def jobs(settings: Settings, run: Path) -> list[Job]:
    require("atari")
    listed = []
    for player in players(settings):
        work = partial(atari.play, player.job.name, player.file, GAME, settings.play)
        listed += [player.job, Job(player.play, work, (player.job.name,))]
    return listed


def results(settings: Settings, run: Path) -> Results:
    from symprobe.sources.atari import PLAYED

    done = [player for player in players(settings) if finished(run, player.play)]
    if not done:
        raise SymprobeError("No agent has played yet. Run the study's command again to go on.")
    curves, budgets = [], {}
    for player in (player for player in done if player.file == FINAL):
        returns, facts = read_arrays(job_folder(run, player.job.name) / RETURNS)
        identity = {
            "source": player.source,
            "task": GAME,
            "condition": "",
            "replicate": player.replicate,
        }
        curves.append(atari.curve(returns, facts["steps"]).assign(**identity))
        budgets[f"{player.source}, seed {player.replicate}"] = facts["steps"], facts["cpu_minutes"]
    found = mirror_results(
        "pong", (_read(player, run) for player in done), curves, settings.analysis
    )
    example = read_arrays(job_folder(run, done[0].play) / PLAYED)[0]["example"]
    return replace(found, arrays={f"example/{GAME}": example}, facts={"budgets": budgets})


def _read(player: Player, run: Path) -> Source:
    from symprobe.sources.atari import load_agent, played_source
    from symprobe.sources.mirrored import FRESH
    from symprobe.tasks.atari import GAMES

    folder, game = job_folder(run, player.job.name), GAMES[GAME]
    agent, own = load_agent(folder / player.file, game), player.file == FINAL
    return played_source(
        agent,
        load_agent(folder / INITIAL, game) if own else agent.untrained(),
        game,
        job_folder(run, player.play),
        source=player.source,
        replicate=player.replicate,
        step=read_arrays(folder / RETURNS)[1]["steps"] if own else None,
        notes=[] if own else [FRESH],
    )
