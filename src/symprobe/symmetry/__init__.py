"""Symmetries: how one is stated, tested and found, and the groups that they generate."""
