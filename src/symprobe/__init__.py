"""Find out which of a task's symmetries a representation encodes."""
