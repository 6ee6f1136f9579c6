"""Symmetries: how one is stated, and how it is verified."""
