"""Training steps per second on Pong: symprobe's path against stock Stable-Baselines3.

Both sides get the same hyperparameters, the same number of games and one thread. Each is warmed
up, and then the two take turns, so that a change in the machine's load hits both.

    python benchmarks/atari.py              the libraries' defaults, as in the transfer study
    python benchmarks/atari.py --hasty      the Pong study's hyperparameters
"""

import argparse
import time
from dataclasses import replace

import torch
from sb3_contrib import QRDQN
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack

from symprobe.atari.ale import GAMES, STACK
from symprobe.atari.environment import TrainingGames
from symprobe.atari.game import GameTraining
from symprobe.atari.learners import build_learner, hyperparameters
from symprobe.atari.settings import QRDQN_DEFAULTS, PolicyGradient, QLearning
from symprobe.studies.pong.settings import HASTY_DQN, HASTY_PPO

WARM_UP = 2_000  # random steps, so that replayed frames are as varied as in real training
Q_STEPS = 256
STOCK = {"dqn": DQN, "qrdqn": QRDQN, "ppo": PPO}


def stock(training: GameTraining) -> BaseAlgorithm:
    games = make_atari_env(
        f"{training.game.name}NoFrameskip-v4", training.learner.environments, seed=0
    )
    arguments = hyperparameters(training.learner)
    learner = STOCK[training.algorithm]
    return learner("CnnPolicy", VecFrameStack(games, STACK), seed=0, device="cpu", **arguments)


def tuned(training: GameTraining) -> BaseAlgorithm:
    games = TrainingGames(training.game, training.learner.environments)
    return build_learner(training, games.stacked())


def cpu_seconds(learner: BaseAlgorithm, steps: int) -> float:
    start = time.process_time()
    learner.learn(steps, reset_num_timesteps=False)
    return time.process_time() - start


def steps_per_second(training: GameTraining, rounds: int) -> list[float]:
    """Stock, then tuned. A round is a whole number of rollouts and their updates."""
    if isinstance(training.learner, QLearning):
        small = replace(training.learner, buffer_size=10_000, learning_starts=WARM_UP)
        training, steps, warm_up = replace(training, learner=small), Q_STEPS, WARM_UP + 16
    else:
        steps, warm_up = training.learner.rollout, 0
    learners = stock(training), tuned(training)
    for learner in learners:
        learner.learn(warm_up)
        learner.predict(learner.observation_space.sample())
    seconds = [[cpu_seconds(learner, steps) for learner in learners] for _ in range(rounds)]
    return [rounds * steps / sum(column) for column in zip(*seconds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hasty", action="store_true")
    parser.add_argument("--game", choices=GAMES, default="Pong")
    parser.add_argument(
        "--rounds", type=int, default=1, help="for PPO; DQN gets three times as many"
    )
    options = parser.parse_args()
    torch.set_num_threads(1)
    defaults = {"dqn": QLearning(), "qrdqn": QRDQN_DEFAULTS, "ppo": PolicyGradient()}
    learners = {"dqn": HASTY_DQN, "ppo": HASTY_PPO} if options.hasty else defaults
    print(f"{options.game:14}{'SB3':>8}{'symprobe':>10}{'ratio':>7}   (steps per CPU second)")
    for algorithm, learner in learners.items():
        training = GameTraining(algorithm, GAMES[options.game], learner, steps=0)
        slow, fast = steps_per_second(training, options.rounds * (1 if algorithm == "ppo" else 3))
        print(f"{algorithm:14}{slow:8.0f}{fast:10.0f}{fast / slow:7.2f}", flush=True)


if __name__ == "__main__":
    main()
