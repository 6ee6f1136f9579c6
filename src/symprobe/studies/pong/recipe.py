"""Pong's mirror symmetry in DQN and PPO (Appendices E and G.3)."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from symprobe.atari.game import Game, GameTraining
from symprobe.atari.settings import FINAL, RETURNS, STOCK_GREYS, Greys
from symprobe.probing import Probe
from symprobe.runs.jobs import Job, JobFolders
from symprobe.runs.outcome import Outcome
from symprobe.sources.source import Source
from symprobe.studies.games import (
    FETCHED,
    curve,
    fetch_job,
    load_games,
    play_job,
    played_source,
    training_job,
)
from symprobe.studies.pong.settings import PongStudy
from symprobe.studies.summaries import training_table
from symprobe.support.errors import SymprobeError
from symprobe.support.files import read_arrays
from symprobe.support.remarks import Remark

GAME = "Pong"
COURT = Greys(centre=87, scale=64)  # the court is then 0, and a paddle about 1
OTHERS_LABELS = Remark(
    "Rows that name another agent's actions take those as the policy labels, in the same states. "
    "They are not circular. The mirror's share moves a little, as policy is one of its controls."
)


class PongAgent(NamedTuple):
    """`job` leaves its weights in `file`."""

    source: str
    replicate: str
    job: Job
    file: str

    @property
    def play(self) -> str:
        return f"play-{self.job.name.partition('-')[2]}"

    def weights(self, jobs: Path) -> Path:
        return jobs / self.job.name / self.file


def players(settings: PongStudy, game: Game) -> Iterator[PongAgent]:
    paths = [Path(name) for name in settings.checkpoints]
    distinct = len({path.stem for path in paths}) == len(paths)
    for number, path in enumerate(paths, 1):
        job = fetch_job(f"fetch-{number}", path.resolve(), game)
        yield PongAgent(path.stem if distinct else f"{path.stem}-{number}", "0", job, FETCHED)
    for name in dict.fromkeys(() if paths else settings.algorithms):
        if settings.agents == "zoo":
            yield PongAgent(name, "0", fetch_job(f"fetch-{name}", name, game), FETCHED)
            continue
        for seed in range(settings.seeds):
            training = GameTraining(
                name,
                game,
                getattr(settings, name),
                settings.steps,
                settings.cpu_minutes,
                seed,
                checkpoint_minutes=settings.checkpoint_minutes,
                greys=COURT if settings.centre_pixels else STOCK_GREYS,
            )
            yield PongAgent(name, str(seed), training_job(f"train-{name}-{seed}", training), FINAL)


def jobs(settings: PongStudy) -> list[Job]:
    game, listed = load_games([GAME])[GAME], []
    for player in players(settings, game):
        agent = player.job.name, player.file
        listed += [player.job, play_job(player.play, agent, game, settings.play)]
    return listed


def outcome(settings: PongStudy, folder_of: JobFolders) -> Outcome:
    game = load_games([GAME])[GAME]
    done = [(one, folder) for one in players(settings, game) if (folder := folder_of(one.play))]
    if not done:
        raise SymprobeError("No agent has played yet. Run the study's command again to go on.")
    probe, examples, curves, budgets, on_gpu = Probe(settings.analysis), [], [], {}, {}
    for player, play in done:
        weights = player.weights(play.parent)
        own = game, weights, play, player.source, player.replicate
        source, example = played_source(*own)
        probe.add(source)
        examples.append(example)
        if other := _other(player, [one for one, _ in done]):
            probe.add(_labelled_by(other, played_source(*own, other.weights(play.parent))[0]))
        if player.file == FINAL:
            returns, facts = read_arrays(weights.with_name(RETURNS))
            identity = {"source": player.source, "task": GAME, "replicate": player.replicate}
            curves.append(curve(returns, facts["steps"]).assign(condition="", **identity))
            name = f"{player.source}, seed {player.replicate}"
            budgets[name] = facts["steps"], facts["cpu_minutes"]
            if facts.get("device", "cpu") != "cpu":
                on_gpu[name] = facts["minutes"]
    costs = {"budgets": budgets, "gpu_minutes": on_gpu}
    return probe.outcome("pong", {"training": training_table(curves)}, examples[0], costs)


def _other(player: PongAgent, everyone: list[PongAgent]) -> PongAgent | None:
    """The other learner's agent of the same seed, or the next of the user's."""
    peers = [one for one in everyone if one.replicate == player.replicate]
    return peers[(peers.index(player) + 1) % len(peers)] if len(peers) > 1 else None


def _labelled_by(other: PongAgent, source: Source) -> Source:
    condition = f"{other.source}'s actions"
    found = [
        replace(one, condition=condition, notes=[*one.notes, OTHERS_LABELS])
        for one in source.representations
    ]
    return Source(found, source.space)
