"""A language model reads a maze."""
