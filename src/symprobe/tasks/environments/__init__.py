"""Gymnasium environments, whose states are sampled."""
