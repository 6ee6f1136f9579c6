"""Anything that holds activations, turned into a Representation."""
