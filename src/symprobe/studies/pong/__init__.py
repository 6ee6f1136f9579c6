"""Pong's mirror in DQN and PPO."""
