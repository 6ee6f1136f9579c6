"""Tasks: states, observations and relations, with an MDP where there is one."""
