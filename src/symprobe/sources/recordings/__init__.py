"""From spikes or binned activity, and position, to rates by state."""
