"""From spikes or binned activity, and what the animal did, to rates by state."""
