from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
import torch
from ale_py.vector_env import AtariVectorEnv
from stable_baselines3 import DQN
from stable_baselines3.common.atari_wrappers import ClipRewardEnv, MaxAndSkipEnv, WarpFrame
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecFrameStack

from symprobe.atari.ale import GAMES, shrink
from symprobe.atari.domain import game_domain
from symprobe.atari.environment import TrainingGames
from symprobe.atari.play import play
from symprobe.atari.settings import Play
from symprobe.sources.agent import load_agent

each_game = pytest.mark.parametrize("game", GAMES.values(), ids=GAMES)


def started(game, frames, action=0, **options):
    env = gymnasium.make(f"{game.name}NoFrameskip-v4", **options)
    env.reset(seed=0)
    for _ in range(frames):
        screen = env.step(action)[0]
    return env, screen


@each_game
def test_the_mirror_keeps_scenery_and_score_and_swaps_left_with_right(game):
    env, screen = started(game, 200, obs_type="grayscale")
    mirrored = game.mirror(screen)
    assert np.array_equal(game.mirror(mirrored), screen)
    assert not np.array_equal(mirrored, screen)
    assert np.array_equal(mirrored[:20], screen[:20])
    scenery = {"Pong": np.s_[:, 60:130], "Breakout": np.s_[:185], "SpaceInvaders": np.s_[157:175]}
    changed = mirrored[scenery[game.name]] != screen[scenery[game.name]]
    assert changed.sum() <= 16  # a ball or a bomb, where it was and where it is now

    names = env.unwrapped.get_action_meanings()
    swapped = [n.replace("LEFT", "-").replace("RIGHT", "LEFT").replace("-", "RIGHT") for n in names]
    assert [names[action] for action in game.mirrored_actions] == swapped


def test_pongs_walls_map_onto_each_other():
    _, screen = started(GAMES["Pong"], 80, obs_type="grayscale")
    wall = screen[:, 60] == screen[200, 60]
    field = GAMES["Pong"].field[0]
    assert wall[field.start - 1] and wall[field.stop] and not wall[field].any()


@each_game
def test_native_frames_and_rewards_match_sb3s_wrappers(game):
    native = TrainingGames(game, 1)
    native.copies = AtariVectorEnv(
        game.rom, 1, autoreset_mode="SameStep", stack_num=1, reward_clipping=False, noop_max=1
    )
    native.reset()
    stock = ClipRewardEnv(WarpFrame(MaxAndSkipEnv(started(game, 1, action=1)[0])))
    for action in np.random.default_rng(0).integers(game.n_actions, size=120):
        frames, rewards, _, _ = native.step(np.array([action]))
        frame, reward, *_ = stock.step(action)
        assert np.array_equal(frames[0, 0], frame[..., 0])
        assert rewards[0] == reward


def test_shrink_is_sb3s_resize():
    env, screen = started(GAMES["Breakout"], 10)
    grey = env.unwrapped.ale.getScreenGrayscale()
    assert np.array_equal(shrink(grey[None])[0], WarpFrame(env).observation(screen)[..., 0])


def test_a_lost_life_ends_an_episode_but_not_the_game():
    games = TrainingGames(GAMES["Breakout"], 1)
    games.seed(0)
    games.reset()
    endings = 0
    while not games.games:
        endings += games.step(np.array([1]))[2][0]
    assert endings == len(games.lives) == 5
    assert games.games == [(games.steps, sum(points for _, points in games.lives))]


def test_scores_stay_unclipped_and_rotation_turns_the_frame():
    upright, turned = (TrainingGames(GAMES["SpaceInvaders"], 1, rotated=r) for r in (False, True))
    for games in upright, turned:
        games.seed(0)
        games.reset()
    reward = 0
    while not reward:
        (frame,), (reward,), _, _ = upright.step(np.array([1]))
        assert np.array_equal(turned.step(np.array([1]))[0][0, 0], np.rot90(frame[0]))
    assert reward == 1 and upright.score[0] >= 5


def test_a_zoo_folders_wrappers_are_those_that_the_game_applies_itself(tmp_path):
    env = VecFrameStack(make_atari_env("PongNoFrameskip-v4"), 4)
    agent = DQN("CnnPolicy", env, buffer_size=10, seed=0)
    agent.save(tmp_path / "PongNoFrameskip-v4.zip")
    wrapper = "stable_baselines3.common.atari_wrappers.AtariWrapper"
    (tmp_path / "config.yml").write_text(f"env_wrapper: [{wrapper}]\nframe_stack: 4")
    examiner = game_domain("Pong").examiner
    frames = examiner.interface.examples
    for source in tmp_path / "PongNoFrameskip-v4.zip", agent:
        q = load_agent(source, "pong", examiner, None).respond(frames).layers["q"]
        assert np.allclose(q, agent.q_net(torch.tensor(frames)).detach(), atol=1e-6)


def test_a_whole_game_shows_the_frames_and_gives_the_score_of_sb3s_evaluation():
    def player(shown):
        def act(frames):
            shown.append(frames[0].copy())
            return np.array([(1, 2, 2, 1, 3, 3, 0)[len(shown) % 7]])

        return act

    ours, theirs = [], []
    act, stock_act = player(ours), player(theirs)
    played = play(lambda frames, _: act(frames), GAMES["SpaceInvaders"], Play(games=1, states=20))
    stock = VecFrameStack(make_atari_env("SpaceInvadersNoFrameskip-v4", seed=0), 4)
    agent = SimpleNamespace(predict=lambda seen, **_: (stock_act(seen.transpose(0, 3, 1, 2)), None))
    scores, _ = evaluate_policy(agent, stock, 1, return_episode_rewards=True)
    assert played.scores.tolist() == scores and scores[0] > 0
    assert np.array_equal(ours, theirs)
