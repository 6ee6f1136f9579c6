"""Atari: the games and their mirrors, training, and play."""
