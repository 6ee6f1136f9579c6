"""Networks and learners."""
