"""Language models: tasks as prompts, and hidden states."""

import symprobe.llm.encoding  # noqa: F401 (before the module that it forwards to)
