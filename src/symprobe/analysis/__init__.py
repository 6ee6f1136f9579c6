"""From activations and a description of the states to findings."""
