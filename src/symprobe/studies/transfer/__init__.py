"""Transfer between Atari games."""
