"""Run folders, and jobs that run locally or on Slurm."""
