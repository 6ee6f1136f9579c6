"""The runs of the transfer study, and their names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations, product

from symprobe.atari.settings import Algorithm
from symprobe.studies.transfer.settings import Settings


def folder_name(text: str) -> str:
    """An id such as `module:Family/Game-v0`, as every file system takes it."""
    return re.sub(r"[^\w.-]", "_", text)


@dataclass(frozen=True)
class Run:
    """Training on `game`, from scratch or from the encoder of the run `origin`."""

    algorithm: Algorithm
    game: str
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


def runs(settings: Settings) -> Iterator[Run]:
    """Seed after seed, so that an unfinished study has whole replicates."""
    games = list(dict.fromkeys(settings.games))
    for seed, algorithm in product(range(settings.seeds), dict.fromkeys(settings.algorithms)):
        baselines = {game: Run(algorithm, game, seed) for game in games}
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
