"""Updates per second in the labyrinth: the fast path against Stable-Baselines3.

Both sides have the same environment, network and settings, and one thread. Times are CPU time
after a warm-up, and include acting and stepping the environments.
"""

import time

import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv

from symprobe import TaskEnv, load_task
from symprobe.agents.network import WIDTH, Network
from symprobe.agents.training import LEARNERS
from symprobe.settings.training import AgentSettings

TASK = load_task("labyrinth")
OUR_UPDATES = 1_500


class Encoder(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, WIDTH)
        self.network = Network(space.shape, {})

    def forward(self, observations):
        return self.network(observations)["fc2"]


def stock(agent):
    own = agent.learning
    envs = DummyVecEnv([lambda: TaskEnv(TASK)] * own.environments)
    policy = {"features_extractor_class": Encoder, "net_arch": []}
    policy["optimizer_class"] = torch.optim.AdamW
    shared = {"learning_rate": own.learning_rate, "batch_size": own.batch_size}
    shared |= {"policy_kwargs": policy, "seed": 0, "device": "cpu"}
    if agent.algorithm == "dqn":
        return DQN(
            "MlpPolicy",
            envs,
            buffer_size=own.buffer_size,
            learning_starts=0,
            train_freq=1,
            tau=own.target_rate,
            target_update_interval=own.target_interval * own.environments,
            exploration_initial_eps=own.epsilon,
            exploration_final_eps=own.epsilon,
            **shared,
        )
    # No early stop on the KL, so that the number of updates is known.
    weights = {"ent_coef": own.entropy_weight, "vf_coef": own.value_weight}
    return PPO("MlpPolicy", envs, n_steps=own.rollout, n_epochs=own.epochs, **weights, **shared)


def stock_seconds(agent):
    learner, own = stock(agent), agent.learning
    if agent.algorithm == "dqn":
        learner.learn(4 * own.environments)
        steps, updates = 32 * own.environments, 32
    else:
        learner.predict(learner.env.reset())
        steps = own.rollout * own.environments
        updates = own.epochs * steps // own.batch_size
    start = time.process_time()
    learner.learn(steps, reset_num_timesteps=False)
    return (time.process_time() - start) / updates


def our_seconds(agent):
    learner = LEARNERS[agent.algorithm](TASK, agent)
    learner.learn(agent.learning.learning_rate)
    before, start = learner.updates, time.process_time()
    while learner.updates < before + OUR_UPDATES:
        learner.learn(agent.learning.learning_rate)
    return (time.process_time() - start) / (learner.updates - before)


def main():
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    print(f"{'':5}{'SB3, ms':>9}{'ours, ms':>10}{'ratio':>7}")
    for algorithm in ("dqn", "ppo"):
        agent = AgentSettings(algorithm=algorithm)
        slow, fast = stock_seconds(agent), our_seconds(agent)
        print(f"{algorithm:5}{1e3 * slow:9.0f}{1e3 * fast:10.2f}{slow / fast:7.0f}", flush=True)


if __name__ == "__main__":
    main()
