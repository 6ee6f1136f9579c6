"""The network on all states at once, on a CPU."""
