"""What decides the pattern that a learner shows: its objective, or its outputs."""
