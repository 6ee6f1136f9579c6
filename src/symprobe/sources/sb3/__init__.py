"""Stable-Baselines3's agents, live or from their files."""
