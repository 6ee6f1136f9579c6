"""The files in which symprobe's own training leaves a Stable-Baselines3 agent."""

INITIAL, FINAL = "initial.safetensors", "final.safetensors"
