"""Transfer with and without a symmetry loss."""
