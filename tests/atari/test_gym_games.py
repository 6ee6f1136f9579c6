"""Each mirror against MinAtar's own rules: a reflected game, stepped with the reflected action."""

from copy import deepcopy

import gymnasium
import numpy as np
import pytest

from symprobe.atari.environment import TrainingGames
from symprobe.studies.games import load_games

IDS = [f"MinAtar/{name}-v1" for name in ("Breakout", "SpaceInvaders", "Seaquest", "Asterix")]


@pytest.fixture(scope="module")
def games():
    return load_games(IDS)


class Draws:
    """Of each new object's draws, the first is its side, which the mirror reverses."""

    def __init__(self, seed, mirrored):
        self.rng, self.mirrored, self.is_side = np.random.default_rng(seed), mirrored, True

    def rand(self):
        flips, self.is_side = self.mirrored and self.is_side, False
        return 1 - self.rng.random() if flips else self.rng.random()

    def randint(self, low, high=None):
        self.is_side = True
        return self.rng.integers(low, high)


def reflected(rules):
    """The game's hidden state in a mirror, written from its source and not from the frames."""
    image = deepcopy(rules)
    for name, value in vars(image).items():
        if name in ("pos", "ball_x", "last_x", "player_x", "sub_x"):
            setattr(image, name, 9 - value)
        elif name.endswith("_map") and name != "action_map":
            setattr(image, name, value[:, ::-1].copy())
        elif name in ("entities", "f_bullets", "e_bullets", "e_fish", "e_subs", "divers"):
            for thing in filter(None, value):
                thing[0], thing[2] = 9 - thing[0], not thing[2]
        elif name == "ball_dir":
            image.ball_dir = [1, 0, 3, 2][value]
        elif name == "alien_dir":
            image.alien_dir = -value
        elif name == "sub_or":
            image.sub_or = not value
    return image


def broken_steps(game, steps):
    """The game after each step of random play that its mirror image does not follow."""
    env, rng = gymnasium.make(game.spec).unwrapped, np.random.default_rng(0)
    env.reset(seed=0)
    rules, broken = env.game.env, []
    for step in range(steps):
        rules.random = None
        image, action = reflected(rules), rng.integers(game.n_actions)
        rules.random, image.random = Draws(step, False), Draws(step, True)
        result = rules.act(env.action_set[action])
        assert image.act(env.action_set[game.mirrored_actions[action]]) == result
        frame, expected = game.frames([rules.state(), image.state()])
        if not np.array_equal(game.mirror(frame), expected):
            broken.append((game.mirror(frame) != expected).any(axis=(1, 2)))
        if rules.terminal:
            rules.reset()
    return broken


@pytest.mark.parametrize("name", [name for name in IDS if "Invaders" not in name])
def test_the_mirror_is_exact(games, name):
    assert not broken_steps(games[name], 3_000)


def test_space_invaders_breaks_its_mirror_only_in_which_alien_fires(games):
    broken = broken_steps(games[IDS[1]], 3_000)
    assert 0 < len(broken) < 0.02 * 3_000
    enemy_bullet = 5
    assert {tuple(np.flatnonzero(channels)) for channels in broken} == {(enemy_bullet,)}


def test_games_share_one_shape_and_play_as_minatars_own(games):
    assert {game.observation_space.shape for game in games.values()} == {(10, 10, 10)}
    ours, theirs = TrainingGames(games[IDS[0]], 1), gymnasium.make(IDS[0])
    ours.reset()
    ours.copies.reset(seed=np.array([7]))
    theirs.reset(seed=7)
    scores = [0]
    for action in np.random.default_rng(0).integers(3, size=200):
        (frame,), (reward,), (ended,), _ = ours.step(np.array([action]))
        seen, points, game_over, *_ = theirs.step(action)
        scores[-1] += points
        if game_over:
            seen, _ = theirs.reset()
            scores.append(0)
        assert (reward, ended) == (points, game_over)
        assert np.array_equal(frame[:4], seen.transpose(2, 0, 1)) and not frame[4:].any()
    assert [score for _, score in ours.games] == scores[:-1] and max(scores) > 0
