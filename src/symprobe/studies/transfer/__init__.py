"""Transfer between games."""
