"""Activations that are already numbers."""
