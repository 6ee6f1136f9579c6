"""Games: Atari's, MinAtar's and the user's own, with their mirrors, training and play."""
