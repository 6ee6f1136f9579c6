"""Q-learning on a task and on its quotient."""
