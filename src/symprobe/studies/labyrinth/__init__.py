"""DQN and PPO in the paper's maze."""
