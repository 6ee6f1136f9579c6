"""Language models: tasks as prompts, and hidden states."""
