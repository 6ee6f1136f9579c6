"""Stable-Baselines3's learners on Atari, with a faster emulator, encoder and replay buffer."""
