"""Finite MDPs: solve, reduce, verify."""
