"""Simulated codes whose right verdict is known, and how the analysis judges them."""
