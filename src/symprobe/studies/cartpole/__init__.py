"""DQN and PPO on CartPole."""
