"""From names to games. Only the packages of the named games are imported."""

from collections.abc import Sequence
from contextlib import closing

from symprobe.atari.game import Game
from symprobe.atari.settings import ATARI_GAMES, MINATAR
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.extras import require
from symprobe.tasks.environments.instances import make_env


def load_games(names: Sequence[str]) -> dict[str, Game]:
    """Games of one input shape, so that an encoder can go from each to any other."""
    if all(name in ATARI_GAMES for name in names):
        require("atari")
        from symprobe.atari.ale import GAMES

        return {name: GAMES[name] for name in names}
    if mixed := [name for name in names if name in ATARI_GAMES]:
        others = [name for name in names if name not in mixed]
        raise SymprobeError(
            f"The games must be all Atari's ({listing(ATARI_GAMES)}) or all Gymnasium ids, such "
            f"as {MINATAR}Breakout-v1. These mix {listing(mixed)} with {listing(others)}."
        )
    return _gymnasium_games(names)


def _gymnasium_games(names: Sequence[str]) -> dict[str, Game]:
    require("minatar" if any(name.startswith(MINATAR) for name in names) else "sb3")
    from symprobe.atari.gym_games import GymGame

    games = []
    for name in names:
        kind = GymGame
        if name.startswith(MINATAR):
            from symprobe.atari import minatar

            minatar.register()
            kind = minatar.MinAtarGame
        with closing(make_env(name)) as env:
            games.append(kind(name, env))
    shapes = [game.frame.shape for game in games]
    if len({shape[1:] or shape for shape in shapes}) > 1:
        found = listing([f"{game.name} has {game.frame.shape}" for game in games])
        raise SymprobeError(
            f"The games need observations of one shape, apart from an image's channels: {found}."
        )
    for game in games:
        game.pad(max(shape[0] for shape in shapes))
    return {game.name: game for game in games}
