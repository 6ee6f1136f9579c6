import numpy as np
import pytest

from symprobe.atari.ale import GAMES
from symprobe.atari.game import GameTraining
from symprobe.atari.play import load_agent, play, random_policy
from symprobe.atari.settings import INITIAL, Greys, Play, PolicyGradient
from symprobe.atari.training import GameTrainer
from symprobe.sources.model_source import model_source

GAME = GAMES["Breakout"]


@pytest.fixture(scope="module")
def played():
    return play(random_policy(GAME), GAME, Play(games=1, states=500))


@pytest.fixture(scope="module")
def centred(tmp_path_factory):
    folder, learner = tmp_path_factory.mktemp("agent"), PolicyGradient(environments=1, rollout=64)
    GameTrainer(GameTraining("ppo", GAME, learner, 64, greys=Greys(87, 64)), folder).begin()
    return load_agent(folder / INITIAL, GAME)


def test_no_state_has_the_black_frames_with_which_a_life_begins(played):
    assert 100 < len(played.observations) < 2 * 500  # so every state of the game had its chance
    assert played.observations.any(axis=(2, 3)).all()


def test_untrained_copies_are_a_control(played, centred):
    few = type(played)(played.observations[:20], played.example, played.scores)
    source = model_source(few.examination(GAME, "play", centred), None, "ppo", model=centred)
    assert {"untrained conv1", "untrained fc1"} < set(source.space.controls)


@pytest.mark.parametrize("seed", [0, 1], ids=["drawn afresh", "shuffled"])
def test_copies_of_a_centred_agent_start_as_it_did(centred, seed):
    """PPO's biases start at 0, so conv1 is silent on its central grey, and only there."""
    greys = np.full((2, 4, 84, 84), 87, np.uint8)
    greys[1] = 151
    own, copy = (one.respond(greys).layers["conv1"] for one in (centred, centred.untrained(seed)))
    assert own[0].max() < 1e-4 and copy[0].max() < 1e-4
    assert 0.5 < copy[1].std() / own[1].std() < 2 and not np.allclose(copy[1], own[1])
