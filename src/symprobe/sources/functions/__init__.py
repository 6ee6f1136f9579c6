"""Any function from observations to layers as a model. Torch modules and policies build on it."""
