"""Seven learners under the same conditions."""
